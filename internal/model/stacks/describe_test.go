package stacks

import (
	"strings"
	"testing"
)

func TestLinesShowTheUsersOwnFramesFirst(t *testing.T) {
	const (
		module = "/site-packages/torch/nn/modules/module.py!"
		call   = module + "Module._call_impl " + module + "Module._wrapped_call_impl "
		linear = "/site-packages/torch/nn/modules/linear.py!Linear.forward " + call
		nested = linear + "/m.py!Head " + call + "/m.py!Attention " + call + "/m.py!Block " + call + "/m.py!Net " + call + "/t.py!step /t.py!loop"
	)
	for _, c := range []struct {
		stack string
		limit int
		want  string
	}{
		{linear + "/m.py!Net " + call + "/t.py!step /site-packages/trainer.py!fit /t.py!<module>", 3, "Net (through Linear.forward), step, <module>"},
		{nested, 9, "Head (through Linear.forward), Attention, Block, Net, step, loop"},
		{nested, 4, "Head (through Linear.forward), Attention, step, loop"},
		{nested, 2, "Head (through Linear.forward), step"},
		{nested, 1, "Head (through Linear.forward)"},
		{call + "/t.py!step", 3, "step"},
		{"/cache/hk/chkt4vkozjjvuevhsjvusdl2kid3n5wxbtcgzf56wmhfesu26bzv.py!Runner.call /m.py!Net /t.py!step", 3, "Net (through Runner.call), step"},
		{"<eval_with_key>.3!forward /m.py!Net /t.py!step", 3, "Net (through forward), step"},
		{linear + "/site-packages/server.py!serve", 3, "Linear.forward, serve"},
		{"app!load app!main libc!__libc_start_main", 3, "load, main"},
	} {
		stack := &Stack{Locations: parse(c.stack)}
		if got := strings.Join(stack.Lines(c.limit, " "), ", "); got != c.want {
			t.Errorf("with room for %d frames, the lines are %q, want %q", c.limit, got, c.want)
		}
	}
}

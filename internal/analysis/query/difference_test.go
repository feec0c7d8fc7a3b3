package query_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// jobOf makes a job from blocks such as "8 lib.softmax:3 main:20 @layers.0.mlp": the mebibytes, the frames with the
// innermost first, and perhaps a layer. A frame without a line is native.
func jobOf(t testing.TB, blocks ...string) *query.Job {
	s := newStage(t)
	for _, block := range blocks {
		words, o := strings.Fields(block), event.Origin{Allocator: allocators.PyTorch, Device: s.device}
		var whole stacks.Whole
		for _, word := range words[1:] {
			if layer, isLayer := strings.CutPrefix(word, "@"); isLayer {
				o.Labels = o.Labels.With(event.ModuleLabel, layer)
			} else {
				whole.Locations = append(whole.Locations, locationOf(word))
			}
		}
		s.set.Add(whole)
		o.Stack = event.StackID(s.set.Len() - 1)
		mebibytes, _ := strconv.ParseUint(words[0], 10, 64)
		s.alloc(o, mebibytes, holders.Holding{})
	}
	return s.job()
}

func locationOf(word string) *stacks.Location {
	last := strings.LastIndex(word, ":")
	line, err := strconv.Atoi(word[last+1:])
	if err != nil {
		return &stacks.Location{Frames: []stacks.Frame{{Function: word}}}
	}
	frame := stacks.Frame{Function: word[:last], File: "/src/train.py", Line: line}
	if function, isInstalled := strings.CutPrefix(frame.Function, "lib."); isInstalled {
		frame.Function, frame.File = function, "/site-packages/lib.py"
	}
	return &stacks.Location{Language: stacks.Python, Frames: []stacks.Frame{frame}}
}

func TestWhichStacksDiffer(t *testing.T) {
	type list = []string
	const node = "torch::autograd::generated::"
	for name, c := range map[string]struct{ before, after, want list }{
		"a package wraps the call": {list{"8 lib.softmax:3 main:20"}, list{"8 lib.softmax:3 lib.autocast:9 main:20"}, nil},
		"another node makes a gradient": {
			list{"8 " + node + "MmBackward0::apply lib.linear:3 main:20"}, list{"4 " + node + "ToCopyBackward0::apply lib.linear:3 main:20"},
			list{"-4 main train.py:20 (through linear lib.py:3)"},
		},
		"another function of the library": {list{"8 lib.softmax:3 main:20"}, list{"8 lib.fused:5 main:20"}, nil},
		"several lines of the library": {
			list{"8 lib.attend:3 main:20"}, list{"8 lib.attend:3 main:20", "4 lib.attend:4 main:20"}, list{"4 main train.py:20 (through attend)"},
		},
		"the user's native functions stay apart": {
			list{"8 pack main:20", "2 sort main:20"}, list{"8 pack main:20", "3 sort main:20"}, list{"1 main train.py:20 (through sort)"},
		},
		"one line takes what another had": {
			list{"8 main:20", "2 main:21"}, list{"2 main:20", "8 main:21"}, list{"-6 main train.py:20", "6 main train.py:21"},
		},
		"a line moves onto the next one": {
			list{"8 main:20", "2 main:21"}, list{"8 main:21", "3 main:22"}, list{"1 main train.py:22 from 21"},
		},
		"only one machine names the callers of main": {list{"8 load main libc.so.6+0x27249"}, list{"8 load main __libc_start_call_main"}, nil},
		"a line is added": {list{"8 main:20"}, list{"8 main:20", "8 main:30"}, list{"8 main train.py:30"}},
	} {
		var got list
		for _, row := range query.Compare(jobOf(t, c.before...), jobOf(t, c.after...)).Stacks {
			line := fmt.Sprint(row.Bytes()/mib, " ", row.Stack.Lines(1, " ")[0])
			if row.MovedFrom != 0 {
				line += fmt.Sprint(" from ", row.MovedFrom)
			}
			got = append(got, line)
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// Alone, the first job would show layers.0.mlp, and the second layers.*.mlp.
func TestLayersArePairedBeforeTheyAreFolded(t *testing.T) {
	before := jobOf(t, "8 main:1 @layers.0.mlp.up", "4 main:1 @head", "1 main:1")
	after := jobOf(t, "8 main:1 @layers.0.mlp.up", "8 main:1 @layers.1.mlp.down", "4 main:1 @head")
	var got []string
	for _, l := range query.Compare(before, after).Layers {
		got = append(got, fmt.Sprint(l.Bytes()/mib, " ", l.Path, " ", l.Count))
	}
	if diff := cmp.Diff([]string{"8 layers.*.mlp 2", "-1 [no module] 1"}, got); diff != "" {
		t.Error(diff)
	}
}

func sumOf[T interface{ Bytes() int64 }](rows []T) (sum int64) {
	for _, row := range rows {
		sum += row.Bytes()
	}
	return sum
}

func TestEachListAddsUpToTheChange(t *testing.T) {
	blocks := rapid.SliceOfN(rapid.StringMatching(`[1-3] (lib\.[ab]:[12] )?(f:[1-3] )?(lib\.c:1 )?main:[1-3] @(head|seq\.[01]|layers\.[01]\.mlp)`), 1, 12)
	rapid.Check(t, func(rt *rapid.T) {
		before, after := blocks.Draw(rt, "before"), blocks.Draw(rt, "after")
		var want int64
		for side, list := range [][]string{before, after} {
			for _, block := range list {
				want += int64(2*side-1) * int64(block[0]-'0') * mib
			}
		}
		d := query.Compare(jobOf(t, before...), jobOf(t, after...))
		got := []int64{d.Bytes(), sumOf(d.Categories), sumOf(d.Layers), sumOf(d.Sizes), sumOf(d.Stacks)}
		if diff := cmp.Diff([]int64{want, want, want, want, want}, got); diff != "" {
			rt.Fatal(diff)
		}
	})
}

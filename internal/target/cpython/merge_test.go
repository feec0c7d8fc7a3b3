package cpython

import (
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

func TestMerge(t *testing.T) {
	s := spaceOf(t, buildFake(t))
	addresses := map[string]uint64{
		"loop":   fakeBias + elftest.Symbol(t, s.Mappings[0].Module.ELF, evalLoop).Address,
		"python": fakeBias + elftest.Symbol(t, s.Mappings[0].Module.ELF, anyCPython).Address,
		"c":      1,
	}
	names := map[uint64]string{}
	for name, address := range addresses {
		names[address] = name
	}

	// A star is the group flag, and three dots end a stack that was cut.
	for name, c := range map[string]struct {
		python, native, want string
		noted                bool
	}{
		"anchored":           {python: "A B* C*", native: "c python* c loop* c", want: "c A B python c C loop c"},
		"a loop with none":   {python: "A*", native: "loop c loop*", want: "loop c A loop"},
		"counted":            {python: "A* B*", native: "c loop python loop c", want: "c A loop python B loop c"},
		"anchors run out":    {python: "A* B*", native: "loop* c loop", want: "A loop c B loop"},
		"too few loops":      {python: "A* B*", native: "c loop c", want: "c A B loop c"},
		"no loop":            {python: "A*", native: "c python c", want: "c A python c"},
		"no interpreter":     {python: "A*", native: "c c", want: "c c"},
		"native cut":         {python: "A* B*", native: "c loop* c ...", want: "c A loop c B ..."},
		"Python cut":         {python: "A* B ...", native: "c loop* c loop c", want: "c A loop c B ..."},
		"cut before a frame": {python: "...", native: "c loop", want: "c loop ..."},
		"frames not found":   {native: "c loop c", want: "c loop c", noted: true},
		"forged number":      {python: "A Z*", native: "c loop*", want: "c loop", noted: true},
	} {
		t.Run(name, func(t *testing.T) {
			var p Process
			layout := p.Locate(s).Layout
			p.codes = []code{{layout: layout, name: "A"}, {layout: layout, name: "B"}, {layout: layout, name: "C"}}
			var stack Stack
			c.python, stack.PythonTruncated = strings.CutSuffix(c.python, "...")
			c.native, stack.NativeTruncated = strings.CutSuffix(c.native, "...")
			for word := range strings.FieldsSeq(c.python) {
				stack.Python = append(stack.Python, Frame{uint32(word[0]-'A') + 1, uint32(layout.CodeSize), len(word) > 1})
			}
			for word := range strings.FieldsSeq(c.native) {
				word, runs := strings.CutSuffix(word, "*")
				stack.Native = append(stack.Native, Native{addresses[word], runs})
			}

			merged, truncated := p.Merge(s, stack)
			var words []string
			for _, entry := range merged {
				if entry.Python != nil {
					words = append(words, entry.Python.Function)
				} else {
					words = append(words, names[entry.Address])
				}
			}
			if truncated {
				words = append(words, "...")
			}
			if got := strings.Join(words, " "); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			if noted := p.Note() != ""; noted != c.noted {
				t.Errorf("the note is %q", p.Note())
			}
		})
	}
}

func TestForgedGroupWithoutAnInterpreter(t *testing.T) {
	var p Process
	p.Merge(nil, Stack{Native: []Native{{Address: 1, RunsGroup: true}}})
	if note := p.Note(); note != "" {
		t.Errorf("a program without Python has the note %q", note)
	}
}

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const maxFrames = 512

// wantCalls checks that a stack holds these functions, one right after the other.
func wantCalls(t *testing.T, s sample, functions ...string) {
	t.Helper()
	stack := s.functions()
	if i := slices.Index(stack, functions[0]); i < 0 || !slices.Equal(stack[i:min(i+len(functions), len(stack))], functions) {
		t.Errorf("the stack is %q, want %q in it", stack, functions)
	}
}

// wantBacktrace checks a sample's first frames against what the stacks program printed.
func wantBacktrace(t *testing.T, s sample, backtrace []string) {
	t.Helper()
	for i, line := range backtrace {
		var file string
		var returnAddress uint64
		_, err := fmt.Sscan(line, &file, &returnAddress)
		must(t, err)
		// A profile points into the call, a byte before the return address. A
		// frame that a signal interrupted has no call.
		l := s.Location[i]
		if l.Mapping == nil || !sameLibrary(filepath.Base(l.Mapping.File), file) || returnAddress-l.Address > 1 {
			t.Fatalf("frame %d is %s at %#x, but backtrace() has %s+%#x", i, l.Line[0].Function.Name, l.Address, file, returnAddress)
		}
	}
}

// sameLibrary allows for a link, as from libc.so.6 to libc-2.31.so.
func sameLibrary(a, b string) bool {
	stem := func(name string) string { return name[:strings.IndexAny(name+".", ".-")] }
	return stem(a) == stem(b)
}

func TestStacksEqualBacktrace(t *testing.T) {
	cases := map[string]struct {
		minFrames int
		calls     []string
	}{
		"deep 1":                    {calls: []string{"allocate", "descend", "deep"}},
		"deep 256":                  {minFrames: 256},
		"deep 480":                  {minFrames: 480},
		"through_libc":              {calls: []string{"allocate", "compare"}},
		"on_thread":                 {calls: []string{"thread_main"}},
		"in_handler":                {minFrames: 20, calls: []string{"raise_one", "descend"}},
		"on_lower_alternate_stack":  {minFrames: 20, calls: []string{"raise_two", "descend"}},
		"on_higher_alternate_stack": {minFrames: 20, calls: []string{"raise_two", "descend"}},
		"after_trap":                {calls: []string{"traps", "descend"}},
		"no_return":                 {calls: []string{"allocate", "never_returns", "no_return"}},
	}
	t.Parallel()
	for _, name := range []string{"stacks", "stacks-static"} {
		t.Run(name, func(t *testing.T) {
			eachCase(t, keys(cases), func(t *testing.T, j *job, scenario string) {
				r := j.run(append([]string{program(name)}, strings.Fields(scenario)...)...).wantExact()
				s, backtrace := r.heap.only(t, "allocate"), slices.Collect(strings.Lines(r.stdout))
				c := cases[scenario]
				if len(s.Location) != len(backtrace) || len(backtrace) < c.minFrames {
					t.Fatalf("backtrace() has %d frames, and the profile %d: %q", len(backtrace), len(s.Location), s.functions())
				}
				wantBacktrace(t, s, backtrace)
				if c.calls != nil {
					wantCalls(t, s, c.calls...)
				}
			})
		})
	}
}

func TestStackDeeperThanTheLimit(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		r := j.run(program("stacks"), "deep", "700")
		r.wantCounts()
		s := r.heap.only(t, "allocate")
		// CUDA's own frames count towards the limit.
		kept := len(s.Location) - 1
		if last := s.Location[kept].Line[0].Function.Name; last != "[truncated]" || kept > maxFrames || kept < maxFrames-32 {
			t.Fatalf("the stack has %d frames and then %s", kept, last)
		}
		wantBacktrace(t, s, slices.Collect(strings.Lines(r.stdout))[:kept])
	})
}

func TestCodeWithoutUnwindRules(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		r := j.run(program("loader"), "loads", program("libplugin-unwindless.so"))
		r.wantCounts()
		wantCalls(t, r.heap.only(t, "unwindless_worker"), "unwindless_worker", "[truncated]")
	})
}

// The shim recognizes a stack that it has seen by a few of its words.
func TestStacksThatLookAlike(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		samples := j.run(program("lookalikes"), "rounds").wantExact().heap.at("allocate")
		if len(samples) != 27 {
			t.Errorf("there are %d samples, want one for each of the 27 paths", len(samples))
		}
		for _, s := range samples {
			want := []string{"follow", "rounds"}
			for path := s.Value[1]/s.Value[0]/1024 - 1; path%3 != 0; path /= 3 {
				want = slices.Insert(want, 0, "follow", []string{1: "small", 2: "large"}[path%3])
			}
			wantCalls(t, s, slices.Insert(want, 0, "allocate", "fill_up")...)
		}
	})
}

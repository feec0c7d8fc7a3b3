package e2e

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

// pythonFrame is a frame as testdata/python/cuda.py prints it.
type pythonFrame struct {
	Function, File string
	Line           int64
}

// pythonFrames returns the frames that have a line and are in no binary, leaf first.
func (s sample) pythonFrames() (frames []pythonFrame) {
	for _, location := range s.Location {
		if line := location.Line[0]; location.Mapping == nil && line.Function.Filename != "" {
			frames = append(frames, pythonFrame{line.Function.Name, line.Function.Filename, line.Line})
		}
	}
	return frames
}

// plainName returns the name of a Python function without its class.
func plainName(function string) string { return function[strings.LastIndex(function, ".")+1:] }

// pythonScript prepares a job to run a script of testdata/python, and returns its path.
func (j *job) pythonScript(name string) string {
	j.t.Helper()
	needSimulator(j.t)
	j.keepUser()
	j.setenv("PYTHONDONTWRITEBYTECODE", "1")
	j.setenv("PYTHONHASHSEED", "0")
	path, err := filepath.Abs(filepath.Join(repository, "testdata", "python", name))
	must(j.t, err)
	return path
}

// ofSize returns the one sample whose objects have a size.
func (r *result) ofSize(size int64) sample {
	r.t.Helper()
	found := slices.DeleteFunc(r.heap.samples(), func(s sample) bool {
		return !slices.Equal(s.NumLabel["bytes"], []int64{size})
	})
	if len(found) != 1 {
		r.t.Fatalf("%d samples have objects of %d bytes, want 1", len(found), size)
	}
	return found[0]
}

type announcement struct {
	Size   int64
	Stack  []pythonFrame
	Labels map[string]string
}

func (r *result) announcements() (all []announcement) {
	r.t.Helper()
	for line := range strings.Lines(r.stdout) {
		all = append(all, announcement{})
		must(r.t, json.Unmarshal([]byte(line), &all[len(all)-1]))
	}
	if len(all) == 0 {
		r.t.Fatal("the script announced no allocation")
	}
	return all
}

// wantTracebacks checks each allocation against the stack and the labels that the script printed for it.
func (r *result) wantTracebacks() *result {
	r.t.Helper()
	for _, want := range r.announcements() {
		s := r.ofSize(want.Size)
		if diff := cmp.Diff(want.Stack, s.pythonFrames()); diff != "" {
			r.t.Fatalf("the stack of %d bytes differs (-traceback +profile):\n%s", want.Size, diff)
		}
		for _, name := range []string{"module", "module_class"} {
			if s.label(name) != want.Labels[name] {
				r.t.Errorf("%d bytes have %s=%q, want %q: %v", want.Size, name, s.label(name), want.Labels[name], s.functions())
			}
		}
		if slices.Contains(s.functions(), "[truncated]") {
			r.t.Fatalf("the stack of %d bytes is truncated: %v", want.Size, s.functions())
		}
	}
	return r
}

const nativeOnly = "native frames only"

func (r *result) wantOneNativeOnlyNote(reason string) {
	r.t.Helper()
	r.wantStderr(nativeOnly + ": .*" + reason)
	if n := strings.Count(r.stderr, nativeOnly); n != 1 {
		r.t.Errorf("%d lines say that Python frames are missing, want 1", n)
	}
}

func equalsTraceback(r *result) {
	r.wantTracebacks().wantComplete()
	r.wantNoStderr(nativeOnly + ".*")
}

// pythonCases says what must hold after each script, on every interpreter.
var pythonCases = map[string]func(*result){
	"calls.py":          equalsTraceback,
	"fork.py":           equalsTraceback,
	"modules.py":        equalsTraceback,
	"names.py":          equalsTraceback,
	"reuse.py":          equalsTraceback,
	"subinterpreter.py": equalsTraceback,
	"sudden_exit.py":    equalsTraceback,
	"threads.py": func(r *result) {
		r.job.varies = true
		equalsTraceback(r)
	},
	"callbacks.py": func(r *result) {
		equalsTraceback(r)
		want := []string{"allocate", "inner", "second_relay", "__imatmul__", "middle", "first_relay", "outer", "<module>"}
		got := slices.DeleteFunc(r.ofSize(1000).functions(), func(f string) bool { return !slices.Contains(want, plainName(f)) })
		if !slices.EqualFunc(got, want, func(got, want string) bool { return plainName(got) == want }) {
			r.t.Errorf("the calls are in the order %v, want %v", got, want)
		}
	},
	"recursion.py": func(r *result) {
		want := r.announcements()[0]
		s := r.ofSize(want.Size)
		if diff := cmp.Diff(want.Stack[:256], s.pythonFrames()); diff != "" {
			r.t.Errorf("the innermost frames differ (-traceback +profile):\n%s", diff)
		}
		if all := s.functions(); !slices.Equal(all[len(all)-2:], []string{"descend", "[truncated]"}) {
			r.t.Errorf("the stack ends in %v", all[len(all)-2:])
		}
	},
	"damaged.py": func(r *result) {
		r.wantTracebacks().wantOneNativeOnlyNote("cannot be read")
		if frames := r.ofSize(1).pythonFrames(); len(frames) > 0 {
			r.t.Errorf("the damaged stack has the frames %v", frames)
		}
	},
	"daemons.py": func(r *result) {
		r.job.varies = true
		for _, s := range r.heap.samples() {
			if frames := s.pythonFrames(); len(frames) > 0 && frames[0].Function == "churn" {
				return
			}
		}
		r.t.Error("no stack is that of a daemon thread")
	},
}

func testPython(t *testing.T, python string) {
	needSimulator(t)
	relays := elftest.Build(t, "gcc", "-shared", "-fPIC", "-O2", filepath.Join(repository, "testdata", "python", "relay.c"))
	for script, check := range pythonCases {
		t.Run(script, func(t *testing.T) {
			onEachSource(t, func(_ *testing.T, j *job) { check(j.run(python, j.pythonScript(script), relays)) })
		})
	}
}

// askPython returns the value of an expression.
func askPython(t *testing.T, python, expression string) string {
	t.Helper()
	return strings.TrimSpace(elftest.Run(t, python, "-c", "import sys, sysconfig; print("+expression+")"))
}

// TestPython runs the distribution's interpreter, which Debian links statically
// and strips, and the one on PATH if that is another.
func TestPython(t *testing.T) {
	t.Parallel()
	const system = "/usr/bin/python3"
	// The one on PATH may be a script that picks an interpreter.
	onPath := askPython(t, "python3", "sys.executable")
	t.Run("path", func(t *testing.T) { testPython(t, onPath) })
	if onPath != system && contents(system) != "" {
		t.Run("system", func(t *testing.T) { testPython(t, system) })
	}
}

func TestUnknownPython(t *testing.T) {
	needSimulator(t)
	fake := elftest.Build(t, "gcc", "-shared", "-fPIC", "-DVERSION=0x036300f0",
		filepath.Join(repository, "internal", "target", "cpython", "testdata", "fake.c"))
	onEachSource(t, func(t *testing.T, j *job) {
		r := j.run("env", "LD_PRELOAD="+j.copy(fake, "libpython3.99.so"), program("leak")).wantExact()
		r.wantOneNativeOnlyNote(`Python 3\.99`)
		r.heap.only(t, "build_attention_mask")
	})
}

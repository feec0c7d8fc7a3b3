//go:build frameworks

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// onEachJulia runs a case on every version and source.
func onEachJulia(t *testing.T, body func(t *testing.T, j *job, julia string)) {
	eachCase(t, []string{"julia110", "julia112"}, func(t *testing.T, j *job, name string) {
		needSimulator(t)
		j.keepUser()
		body(t, j, filepath.Join(testenv.CondaEnv(t, name), "bin", "julia"))
	})
}

func juliaScript(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join(repository, "testdata", "julia", name))
	must(t, err)
	return path
}

func juliaFrame(function, file string, line any) string {
	return fmt.Sprintf("%s at %s:%v", function, filepath.Clean(file), line)
}

// stacktraces returns what stacktrace() gave for each size. See Device.witness.
func (r *result) stacktraces() map[int64][]string {
	traces := map[int64][]string{}
	for line := range strings.Lines(r.stdout) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		size, err := strconv.ParseInt(fields[1], 10, 64)
		must(r.t, err)
		traces[size] = nil
		for f := range slices.Chunk(fields[2:], 3) {
			traces[size] = append(traces[size], juliaFrame(f[0], f[1], f[2]))
		}
	}
	return traces
}

// wantStacktraces checks that the profile's stacks are Julia's own, whole and
// with no other frame.
func (r *result) wantStacktraces(count int) *result {
	r.t.Helper()
	traces := r.stacktraces()
	if len(traces) != count {
		r.t.Fatalf("the script printed %d stacks, want %d", len(traces), count)
	}
	for size, want := range traces {
		var got []string
		for _, line := range r.ofSize(size).lines() {
			got = append(got, juliaFrame(line.Function.Name, line.Function.Filename, line.Line))
		}
		// Julia interprets a top-level statement unless it has a loop, and that
		// leaves nothing on the machine's stack.
		if size != inTopLevelLoop {
			want = slices.DeleteFunc(want, func(f string) bool { return strings.HasPrefix(f, "top-level scope") })
		}
		if diff := cmp.Diff(want, got); diff != "" {
			r.t.Errorf("the stack of %d bytes differs (-stacktrace +profile):\n%s", size, diff)
		}
	}
	return r
}

// Facts about train.jl, run with two threads.
const (
	trainStacks    = 18
	inTopLevelLoop = 17_000
)

func TestJuliaStacks(t *testing.T) {
	onEachJulia(t, func(t *testing.T, j *job, julia string) {
		r := j.run(julia, "--threads=2", juliaScript(t, "train.jl")).wantExact().wantStacktraces(trainStacks)
		if c := r.ofSize(1000).counts(); c.AllocObjects != 5 || c.InUseObjects != 0 {
			t.Errorf("train_step! has %+v, want five arrays that finalizers have freed", c)
		}
	})
}

func TestJuliaPackageImage(t *testing.T) {
	onEachJulia(t, func(t *testing.T, j *job, julia string) {
		j.varies = true // each job compiles its own image
		j.setenv("JULIA_DEPOT_PATH", j.path("depot")+":")
		r := j.run(julia, juliaScript(t, "package.jl")).wantExact().wantStacktraces(1)
		if leaf := r.ofSize(1000).Location[0]; leaf.Mapping == nil || !strings.HasPrefix(leaf.Mapping.File, j.path("depot", "compiled")) {
			t.Errorf("the leaf is in %+v, want the package's image", leaf.Mapping)
		}
	})
}

func TestJuliaUnderScript(t *testing.T) {
	onEachJulia(t, func(t *testing.T, j *job, julia string) {
		r := j.run("sh", "-ec", `"$@"; "$@"`, "sh", julia, "--threads=2", juliaScript(t, "train.jl")).wantExact()
		var paths [][]uint64
		for _, s := range r.heap.samples() {
			if slices.Contains(s.functions(), "train_step!") {
				var path []uint64
				for _, location := range s.Location {
					path = append(path, location.ID)
				}
				paths = append(paths, path)
			}
		}
		if len(paths) != 2 || !slices.Equal(paths[0], paths[1]) {
			t.Errorf("train_step! has the locations %v, want the same in two processes", paths)
		}
		// A jitdump would be in the home folder, which is the job's.
		if _, err := os.Stat(j.path(".debug")); err == nil {
			t.Error("Julia has written a jitdump")
		}
	})
}

func TestJuliaWithListenerOff(t *testing.T) {
	onEachJulia(t, func(t *testing.T, j *job, julia string) {
		j.setenv("ENABLE_GDBLISTENER", "0")
		r := j.run(julia, juliaScript(t, "train.jl")).wantExact()
		r.wantStderr("start Julia with ENABLE_GDBLISTENER=1")
		if got := r.ofSize(2000).functions(); got[0] != unnamedCode || !slices.Contains(got, "exec_options") {
			t.Errorf("the stack is %q, want unnamed code under the system image's", got)
		}
	})
}

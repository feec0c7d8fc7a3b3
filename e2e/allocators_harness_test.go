package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// countersFile is where a workload of testdata/frameworks writes the framework's own counters.
const countersFile = "counters.json"

// workload returns the path of a file of testdata/frameworks.
func workload(t testing.TB, name string) string {
	t.Helper()
	root := filepath.Join(repository, "testdata")
	if bundle != "" {
		root = filepath.Join(bundle, "src")
	}
	path, err := filepath.Abs(filepath.Join(root, "frameworks", name))
	must(t, err)
	return path
}

// runWorkload profiles a script up to a point, and returns its counters too.
// python is the words that start an interpreter.
func runWorkload[C any](j *job, python []string, script, point string, options ...string) (*result, C) {
	j.t.Helper()
	r := j.run(slices.Concat(python, []string{workload(j.t, script), point, countersFile}, options)...)
	return r, readCounters[C](j, countersFile)
}

func readCounters[C any](j *job, name string) (counters C) {
	j.t.Helper()
	must(j.t, json.Unmarshal([]byte(contents(j.path(name))), &counters))
	return counters
}

// machinesPython prepares a job for the python3 on PATH. It skips the case
// unless a script, which tries a framework on the GPU, succeeds there.
func (j *job) machinesPython(probe string) []string {
	j.t.Helper()
	if bundle == "" {
		j.t.Skip("needs a GPU: see make test-gpu")
	}
	python, err := exec.LookPath("python3")
	if err != nil {
		j.t.Skip("needs python3 on PATH")
	}
	if output, err := exec.Command(python, "-B", "-c", probe).CombinedOutput(); err != nil {
		j.t.Skipf("needs a %s that can run %q:\n%s", python, probe, tail(string(output)))
	}
	j.keepUser()
	// Real kernels and libraries take workspaces that depend on timing.
	j.varies = true
	j.setenv("PYTHONDONTWRITEBYTECODE", "1")
	j.setenv("PYTHONUSERBASE", filepath.Join(os.Getenv("HOME"), ".local"))
	// The bundle's runtime must not take the place of the framework's own.
	j.unsetenv("LD_LIBRARY_PATH")
	for _, name := range []string{"PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE"} {
		if value, set := os.LookupEnv(name); set {
			j.setenv(name, value)
		}
	}
	return []string{python}
}

// where returns the samples that have all of some labels, each given as name=value.
func (p *heapProfile) where(labels ...string) []sample {
	return slices.DeleteFunc(p.samples(), func(s sample) bool {
		return slices.ContainsFunc(labels, func(label string) bool {
			name, value, _ := strings.Cut(label, "=")
			return s.label(name) != value
		})
	})
}

// wantHeld checks the bytes in use of the samples that have some labels.
func (r *result) wantHeld(want int64, labels ...string) {
	r.t.Helper()
	if got := total(r.heap.where(labels...)).InUseBytes; got != want {
		r.t.Errorf("%v holds %d bytes, want %d", labels, got, want)
	}
}

// wantPool checks an allocator's blocks, and its arenas as a whole, against its own counters.
func (r *result) wantPool(used, reserved int64, labels ...string) {
	r.t.Helper()
	if reserved == 0 {
		r.t.Fatal("the framework says that it has no memory")
	}
	r.wantHeld(used, append([]string{"state=used"}, labels...)...)
	r.wantHeld(reserved-used, append([]string{"state=cached"}, labels...)...)
}

// wantEveryByteOnce checks the bytes in use against the simulator's count. The
// other values count blocks, which the simulator cannot see.
func (r *result) wantEveryByteOnce() {
	r.t.Helper()
	if bundle != "" {
		return
	}
	live := func(l ledger) map[account]int64 {
		bytes := map[account]int64{}
		for a, c := range l {
			if c.InUseBytes != 0 {
				bytes[a] = c.InUseBytes
			}
		}
		return bytes
	}
	if diff := cmp.Diff(live(r.job.expected()), live(r.ledger())); diff != "" {
		r.t.Errorf("the bytes in use differ from the simulator's count (-count +profiles):\n%s", diff)
	}
}

// wantHealthy checks a run in which vramprof should have nothing to remark on.
// Stacks must be whole, unless their op's name contains one of mayBeCut.
func (r *result) wantHealthy(mayBeCut ...string) {
	r.t.Helper()
	r.wantComplete()
	r.wantNoStderr(`vramprof: (note|warning): .*|Failed allocations|out of memory|invalid free`)
	r.wantEveryByteOnce()
	for _, s := range slices.Concat(r.heap.samples(), r.pinned.samples()) {
		excused := slices.ContainsFunc(mayBeCut, func(op string) bool { return strings.Contains(s.label("op"), op) })
		cut := slices.Contains(s.functions(), "[truncated]") && !excused
		if c := s.counts(); c.InUseBytes < 0 || c.InUseObjects < 0 || cut {
			r.t.Fatalf("a sample has %+v and the stack %q", c, s.functions())
		}
	}
}

// wantOnlyCUDALayer checks a run of a framework's build that has no usable hook.
func (r *result) wantOnlyCUDALayer(framework, reason string) {
	r.t.Helper()
	r.wantStderr("this build of " + framework + " has no hook .*" + reason)
	if n := len(regexp.MustCompile("vramprof: (note|warning|incomplete):").FindAllString(r.stderr, -1)); n != 1 {
		r.t.Errorf("there are %d remarks, want 1", n)
	}
	if all, plain := total(r.heap.handedOut()), total(r.heap.where("allocator=cuda", "state=used")); plain != all {
		r.t.Errorf("CUDA's own allocations are %+v, want all of %+v", plain, all)
	}
}

// failure returns the finding about running out of memory, whatever others there are.
func (r *result) failure() finding {
	r.t.Helper()
	found := r.document().Findings
	i := slices.IndexFunc(found, func(f finding) bool { return f.Kind == "oom" })
	if i < 0 {
		r.t.Fatalf("the findings are %+v, and none is a failure", found)
	}
	return found[i]
}

// wantPeak checks an allocator's peak on the only device in use.
func (r *result) wantPeak(allocator string, want int64) {
	r.t.Helper()
	if got := r.document().Devices[0].AllocatorPeaks[allocator]; got != want || want == 0 {
		r.t.Errorf("the peak of %s is %d bytes, and it counts %d itself", allocator, got, want)
	}
}

// wantFullCard checks a workload that stopped at the point "failure", with some bytes in use.
func (r *result) wantFullCard(allocator string, used int64, cause string) {
	r.t.Helper()
	r.wantComplete()
	r.wantNoStderr(`vramprof: (note|warning): .*`)
	r.wantEveryByteOnce()
	r.job.wantEqual("the cause", r.failure().Evidence.Cause, cause)
	r.job.wantEqual("the blocks at the failure", inUse(r.profile("oom").where("allocator="+allocator, "state=used")), used)
}

// wantLeaves checks that every leaf is a line of Python, a TensorFlow op, or
// one of some functions.
func (r *result) wantLeaves(functions string) {
	r.t.Helper()
	strangers := map[string]bool{}
	for _, s := range slices.Concat(r.heap.handedOut(), r.pinned.handedOut()) {
		leaf := s.lines()[0].Function
		if !strings.HasSuffix(leaf.Filename, ".py") && leaf.Name != s.label("op") && !matches(leaf.Name, "^("+functions+")$") {
			strangers[leaf.Name] = true
		}
	}
	if len(strangers) > 0 {
		r.t.Errorf("these leaves are plumbing: %q", keys(strangers))
	}
}

// lineOf returns the number of the one line of a workload that has some text.
func lineOf(t testing.TB, script, text string) int64 {
	t.Helper()
	parts := strings.Split(contents(workload(t, script)), text)
	if len(parts) != 2 {
		t.Fatalf("%s has %q %d times, want once", script, text, len(parts)-1)
	}
	return int64(strings.Count(parts[0], "\n") + 1)
}

// wantHeldUnder checks the bytes in use under the line of a workload that has some text.
func (r *result) wantHeldUnder(want int64, script, text string, labels ...string) {
	r.t.Helper()
	file, line := workload(r.t, script), lineOf(r.t, script, text)
	under := slices.DeleteFunc(r.heap.where(labels...), func(s sample) bool {
		return s.label("state") == "cached" || !slices.ContainsFunc(s.pythonFrames(), func(f pythonFrame) bool { return f.File == file && f.Line == line })
	})
	if got := total(under).InUseBytes; got != want {
		r.t.Errorf("%s:%d holds %d bytes, want %d", script, line, got, want)
	}
}

// largestStack matches the heading of the first stack.
const largestStack = `\A.*:\n(  By category.*\n(  .*\n)??)?.*`

// wantReportLeads checks that the report has a stack at the end whose heading is as
// given, and whose first frame is the line of a workload that has some text.
func (r *result) wantReportLeads(heading, script, text string) {
	r.t.Helper()
	report, _ := r.job.invoke(0, "report", r.job.out)
	_, atEnd, _ := strings.Cut(report, "Largest stacks at the end")
	wantMatches(r.t, "the stacks at the end", atEnd, fmt.Sprintf(`%s(, held by .*)?\n +\S+  %s:%d\b`, heading, script, lineOf(r.t, script, text)))
}

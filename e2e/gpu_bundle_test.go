package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// newBundleJob prepares a machine on which the simulator is the GPU. Its
// python3 is a shell script.
func newBundleJob(t *testing.T, python string) *job {
	t.Helper()
	needSimulator(t)
	j := newJob(t, shimSource)
	j.user = nil
	j.write("tools/python3", "#!/bin/sh\n"+python+"\n")
	j.copy(program("gpu/smi_standin"), "tools/nvidia-smi")
	j.setenv("PATH", j.path("tools")+":"+j.getenv("PATH"))
	return j
}

// linkBundle makes a bundle of what the tests have already built, and returns its ./run.
func (j *job) linkBundle() string {
	j.t.Helper()
	self, err := os.Executable()
	must(j.t, err)
	sources, err := filepath.Abs(filepath.Join(repository, "testdata"))
	must(j.t, err)
	run := j.copy(filepath.Join(sources, "gpu", "run"), "bundle/run")
	must(j.t, errors.Join(execute("cp", self, j.path("bundle", "e2e.test")), os.Symlink(sources, j.path("bundle", "src")),
		os.Mkdir(j.path("bundle", "lib"), 0o755), execute("cp", "-Rl", vramprof(), program(""), j.path("bundle"))))
	return run
}

// bundleResults waits for ./run, and returns its results. The caller's go test has the only time limit.
func (p *process) bundleResults(status int) string {
	p.job.t.Helper()
	<-p.ended
	results := contents(p.job.path("results.txt"))
	if got := p.exit(); got != status {
		p.job.t.Fatalf("the bundle ended with %d, want %d:\n%s", got, status, results)
	}
	p.job.t.Log(results)
	return results
}

func (j *job) runBundle(status int, command ...string) string {
	j.t.Helper()
	return j.spawn(j.command(command...)).bundleResults(status)
}

const pythonWithoutFrameworks = `echo "ModuleNotFoundError: No module named 'any'" >&2; exit 1`

func TestBundleObservesTheDriver(t *testing.T) {
	t.Parallel()
	for retainsFirst, order := range []string{"cuCtxSetCurrent cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRetain cuCtxSetCurrent"} {
		j := newBundleJob(t, "")
		j.setenv("CUDASIM_RETAIN_FIRST", strconv.Itoa(retainsFirst))
		j.setenv("CUDASIM_CONTEXT_COST", "310M")
		j.setenv("CUDASIM_CAPACITY", "6G")
		j.setenv("CUDASIM_POOL_CHUNK", "32M")
		wantMatches(t, "the results", j.runBundle(0, j.linkBundle(), "-only", "driver|habits|context-calls"),
			`3 passed, 0 failed, 0 skipped`,
			`reserve: [\d.]+ MiB of 6144.00 MiB`,
			`context: takes 310.00 MiB`, `own PID: NVML lists it with 310.00 MiB`,
			`rounding .*: 1 -> 2048, 1 -> 0,`, `first byte takes 32.00 MiB`,
			`NVML reading with 1000 more blocks: memory \d+ us`,
			`64 small modules take 64.00 MiB; the first launch 32.00 MiB`, `64 graphs of one kernel take 128.00 MiB`,
			`async pool .*: 1 -> 32, 20971520 -> 0, 20971520 -> 32,`, `a fabric handle gives result 800`,
			`cuInit gives it result 3`, `releasing the context gives result 4`,
			`the first cudaMalloc calls: `+order+` cuMemAlloc_v2\n`)
	}
}

func TestBundleSkipsWhatIsMissing(t *testing.T) {
	t.Parallel()
	j := newBundleJob(t, pythonWithoutFrameworks)
	run := j.linkBundle()
	j.dropPrivileges()
	results := j.runBundle(0, run, "-cases", "^TestTotalIsNVMLs$|^TestOutOfMemory$")
	for _, check := range []string{"llama", "full-card", "jax", "cupy", "cuda-graph", "torch-compile"} {
		wantMatches(t, "the results", results, `SKIP `+check+`/shim .*\n.*without vramprof.*No module named 'any'`)
	}
	wantMatches(t, "the results", results, `SKIP step-time/alone .*\n.*No module named`, `PASS driver`, `PASS cases`)
	if j.user != nil {
		wantMatches(t, "the results", results, `SKIP llama/ebpf .*\n +needs root`, `1 passed, 0 failed, 5 skipped`)
	}
}

func TestBundleGoesOnAfterAFailure(t *testing.T) {
	t.Parallel()
	// JAX's workload fails only under the shim, and CuPy's kills the process that checks it.
	j := newBundleJob(t, `case "$*" in
		*jax*) [ -z "$VRAMPROF_SHIM" ] || { echo "Segmentation fault" >&2; exit 139; };;
		*cupy*) read -r _ _ _ _ _ session _ </proc/$$/stat; kill -KILL "$session";;
		esac`)
	wantMatches(t, "the results", j.runBundle(1, j.linkBundle(), "-only", "jax|cupy|^cases", "-cases", "^TestOutOfMemory$"),
		`FAIL jax/shim .*\n +it fails only under vramprof \(exit status 139\):\n(.*\n)*? +Segmentation fault`,
		`FAIL cupy .*\n +the tests crashed: signal: killed`,
		`PASS cases`)
}

// pythonThatHangs tells its PID, which is then the PID of sleep.
const pythonThatHangs = `echo $$ >"$HOME/pid.new"; mv "$HOME/pid.new" "$HOME/pid"; exec sleep 1000`

func (j *job) awaitEndOfHungPython() {
	j.t.Helper()
	pid, err := strconv.Atoi(strings.TrimSpace(contents(j.path("pid"))))
	must(j.t, err)
	j.await("the workload to be killed", func() bool {
		proc, _ := procfs.NewProc(pid)
		stat, err := proc.Stat()
		return err != nil || stat.State == "Z"
	})
}

func TestBundleKeepsToItsBudget(t *testing.T) {
	t.Parallel()
	j := newBundleJob(t, pythonThatHangs)
	results := j.runBundle(0, j.linkBundle(), "-only", "llama|jax|cases", "-budget", "18s")
	wantMatches(t, "the results", results, `0 passed, 0 failed`,
		`SKIP llama.*\n.*`+outOfTime, `SKIP jax .*\n +`+outOfTime, `SKIP framework-cases .*\n +`+outOfTime)
	// A machine that is very busy may not have come as far as Python.
	if contents(j.path("pid")) != "" {
		j.awaitEndOfHungPython()
	}
}

func TestBundleKeepsTimeForItsLastPart(t *testing.T) {
	t.Parallel()
	j := newBundleJob(t, "")
	// Only the process that leads the run is real here. Each part prints the time at which it must stop.
	run := j.linkBundle()
	self, err := os.Executable()
	must(t, errors.Join(err, os.Remove(j.path("bundle", "e2e.test"))))
	j.write("bundle/e2e.test", fmt.Sprintf(`#!/bin/sh
		[ -n "$%[1]s" ] || exec '%[2]s' "$@"
		echo "$%[1]s" >>deadlines`, deadlineVariable, self))
	j.runBundle(0, run, "-only", "cases", "-budget", "10h")
	var first, last int64
	_, err = fmt.Sscan(contents(j.path("deadlines")), &first, &last)
	must(t, err)
	j.wantEqual("the time that is kept", (time.Duration(last-first) * time.Millisecond).Round(time.Hour), 5*time.Hour)
}

func TestInterruptedBundleLeavesResultsAndNoProcess(t *testing.T) {
	t.Parallel()
	j := newBundleJob(t, pythonThatHangs)
	p := j.spawn(j.command(j.linkBundle(), "-only", "driver|llama|jax"))
	j.await("the workload to start", func() bool { return contents(j.path("pid")) != "" })
	wantMatches(t, "the results so far", contents(j.path("results.txt")), `PASS driver`, `TODO llama\nTODO jax\n`)
	p.signal(syscall.SIGINT)
	wantMatches(t, "the results", p.bundleResults(0), `PASS driver`, `SKIP llama.*\n.*interrupted`, `SKIP jax .*\n.*interrupted`)
	j.awaitEndOfHungPython()
}

func TestBundleRefusesBadFlags(t *testing.T) {
	t.Parallel()
	j := newBundleJob(t, "")
	run := j.linkBundle()
	for flag, complaint := range map[string]string{
		"-only=nothing": "no part matches", "-only=(": "missing closing", "-results=missing/file": "cannot write the results",
	} {
		p := j.spawn(j.command(run, flag))
		j.wantEqual("the status for "+flag, p.exit(), 1)
		wantMatches(t, "standard error", p.stderr(), regexp.QuoteMeta(complaint))
	}
}

func TestBundleSumsUpItsCases(t *testing.T) {
	const passes = "=== RUN   TestA\n=== RUN   TestA/shim\n--- PASS: TestA/shim (0.10s)\n"
	const isLate = "=== RUN   TestB\n    job_test.go:3: " + outOfTime + "\n--- SKIP: TestB (0.00s)\n"
	for _, c := range []struct {
		output string
		ending error
		want   verdict
		lines  string
	}{
		{passes + "--- PASS: TestA (0.10s)\nPASS\n", nil, passed, "1 passed, 0 failed, 0 skipped"},
		{passes + isLate, nil, partial, "1 passed, 0 failed, 0 skipped; at least 1 more were not run, because " + outOfTime},
		{"=== RUN   TestC\n    c_test.go:1: needs JAX\n--- SKIP: TestC (0.00s)\n", nil, skipped, "0 passed, 0 failed, 1 skipped\nneeds JAX"},
		{
			passes + "=== NAME  TestA\n    sources_test.go:9: the sources disagree\n--- FAIL: TestA (0.10s)\nFAIL\n", errors.New("exit status 1"),
			failed, "1 passed, 1 failed, 0 skipped\nTestA: the sources disagree",
		},
		{
			"=== RUN   TestD/ebpf\n    d_test.go:1: wrong\n    process_test.go:2: $ vramprof\n--- FAIL: TestD/ebpf (0.10s)\n" +
				"=== RUN   TestD/shim\n    d_test.go:1: wrong\n--- FAIL: TestD/shim (0.10s)\n", errors.New("exit status 1"),
			failed, "0 passed, 2 failed, 0 skipped\nTestD/ebpf: wrong",
		},
		{
			passes + "panic: oops\n", errors.New("exit status 2"),
			failed, "1 passed, 1 failed, 0 skipped\n: the tests crashed: exit status 2 | panic: oops",
		},
	} {
		got := sumUp(parseOutcomes(c.output, c.ending))
		if lines := strings.Join(got.lines, "\n"); got.verdict != c.want || lines != c.lines {
			t.Errorf("the output\n%sis summed up as %s %q, want %s %q", c.output, got.verdict, lines, c.want, c.lines)
		}
	}
}

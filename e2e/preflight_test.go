package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// wrapped runs another of vramprof's commands under the job's wrapper.
func (j *job) wrapped(status int, args ...string) (output string) {
	j.t.Helper()
	p := j.spawn(j.command(slices.Concat(j.wrapper, []string{vramprof()}, args)...))
	j.wantEqual("the status of "+strings.Join(args, " "), p.exit(), status)
	return p.stdout() + p.stderr()
}

func TestProcThatIsNotOurs(t *testing.T) {
	cases := map[string]struct{ script, flags, message string }{
		"of_the_outer_namespace": {`"$@"`, "--pid --fork", "/proc belongs to another PID namespace.*--mount-proc"},
		"as_pid_1":               {`exec "$@"`, "--pid --fork", "/proc belongs to another PID namespace.*--mount-proc"},
		"not_mounted":            {`mount -t tmpfs none /proc && "$@"`, "--mount", "/proc is not mounted"},
	}
	eachCase(t, keys(cases), func(t *testing.T, j *job, name string) {
		c := cases[name]
		j.unshared(c.script, strings.Fields(c.flags)...)
		wantRefused(j, c.message)
		wantNoFolder(j)
		wantMatches(t, "attach's output", j.wrapped(1, "attach", "1"), c.message)
		wantMatches(t, "doctor's output", j.wrapped(1, "doctor"), "no +/proc +"+c.message)
	})
}

func TestAutoInsideAnEBPFRun(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		r := j.run(vramprof(), "run", "-o", "inner", "--", program("tree"), "forks")
		r.wantStderr(`tracing with the shim \(eBPF needs ptrace`)
		j.wantEqual("the outer profile", total(r.heap.handedOut()), j.expected().total())
		j.wantEqual("the inner profile", total(readProfile(t, j.path("inner/heap.pb.gz")).handedOut()), j.expected().total())
	})
}

func TestAutoWhenPtraceIsRefused(t *testing.T) {
	onSource(t, source{name: "auto", privileged: true}, func(t *testing.T, j *job) {
		j.wrapper = []string{testenv.Tool(t, "strace"), "-f", "-o", "/dev/null", "-e", "trace=none"}
		j.run(program("tree"), "forks").wantExact().wantStderr(`tracing with the shim \(eBPF needs ptrace, but a debugger`)
		wantMatches(t, "doctor's output", j.wrapped(0, "doctor"), "no +eBPF +eBPF needs ptrace")
		j.source, j.out = ebpfSource, "second"
		wantRefused(j, "ptrace")
	})
}

// On a newer kernel, setarch gives an old number and a user namespace makes the
// loading fail. `make test-kernels` also runs this on a real Linux 5.10.
func TestKernelThatIsTooOld(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		release := strings.TrimSpace(contents("/proc/sys/kernel/osrelease"))
		if !strings.HasPrefix(release, "5.10.") {
			release = `2\.6\.`
			j.unshared(`exec `+testenv.Tool(t, "setarch")+` --uname-2.6 "$@"`, "--map-root-user")
		}
		refusal := `eBPF needs Linux 6\.1 or later, and this is ` + release
		wantRefused(j, refusal+".*--source shim")
		wantNoFolder(j)
		wantMatches(t, "doctor's output", j.wrapped(0, "doctor"), "no +eBPF +"+refusal, "ok +shim")
		j.source.name = "auto"
		j.run(program("tree"), "forks").wantExact().wantStderr(`tracing with the shim \(` + refusal)
	})
}

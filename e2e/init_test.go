package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
)

// asInit makes vramprof PID 1, as it is in a container. Like a container's runtime,
// unshare stays out of the job's process group.
func (j *job) asInit() {
	j.varies = true
	j.unshared(`exec setsid "$@"`, "--pid", "--fork", "--kill-child", "--mount-proc")
}

func childrenOf(parent int, name string) (pids []int) {
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		if stat, err := proc.Stat(); err == nil && stat.PPID == parent && stat.Comm == name && stat.State != "Z" {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}

// initAndProfiler returns their PIDs as we see them.
func (p *process) initAndProfiler() (first, profiler int) {
	first = childrenOf(p.pid, "vramprof")[0]
	return first, childrenOf(first, "vramprof")[0]
}

func TestInitReapsOrphans(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.asInit()
		// A zombie keeps its folder in /proc.
		r := j.start("sh", "-c", `
			for orphan in $(for i in 1 2 3 4; do "$0" leaf >/dev/null & echo $!; done); do
				while [ -e /proc/$orphan ]; do sleep 0.05; done
			done
			exit 7`, program("tree")).wait()
		r.wantStatus(7).wantExact()
	})
}

func TestInitGivesTheExitStatus(t *testing.T) {
	cases := map[string]struct {
		command []string
		status  int
	}{
		"terminated":  {[]string{"sh", "-c", "kill -TERM $$"}, 128 + 15},
		"interrupted": {[]string{"sh", "-c", "kill -INT $$"}, 128 + 2},
		"not_found":   {[]string{"./absent"}, 127},
		"cannot_run":  {[]string{"./garbage"}, 126},
	}
	eachCase(t, keys(cases), func(_ *testing.T, j *job, name string) {
		j.asInit()
		j.write("garbage", "\x7fELF\x00\x00\x00")
		j.start(cases[name].command...).wait().wantStatus(cases[name].status).wantNoStderr("the profiler.*")
	})
}

func TestJobOutlivesTheProfiler(t *testing.T) {
	// Go takes a SIGABRT for a crash, and exits with 2.
	signals := map[string]syscall.Signal{"signal 9 ended the profiler": syscall.SIGKILL, "the profiler crashed": syscall.SIGABRT}
	eachCase(t, keys(signals), func(t *testing.T, j *job, message string) {
		j.asInit()
		p := j.start("sh", "-c", `"$0" pauses && "$0" forks && exit 7`, program("tree"))
		p.awaitOutput("holding")
		_, profiler := p.initAndProfiler()
		must(t, syscall.Kill(profiler, signals[message]))
		p.awaitStderr(message + "; the command runs on")
		j.wantEqual("the exit status", p.exit(), 7)
		j.invoke(0, "report", "out")
	})
}

func TestInitPassesASignalOnOnce(t *testing.T) {
	senders := map[string]func(first, profiler int) []int{
		"to_init":                       func(first, _ int) []int { return []int{first} },
		"to_the_profiler":               func(_, profiler int) []int { return []int{profiler} },
		"to_both":                       func(first, profiler int) []int { return []int{first, profiler} },
		"to_the_group":                  func(first, _ int) []int { return []int{-first} },
		"to_a_group_that_it_left":       func(first, _ int) []int { return []int{-first} },
		"to_each_process":               func(first, _ int) []int { return members(first) },
		"to_init_without_profiler":      func(first, _ int) []int { return []int{first} },
		"to_the_group_without_profiler": func(first, _ int) []int { return []int{-first} },
	}
	// A witness that gets no CPU for a tenth of a second is too late, so this runs alone.
	for _, s := range sources {
		for name, targets := range senders {
			t.Run(s.name+"/"+name, func(t *testing.T) {
				j, command := newJob(t, s), []string{program("faults"), "saves"}
				if strings.HasSuffix(name, "left") {
					command = append(command, "apart")
				}
				j.asInit()
				p := j.start(command...)
				p.awaitOutput("ready")
				first, profiler := p.initAndProfiler()
				if strings.HasSuffix(name, "without_profiler") {
					must(t, syscall.Kill(profiler, syscall.SIGKILL))
					p.awaitStderr("the command runs on")
				}
				for _, pid := range slices.Backward(targets(first, profiler)) {
					must(t, syscall.Kill(pid, syscall.SIGTERM))
				}
				j.wantEqual("the signals that it got", p.wait().wantStatus(0).printed("signals"), int64(1))
			})
		}
	}
}

func TestInitChangesNothingForTheCommand(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.varies = true
		j.unshared(`exec env --ignore-signal=CHLD,HUP --block-signal=USR2 "$@"`, "--pid", "--fork", "--mount-proc")
		for _, command := range [][]string{{"grep", "^Sig[BI]", "/proc/self/status"}, {"ls", "/proc/self/fd"}} {
			alone, err := j.command(slices.Concat(j.wrapper, command)...).Output()
			must(t, err)
			j.out = command[0]
			j.wantEqual("what the command sees", j.run(command...).stdout, string(alone))
		}
	})
}

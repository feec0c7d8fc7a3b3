package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// limited makes a job run under a limit, given as ulimit's arguments, and as if on 256 cores.
func (j *job) limited(limit string) {
	j.t.Helper()
	needSimulator(j.t)
	if isRaceBuild() {
		j.t.Skip("the race detector needs terabytes of address space, and threads of its own")
	}
	j.varies = true
	j.setenv("GOMAXPROCS", "256")
	switch kind, value, _ := strings.Cut(limit, " "); kind {
	case "pids.max":
		j.wrapper = append(j.wrapper, j.joinGroup(value)...)
	case "-u", "-Su":
		j.asUnusedUser()
		fallthrough
	default:
		j.wrapper = append(j.wrapper, testenv.Tool(j.t, "bash"), "-c", `ulimit `+limit+` && exec "$@"`, "bash")
	}
}

var usersTaken atomic.Uint32

// asUnusedUser gives a job a user with no other processes, since `ulimit -u` counts them all.
func (j *job) asUnusedUser() {
	needRoot(j.t)
	id := fmt.Sprint(1<<30 + uint32(os.Getpid())<<7 + usersTaken.Add(1)%128)
	j.user = nil
	j.wrapper = append(j.wrapper, testenv.Tool(j.t, "setpriv"), "--reuid="+id, "--regid="+id, "--clear-groups")
	if j.source.privileged {
		j.wrapper = append(j.wrapper, "--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon")
	}
}

// joinGroup returns a wrapper that enters a new control group with a limit on processes and threads.
func (j *job) joinGroup(most string) []string {
	needRoot(j.t)
	root := "/sys/fs/cgroup"
	if _, err := os.Stat(root + "/pids/tasks"); err == nil {
		root += "/pids"
	}
	group, err := os.MkdirTemp(root, "vramprof-test-")
	if err == nil {
		j.t.Cleanup(func() { j.await("the group to empty", func() bool { return os.Remove(group) == nil }) })
		err = errors.Join(os.Chmod(group, 0o755), os.WriteFile(filepath.Join(group, "pids.max"), []byte(most), 0))
	}
	if err != nil {
		testenv.Lacks(j.t, "a control group with the pids controller: %v", err)
	}
	j.user = nil
	return []string{"sh", "-c", `echo $$ >"$0/cgroup.procs" && exec "$@"`, group}
}

func TestLimitsThatLeaveEnough(t *testing.T) {
	limits := []string{"-v 2000000", "-d 250000", "-s 64", "-s 4000000", "-l 0", "-m 1000", "-u 64", "pids.max 64", "-Sv 500000", "-Su 64", "-St 100"}
	eachCase(t, limits, func(t *testing.T, j *job, limit string) {
		j.limited(limit)
		script := []string{"sh", "-c", `cat /proc/self/limits; echo $GOMAXPROCS; [ -z "$0" ] || "$0" forks >/dev/null`}
		alone, err := j.command(slices.Concat(j.wrapper, script, []string{""})...).Output()
		must(t, err)
		r := j.run(append(script, program("tree"))...).wantExact()
		j.wantEqual("the command's limits", r.stdout, string(alone))
	})
}

func TestLimitsThatAreTooLow(t *testing.T) {
	limits := map[string]string{
		"-v 200000": "ulimit -v is 200000", "-v 1000000": "ulimit -v is 1000000", "-d 60000": "ulimit -d is 60000",
		"-u 1": "ulimit -u is 1;", "-u 8": "ulimit -u is 8;", "-Su 8": "ulimit -u is 8;", "pids.max 8": "pids.max is 8;", "-s 24": "ulimit -s",
	}
	eachCase(t, keys(limits), func(_ *testing.T, j *job, limit string) {
		j.limited(limit)
		wantRefused(j, `^vramprof: .*`+limits[limit]+`.*\n$`)
		wantNoFolder(j)
	})
}

func TestLimitOnFileSizeIsNamed(t *testing.T) {
	// In KiB. The first leaves no room for the shared memory, and the second none for a process's ring.
	eachShimCase(t, []string{"-f 100", "-f 9000"}, func(_ *testing.T, j *job, limit string) {
		j.limited(limit)
		if limit == "-f 100" {
			wantRefused(j, "^vramprof: .*ulimit -f also limits shared memory")
			return
		}
		r := j.run(program("tree"), "forks")
		r.wantIncomplete("ulimit -f also limits shared memory")
		r.wantNoStderr("user")
	})
}

func TestLimitUnderSudo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		withPrivateSudo(j, true)
		j.limited("-v 2000000")
		j.flags = []string{"--sudo"}
		j.unsetenv("SCENARIO_TALLY")
		j.run(program("tree"), "forks").wantExact()
	})
}

func TestNamespaceWithoutThreads(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.unshared(`exec unshare --pid "$@"`, "--mount")
		wantRefused(j, "^vramprof: .*`unshare --pid` without `--fork`\n$")
	})
}

func TestLargeShareOfALimitIsNamed(t *testing.T) {
	eachCase(t, []string{"-u", "pids.max"}, func(_ *testing.T, j *job, limit string) {
		j.limited(limit + " 40")
		p := j.start(program("tree"), "pauses")
		p.awaitOutput("holding")
		j.wantEqual("the processes that write for it", len(childrenOf(p.pid, "vramprof-writer")), 0)
		p.wait().wantStatus(0).wantExact().wantStderr(`warning: vramprof takes about [12]\d of the 40 .*` + limit)
	})
}

// The test takes the profiler's memory away while the command waits, so that the command keeps its own.
func TestLimitThatIsReachedLater(t *testing.T) {
	endings := map[string]func(*job, *process){
		"exit": func(j *job, p *process) { j.wantEqual("the exit status", p.exit(), 7) },
		"signal": func(j *job, p *process) {
			p.signal(syscall.SIGTERM)
			j.await("the command to act on the signal", p.hasEnded)
			j.wantEqual("the exit status", p.exit(), 33)
		},
		"interrupt": func(_ *job, p *process) {
			p.interrupt()
			p.wantInterrupted()
		},
	}
	eachCase(t, keys(endings), func(t *testing.T, j *job, name string) {
		j.limited("-c 0")
		j.user = nil // only a process of the same user may change the limit
		// The command is killed if the thread that started it ends.
		p := j.start(testenv.Tool(t, "setpriv"), "--pdeathsig=KILL", "sh", "-c", `trap 'exit 33' TERM; echo ready; read line
			"$0" branches >/dev/null && "$1" forks && echo finished; read line; exit 7`, program("faults"), program("tree"))
		p.awaitOutput("ready")
		must(t, unix.Prlimit(p.pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: 60 << 20, Max: 60 << 20}, nil))
		p.send("\n")
		p.awaitStderr(`warning: the profiler is out of memory, because ulimit -d is 61440.*the command runs on`)
		p.awaitOutput("finished")
		endings[name](j, p)
		if strings.Contains(p.stderr(), "goroutine") {
			t.Error("there is a dump of goroutines")
		}
		j.invoke(0, "report", "out")
	})
}

func TestCommandUsesUpTheProcessLimit(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.limited("-u 48")
		r := j.run(program("faults"), "crowds")
		j.wantEqual("the output", r.stdout, "allocated\n")
		r.wantNoStderr("goroutine.*")
		if !matches(r.stderr, "ulimit -u is 48.*the command runs on") {
			r.wantExact()
		}
	})
}

func isRaceBuild() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// unshared makes a job run in namespaces of its own, as root there, inside a script.
func (j *job) unshared(script string, flags ...string) {
	j.t.Helper()
	needSimulator(j.t)
	if !j.source.privileged {
		flags = append(flags, "--map-root-user")
	}
	unshare := append([]string{testenv.Tool(j.t, "unshare")}, flags...)
	if output, err := j.command(append(unshare, "true")...).CombinedOutput(); err != nil {
		testenv.Lacks(j.t, "namespaces: %s", output)
	}
	j.wrapper = append(unshare, "sh", "-c", script, "sh")
}

func TestSchedulersSignalArrivesOnce(t *testing.T) {
	group := func(p *process) { must(p.job.t, syscall.Kill(-p.pid, syscall.SIGTERM)) }
	senders := map[string]func(*process){
		"to_vramprof":             func(p *process) { p.signal(syscall.SIGTERM) },
		"to_the_group":            group,
		"to_a_group_that_it_left": group,
		"as_timeout_does": func(p *process) {
			p.signal(syscall.SIGTERM)
			time.Sleep(time.Millisecond)
			group(p)
		},
		"to_each_process": func(p *process) {
			for _, pid := range slices.Backward(members(p.pid)) {
				must(p.job.t, syscall.Kill(pid, syscall.SIGTERM))
			}
		},
	}
	// A witness that gets no CPU for a tenth of a second is too late, so this runs alone.
	for _, s := range sources {
		for name, send := range senders {
			t.Run(s.name+"/"+name, func(t *testing.T) {
				j, command := newJob(t, s), []string{program("faults"), "saves"}
				if name == "to_a_group_that_it_left" {
					command = append(command, "apart")
				}
				p := j.start(command...)
				p.awaitOutput("ready")
				send(p)
				r := p.wait().wantStatus(0).wantExact()
				j.wantEqual("the signals that it got", r.printed("signals"), int64(1))
			})
		}
	}
}

func TestDiskFillsDuringTheRun(t *testing.T) {
	eachCase(t, []string{"for_a_while", "for_good"}, func(t *testing.T, j *job, name string) {
		j.varies = true
		j.out = "disk/out"
		j.unshared(`mkdir disk; mount -t tmpfs -o size=2m small disk; "$@"; status=$?; cp -R disk/out .; exit $status`, "--mount")
		// vramprof writes at least twice in the pause.
		script := `cat /dev/zero >disk/filler 2>/dev/null; "$0" leaf; sleep 2.5; "$0" leaf; echo finished`
		if name == "for_a_while" {
			script += "; rm disk/filler"
		}
		p := j.start("sh", "-c", script, program("faults"))
		p.exit()
		j.out = "out"
		r := p.wait()
		wantMatches(t, "the output", r.stdout, "finished")
		if name == "for_a_while" {
			r.wantStatus(0).wantExact()
			j.wantEqual("the recording", total(j.exported("end.pb.gz", "out").handedOut()), j.expected().total())
			return
		}
		r.wantStatus(statusOwnFailure).wantStderr(`cannot write disk/out/.*no space left on device.*exit status was 0`, "Peak on device 0")
		j.invoke(0, "report", "out")
	})
}

// Whatever the limit, vramprof refuses to start, or is exact, or says that it is not.
func TestLowDescriptorLimit(t *testing.T) {
	eachCase(t, []string{"9", "63", "64", "72", "80", "88", "96", "112", "128", "1024"}, func(t *testing.T, j *job, limit string) {
		needSimulator(t)
		j.varies = true
		j.wrapper = []string{"sh", "-c", `ulimit -n "$0" && exec "$@"`, limit}
		// vramprof keeps each library open.
		var libraries []string
		for i := range 40 {
			libraries = append(libraries, j.copy(program("libplugin-shared.so"), fmt.Sprint(i, ".so")))
		}
		r := j.start("sh", "-c", `LD_PRELOAD=$1 "$0" forks; echo status=$?`, program("tree"), strings.Join(libraries, " ")).wait()
		switch {
		case limit == "9" || limit == "63":
			r.wantStatus(statusOwnFailure).wantStderr("too many open files.*ulimit -n")
			j.wantEqual("the output", r.stdout, "")
		case limit == "1024" || !matches(r.stderr, "too many open files.*ulimit -n"):
			r.wantStatus(0).wantExact()
			fallthrough
		default:
			j.wantEqual("the output", r.stdout, "status=0\n")
		}
	})
}

func TestReusedPID(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.varies = true
		j.unshared(`"$@"`, "--pid", "--fork", "--mount-proc")
		j.isolateGPUs()
		r := j.run(program("faults"), "reuses_pid").wantExact()
		second := r.ofSize(32 * mib)
		j.wantEqual("both lives", inUse(r.heap.where("pid="+second.label("pid"))), 96*mib)
		j.wantEqual("the peak, which they never shared", inUse(r.profile("peak").handedOut()), 64*mib)
	})
}

func TestTwoVramprofsOnOneProcess(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.varies = true
		s := j.start(program("service")).asService()
		var attached []*process
		for range 2 {
			attached = append(attached, newJob(t, ebpfSource).attach(s.ownPID))
			s.order("l")
		}
		for _, a := range attached {
			j.wantEqual("the leak that an attach saw", inUse(a.detach().heap.at("keep_result")), 2*serviceRound)
			s.order("l")
		}
		s.wait().wantStatus(0).wantCounts()
	})
}

// NVML lists the program under no PID, as it does in a container.
func TestPIDThatNVMLCannotMatch(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		r := j.run("env", "-u", "CUDASIM_STATE", program("leak")).wantExact()
		r.wantInReport(`CONTEXT\n.* leak .* unknown\n`)
		if context := r.document().Devices[0].End.Context; context != nil {
			t.Errorf("the context is said to take %d bytes", *context)
		}
	})
}

package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// onAgent gives a case a driver and a service of its own. An agent puts a probe
// on its driver's file, which no other case's process must run into. The case runs
// alone, since a process does not wait for an agent that is starved of CPU.
func onAgent(t *testing.T, body func(t *testing.T, j *job, app string)) {
	needSimulator(t)
	j := newJob(t, ebpfSource)
	j.copy(library("libcuda.so.1"), "driver/libcuda.so.1")
	j.setenv("LD_LIBRARY_PATH", j.path("driver")+":"+library(""))
	body(t, j, j.copy(program("service"), "ours/service"))
}

// startAgent limits it to the programs in the job's folder "ours", unless it has other flags.
func (j *job) startAgent(flags ...string) server {
	j.t.Helper()
	if len(flags) == 0 {
		flags = []string{"--match", "^" + regexp.QuoteMeta(j.path("ours"))}
	}
	cmd := j.command(slices.Concat(j.wrapper, []string{vramprof(), "agent", "--listen", "0"}, flags)...)
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL // nothing else would end it if the tests time out
	return j.spawn(cmd).asServer()
}

func (s server) heldBy(pid int) map[string]int64 {
	s.job.t.Helper()
	return held(slices.DeleteFunc(s.profile("heap").where(fmt.Sprint("pid=", pid)), sample.isRemainder))
}

// startFollowed starts a service that the agent has seen from its first allocation. A process waits
// only so long for an agent that is short of CPU, so a service that waited in vain is replaced.
func (s server) startFollowed(command ...string) (followed *service) {
	const shortestWait = time.Second
	s.job.t.Helper()
	s.job.await("the agent to keep up with a new service", func() bool {
		began := time.Now()
		followed = s.job.startService(command...)
		if time.Since(began) < shortestWait || s.heldBy(followed.pid)["serve"] == serviceStart {
			return true
		}
		followed.exit()
		return false
	})
	return followed
}

func TestAgent(t *testing.T) {
	onAgent(t, func(t *testing.T, j *job, app string) {
		older := j.startService(app)
		atStart := older.figure
		agent := j.startAgent()
		younger, stranger := agent.startFollowed(app, "1"), j.startService(program("service"))
		untouched := code(t, stranger.pid)
		older.order("l")
		younger.order("ll")
		stranger.order("l")
		j.wantEqual("the older process", agent.heldBy(older.pid), map[string]int64{olderFrame: atStart, "keep_result": serviceRound})
		j.wantEqual("the younger process", agent.heldBy(younger.pid), map[string]int64{"serve": serviceStart, "keep_result": 2 * serviceRound})
		j.wantEqual("the stranger", agent.heldBy(stranger.pid), map[string]int64{})
		j.await("the totals to be NVML's", func() bool { return agent.metric("vramprof_memory_bytes") == older.figure+younger.figure })
		j.wantEqual("device 1", agent.metric("vramprof_memory_bytes", `device="1"`), younger.figure)
		j.wantEqual("the gaps", agent.metric("vramprof_incomplete"), int64(0))

		// What went wrong can be asked after the process has ended.
		younger.order("o")
		younger.exit()
		j.await("the end to be seen", func() bool { return agent.metric("vramprof_processes") == 1 })
		j.wantEqual("what is left", agent.metric("vramprof_memory_bytes"), older.figure)
		j.wantEqual("the failures", agent.metric("vramprof_allocation_failures_total"), int64(1))
		j.wantEqual("the heap at the failure", inUse(agent.profile("oom").at("keep_result")), 2*serviceRound)
		j.await("the report to have the failure", func() bool { return strings.Contains(agent.get("/report.json"), "ask_too_much") })
		var report struct {
			Devices []struct {
				Device string
				End    struct{ Used int64 }
			}
		}
		must(t, json.Unmarshal([]byte(agent.get("/report.json")), &report))
		for _, d := range report.Devices {
			if d.Device == "1" {
				j.wantEqual("what the report has in use on its device", d.End.Used, int64(0))
			}
		}
		agent.get("/")

		j.wantEqual("whether the stranger's code has changed", code(t, stranger.pid) != untouched, false)
		agent.signal(syscall.SIGTERM)
		j.wantEqual("the agent's exit status", agent.exit(), 0)
		older.order("l")
	})
}

func TestAgentFindsAnotherDriver(t *testing.T) {
	onAgent(t, func(_ *testing.T, j *job, app string) {
		agent := j.startAgent()
		j.wantEqual("the heap of no process", len(agent.profile("heap").Sample), 0)
		wantMatches(t, "the report of no process", agent.get("/report.json"), "none of the traced processes")
		agent.get("/")
		j.copy(library("libcuda.so.1"), "compat/libcuda.so.1")
		j.setenv("LD_LIBRARY_PATH", j.path("compat")+":"+library(""))
		first := j.startService(app)
		j.await("the scan", func() bool { return agent.heldBy(first.pid)[olderFrame] == first.figure })
		// A process that starts in the same clock tick as the discovery probe counts as preexisting.
		time.Sleep(20 * time.Millisecond)
		second := agent.startFollowed(app)
		j.wantEqual("the next process", agent.heldBy(second.pid), map[string]int64{"serve": serviceStart})
	})
}

func TestAgentFollowsExec(t *testing.T) {
	onAgent(t, func(t *testing.T, j *job, app string) {
		agent := j.startAgent()
		python := j.path("ours", "python")
		must(t, os.Symlink("/usr/bin/python3", python))
		s := j.startService(python, "-c",
			"import ctypes, os, sys; ctypes.CDLL('libcudart.so.12').cudaMalloc(ctypes.byref(ctypes.c_void_p()), 999); os.execv(sys.argv[1], sys.argv[1:])", app)
		j.wantEqual("what was allocated", total(agent.profile("heap").where(fmt.Sprint("pid=", s.pid), "state=used")).AllocBytes, serviceStart)
	})
}

func TestAgentSeesAnOlderThreadExec(t *testing.T) {
	const script = `import ctypes, os, sys, threading
ctypes.CDLL('libcudart.so.12').cudaMalloc(ctypes.byref(ctypes.c_void_p()), 999)
threading.Thread(target=lambda: (input(), os.execv(sys.argv[1], sys.argv[1:]))).start()
print('ready', flush=True)`
	onAgent(t, func(t *testing.T, j *job, app string) {
		pidfd, err := unix.PidfdOpen(os.Getpid(), unix.O_EXCL)
		if err != nil {
			testenv.Lacks(t, "Linux 6.9, for the pidfd of a thread")
		}
		unix.Close(pidfd)
		python := j.path("ours", "python")
		must(t, os.Symlink("/usr/bin/python3", python))
		p := j.spawn(j.command(python, "-c", script, app))
		p.awaitOutput("ready")
		agent := j.startAgent()
		p.send("\n")
		s := p.asService()
		s.order("l")
		j.wantEqual("the leak", agent.heldBy(s.pid)["keep_result"], serviceRound)
	})
}

func TestProgramsRunOnWhenTheAgentIsStopped(t *testing.T) {
	onAgent(t, func(_ *testing.T, j *job, app string) {
		agent := j.startAgent()
		known := j.startService(app)
		freeze(agent.process)
		known.order("l")
		newcomer := j.startService(app)
		agent.signal(syscall.SIGCONT)
		j.await("the newcomer to be found", func() bool { return agent.heldBy(newcomer.pid)[olderFrame] == newcomer.figure })
		agent.signal(syscall.SIGKILL)
		agent.exit()
		known.order("l")
		j.startService(app).order("l")
	})
}

// makeGroup returns the folder of a new control group.
func makeGroup(t *testing.T, path ...string) string {
	t.Helper()
	mounts, err := procfs.GetMounts()
	must(t, err)
	i := slices.IndexFunc(mounts, func(m *procfs.MountInfo) bool { return m.FSType == "cgroup2" })
	if i < 0 {
		testenv.Lacks(t, "a cgroup2 file system")
	}
	dir := mounts[i].MountPoint
	for _, name := range path {
		dir = filepath.Join(dir, name)
		if err := os.Mkdir(dir, 0o755); err != nil {
			testenv.Lacks(t, "the right to make a control group: %v", err)
		}
		made := dir
		t.Cleanup(func() { _ = os.Remove(made) })
	}
	return dir
}

func TestAgentInAControlGroup(t *testing.T) {
	const uid = "0f3c5a1e-7b2d-4c8f-9e6a-1d2b3c4d5e6f"
	onAgent(t, func(t *testing.T, j *job, app string) {
		group := makeGroup(t, "vramprof-"+filepath.Base(j.dir), "pod"+uid, strings.Repeat("c3", 32))
		agent := j.startAgent("--cgroup", filepath.Dir(filepath.Dir(group)))
		inside := agent.startFollowed("sh", "-c", `echo $$ >"$1/cgroup.procs" && exec "$0"`, app, group)
		j.startService(app)
		j.wantEqual("the pod's memory", inUse(agent.profile("heap").where("state=used", "pod="+uid, "container=c3c3c3c3c3c3")), serviceStart)
		j.wantEqual("all memory", agent.metric("vramprof_memory_bytes", `state="used"`), serviceStart)
		inside.exit()

		for flags, says := range map[string]string{"--cgroup /no/such": "no control group", "--match (": "--match"} {
			_, stderr := j.invoke(1, strings.Fields("agent --listen 0 "+flags)...)
			wantMatches(t, "the error of "+flags, stderr, says)
		}
	})
}

func TestAgentUnderChurn(t *testing.T) {
	const servers, shortOnes = 64, 1000
	onAgent(t, func(t *testing.T, j *job, app string) {
		j.setenv("CUDASIM_CAPACITY", "80G")
		j.setenv("CUDASIM_REPORT", os.DevNull)
		agent := j.startAgent()
		var all []*service
		for range servers {
			all = append(all, agent.startFollowed(app))
		}
		short := j.copy(program("instant"), "ours/instant")
		churn := func(count int) *process {
			return j.spawn(j.command("sh", "-ec", `seq "$1" | xargs -P4 -I{} "$0"`, short, fmt.Sprint(count)))
		}
		level := func() (descriptors int, resident int64) {
			open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", agent.pid))
			must(t, err)
			return len(open), agent.metric("process_resident_memory_bytes")
		}
		// The first burst grows the runtime's own tables.
		churn(shortOnes / 10).exit()
		j.await("the first short ones to be forgotten", func() bool { return agent.metric("vramprof_processes") == servers })
		descriptors, resident := level()

		storm := churn(shortOnes)
		var figures int64
		for _, s := range all {
			s.order("l")
			figures += s.figure
		}
		j.wantEqual("the short ones' exit status", storm.exit(), 0)
		j.await("the short ones to be forgotten", func() bool { return agent.metric("vramprof_processes") == servers })
		j.wantEqual("the heap", held(agent.profile("heap").where("state=used")),
			map[string]int64{"serve": servers * serviceStart, "keep_result": servers * serviceRound})
		j.await("the totals to be NVML's", func() bool { return agent.metric("vramprof_memory_bytes") == figures })
		j.wantEqual("the gaps", agent.metric("vramprof_incomplete")+agent.metric("vramprof_lost_events_total"), int64(0))
		d, r := level()
		defer func() {
			t.Logf("descriptors: %d before, %d after; resident MiB: %d before, %d after", descriptors, d, resident/mib, r/mib)
		}()
		j.await("the descriptors and the memory to return", func() bool {
			// Asking takes memory too.
			time.Sleep(time.Second)
			d, r = level()
			return d <= descriptors+2 && r <= resident*5/4
		})
	})
}

func TestPrometheusScrapesTheAgent(t *testing.T) {
	onAgent(t, func(t *testing.T, j *job, app string) {
		agent := j.startAgent()
		agent.startFollowed(app).order("lo")
		lint := exec.Command(testenv.Tool(t, "promtool"), "check", "metrics")
		lint.Stdin = strings.NewReader(agent.get("/metrics"))
		if output, err := lint.CombinedOutput(); err != nil || len(output) > 0 {
			t.Errorf("promtool says %v: %s", err, output)
		}

		config := j.write("prometheus.yml", fmt.Sprintf(
			"scrape_configs: [{job_name: vramprof, scrape_interval: 1s, static_configs: [{targets: [%q]}]}]", strings.TrimPrefix(agent.url, "http://")))
		p := j.spawn(j.command(testenv.Tool(t, "prometheus"),
			"--config.file", config, "--storage.tsdb.path", j.path("series"), "--web.listen-address", "127.0.0.1:0"))
		prometheus := server{p, "http://" + p.awaitStderr(`Listening on.* address=(\S+)\n`)[1]}
		var answer struct {
			Data struct{ Result []struct{ Value [2]any } }
		}
		j.await("Prometheus to have a sample", func() bool {
			_, body := prometheus.ask("/api/v1/query?query=" + url.QueryEscape(`sum(vramprof_memory_bytes{state="used",process="service"})`))
			return json.Unmarshal([]byte(body), &answer) == nil && len(answer.Data.Result) == 1
		})
		j.wantEqual("its answer", answer.Data.Result[0].Value[1], fmt.Sprint(serviceStart+serviceRound))
	})
}

// The list is the DaemonSet's own, and the process is another user's, with a deleted program.
func TestAgentWithLeastPrivileges(t *testing.T) {
	onAgent(t, func(t *testing.T, j *job, app string) {
		if os.Geteuid() != 0 {
			testenv.Lacks(t, "root, to drop capabilities")
		}
		_, list, _ := strings.Cut(contents(filepath.Join(repository, "deploy/kubernetes/daemonset.yaml")), " add:\n")
		set := "-all"
		for _, name := range regexp.MustCompile(`(?m)^ +- ([A-Z_]+) #`).FindAllStringSubmatch(list, -1) {
			set += ",+" + strings.ToLower(name[1])
		}
		j.dropPrivileges()
		s := j.startService(app)
		must(t, os.Remove(app))
		j.user, j.wrapper = nil, []string{testenv.Tool(t, "setpriv"), "--bounding-set=" + set, "--no-new-privs", "--"}
		agent, atStart := j.startAgent(), s.figure
		s.order("l")
		j.wantEqual("the heap", agent.heldBy(s.pid), map[string]int64{olderFrame: atStart, "keep_result": serviceRound})
		j.wantEqual("the gaps", agent.metric("vramprof_incomplete"), int64(0))

		j.wrapper[1] += ",-sys_ptrace"
		j.startAgent().awaitStderr("warning: without CAP_SYS_PTRACE")
	})
}

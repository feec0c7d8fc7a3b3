package e2e

import (
	"fmt"
	"net"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// startBeforeNamespace starts a command that, after a line of input, allocates
// in a PID namespace with a /proc of its own. The shim then needs vramprof's socket.
func startBeforeNamespace(j *job) *process {
	j.t.Helper()
	needSimulator(j.t)
	unshare := []string{testenv.Tool(j.t, "unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"}
	if output, err := j.command(append(unshare, "true")...).CombinedOutput(); err != nil {
		testenv.Lacks(j.t, "user namespaces: %s", output)
	}
	script := `echo ready; read line; ` + strings.Join(unshare, " ") + ` "$0" leaf; echo finished; read line || true`
	p := j.start("sh", "-ec", script, program("tree"))
	p.awaitOutput("ready")
	return p
}

func TestIdleConnectionsLeaveDescriptorsForTracing(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.limited("-n 256")
		j.flags = []string{"--listen", "0"}
		p := startBeforeNamespace(j)
		for address, i := strings.TrimPrefix(p.asServer().url, "http://"), 0; i < 300; i++ {
			connection, err := net.Dial("tcp", address)
			must(t, err)
			defer connection.Close()
		}
		p.send("\n")
		p.wait().wantStatus(0).wantExact(anyPID).heap.only(t, "keep")
	})
}

func TestShimsSocketOutlastsAShortageOfDescriptors(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.varies, j.user = true, nil // only a process of the same user may change the limit
		p := startBeforeNamespace(j)
		var limit unix.Rlimit
		must(t, unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, nil, &limit))
		must(t, unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}, nil))
		// The kernel lists a connection that has not been accepted under the socket's name.
		environment := contents(fmt.Sprintf("/proc/%d/environ", childrenOf(p.pid, "sh")[0]))
		token := regexp.MustCompile(`VRAMPROF_SHIM=(\w+)`).FindStringSubmatch(environment)[1]
		p.send("\n")
		j.await("a process to knock", func() bool { return strings.Count(contents("/proc/net/unix"), token) > 1 })
		must(t, unix.Prlimit(p.pid, unix.RLIMIT_NOFILE, &limit, nil))
		p.awaitOutput("finished")
		p.wait().wantStatus(0).wantCounts(anyPID)
	})
}

// Each case takes half a minute, so they all wait side by side.
func TestNoThreadWaitsForGoodForAStoppedVramprof(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		waiting := map[string]*process{"ring": floodWhileStopped(j)}
		for _, question := range shimQuestions {
			waiting[question] = startAsking(newJob(t, shimSource), "awaits_askers", question)
		}
		waiting["socket"] = startBeforeNamespace(newJob(t, shimSource))
		freeze(waiting["socket"])
		waiting["socket"].send("\n")

		for _, p := range waiting {
			p.closeStdin()
		}
		served := newJob(t, shimSource)
		served.varies, served.flags = true, []string{"--listen", "0"}
		live := served.start("sh", "-c", `echo ready; read line; env true; echo finished; read line`).asServer()
		live.awaitOutput("ready")
		freeze(live.process)
		live.send("\n")
		live.awaitOutput("finished")
		live.signal(syscall.SIGCONT)
		j.await("/healthz to fail", func() bool { status, _ := live.ask("/healthz"); return status == http.StatusServiceUnavailable })
		live.wait().wantNoStderr("no process loaded a CUDA library")

		for name, p := range waiting {
			j.await("the program that waits for: "+name, func() bool { return matches(p.stdout(), "finished") })
			p.signal(syscall.SIGCONT)
			p.job.varies = true
			p.wait().wantStatus(0).wantIncomplete("waited 30 s or more for vramprof, which was stopped or stuck")
		}
	})
}

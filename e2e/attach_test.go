package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

const olderFrame = "[allocated before the attach]"

// code returns all that a process can execute from files.
func code(t *testing.T, pid int) string {
	t.Helper()
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	must(t, err)
	defer memory.Close()
	var all strings.Builder
	for _, m := range regexp.MustCompile(`(?m)^(\w+)-(\w+) r-xp .* /`).FindAllStringSubmatch(contents(fmt.Sprintf("/proc/%d/maps", pid)), -1) {
		start, _ := strconv.ParseInt(m[1], 16, 64)
		end, _ := strconv.ParseInt(m[2], 16, 64)
		text := make([]byte, end-start)
		_, err := memory.ReadAt(text, start)
		must(t, err)
		all.Write(text)
	}
	return all.String()
}

func TestAttach(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		s := j.startService(program("service"), "1")
		before, atStart := code(t, s.pid), s.figure
		tracer := j.attach(s.pid, "--listen", "0").asServer()
		j.wantEqual("the heap at the attach", held(tracer.profile("heap").samples()), map[string]int64{olderFrame: atStart})
		if code(t, s.pid) == before {
			t.Error("the probes do not show in the code, so their removal would not")
		}

		s.order("lfll")
		want := map[string]int64{olderFrame: atStart - 64*mib, "keep_result": 3 * serviceRound}
		j.await("NVML to show the free", func() bool { return inUse(tracer.profile("heap").samples()) == s.figure })
		r := tracer.detach()
		j.wantEqual("the heap", held(r.heap.where("device=1")), want)
		j.wantEqual("what is older", inUse(r.heap.where("state=preexisting")), want[olderFrame])
		j.wantEqual("the leak", r.wantFindings("leak")["leak"].leaf(), "keep_result")
		r.wantNoStderr(`(note|warning|incomplete): .*`)
		for flag, says := range map[string]string{"--max-peak=100M": "before the attach", "--no-unfreed": "before the exit"} {
			stdout, _ := j.invoke(2, "check", flag, j.out)
			wantMatches(t, "the output of check "+flag, stdout, "^CANNOT TELL: .*"+says)
		}
		j.invoke(1, "check", "--max-peak=50M", j.out)

		// Without uprobe_multi, the probes outlast vramprof by some seconds.
		j.await("the code to be as it was", func() bool { return code(t, s.pid) == before })
		s.order("l")
		j.wantEqual("its exit status", s.exit(), 0)
	})
}

// The service works all through the attach. What it allocates meanwhile is either older or has a stack, and never both.
func TestAttachToABusyProcess(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		s := j.startService(program("service"))
		j.varies = true
		tracer := j.spawn(j.command(vramprof(), "attach", "-o", j.out, strconv.Itoa(s.pid)))
		j.await("the attach", func() bool {
			s.order("l")
			return matches(tracer.stderr(), "attached to")
		})
		s.order("l")
		r := tracer.detach()
		r.wantComplete()
		j.wantEqual("the total", inUse(r.heap.samples()), s.figure)
		wantCalls(t, r.heap.only(t, "keep_result"), "keep_result", "obey", "serve")
	})
}

func TestResetEndsOlderMemory(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		s := j.startService(program("service"))
		tracer := j.attach(s.pid, "--listen", "0").asServer()
		s.order("lr")
		j.await("the heap to be empty", func() bool { return inUse(tracer.profile("heap").samples()) == 0 })
		s.order("l")
		j.await("the new context", func() bool { return inUse(tracer.profile("heap").samples()) == s.figure })
		j.wantEqual("what is older", inUse(tracer.detach().heap.where("state=preexisting")), int64(0))
	})
}

func TestOlderMemoryThatIsReplacedIsNoLeak(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		s := j.startService(program("service"))
		tracer := j.attach(s.pid)
		s.order("qqqq")
		r := tracer.detach()
		r.wantFindings()
		r.wantStderr(`too early to tell(?s:.*)taking\s+the\s+place`)
		if bundle == "" {
			j.wantEqual("the total", inUse(r.heap.samples()), s.figure)
		}
		j.wantEqual("the queue", inUse(r.heap.at("turn_queue")), 4*serviceRound)
	})
}

func TestAttachFollowsDescendants(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		// One grandchild is older than the attach, and one child is younger.
		s := j.startService("sh", "-c", `("$0"; true); echo l | "$0" >/dev/null`, program("service"))
		tracer := j.attach(s.pid)
		s.order("l")
		s.exit()
		r := tracer.wait().wantStatus(0)
		r.wantComplete()
		older := r.heap.where(fmt.Sprint("pid=", s.ownPID))
		j.wantEqual("the older process", held(older), map[string]int64{"keep_result": serviceRound, olderFrame: s.figure - serviceRound})
		j.wantEqual("the younger process", inUse(r.heap.where("state=used"))-serviceRound, serviceStart+serviceRound)
	})
}

func TestAttachBeforeCUDAIsLoaded(t *testing.T) {
	const script = `import ctypes
input('ready')
ctypes.CDLL('libcudart.so.12').cudaMalloc(ctypes.byref(ctypes.c_void_p()), 999)`
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		j.setenv("RANK", "3")
		p := j.spawn(j.command("/usr/bin/python3", "-c", script))
		p.awaitOutput("ready")
		tracer := j.attach(p.pid)
		p.send("\n")
		p.exit()
		r := tracer.wait().wantStatus(0)
		j.wantEqual("the rank's memory", inUse(r.heap.where("rank=3", "device=0", "state=used")), int64(999))
		j.wantEqual("what is older", inUse(r.heap.where("state=preexisting")), int64(0))
	})
}

func TestAttachInsideAContainer(t *testing.T) {
	const script = `mkdir upper work root
		mount -t tmpfs none upper && mkdir upper/u upper/w
		mount -t overlay none -o "lowerdir=$0,upperdir=upper/u,workdir=upper/w" root
		LD_LIBRARY_PATH=$PWD/root/lib exec root/bin/service`
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		if os.Geteuid() != 0 {
			testenv.Lacks(t, "root, to mount an overlay")
		}
		for _, file := range []string{"bin/service", "lib/libcuda.so.1", "lib/libcudart.so.12"} {
			j.copy(stage+"/"+file, "image/"+file)
		}
		s := j.startService(testenv.Tool(t, "unshare"), "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec", script, j.path("image"))
		j.wantEqual("its own PID", s.ownPID, 1)
		inner := strings.TrimSpace(contents(fmt.Sprintf("/proc/%d/task/%[1]d/children", s.pid)))
		for _, file := range []string{"bin/service", "lib/libcuda.so.1"} {
			must(t, os.Remove("/proc/"+inner+"/root"+j.path("root", file)))
		}
		pid, err := strconv.Atoi(inner)
		must(t, err)
		tracer := j.attach(pid)
		s.order("l")
		r := tracer.detach()
		r.wantComplete()
		j.wantEqual("the heap", held(r.heap.where("pid="+inner, "state=used")), map[string]int64{"keep_result": serviceRound})
		wantCalls(t, r.heap.only(t, "keep_result"), "keep_result", "obey", "serve")
	})
}

func TestAttachEndsAfterItsDuration(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		s := j.startService(program("service"))
		j.attach(s.pid, "--duration", "0.2s").wait().wantStatus(0).wantStderr("no CUDA call was seen since the attach")
		s.order("l")
	})
}

func TestAttachRefusals(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		s := j.startService(program("service"))
		gone := j.spawn(j.command("true"))
		gone.exit()
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", s.pid))
		must(t, err)
		thread := threads[0].Name()
		if thread == strconv.Itoa(s.pid) {
			thread = threads[1].Name()
		}
		cases := map[string]string{
			"":                                 "needs one PID",
			"python":                           "not a PID",
			strconv.Itoa(gone.pid):             "no such process",
			thread:                             fmt.Sprint("its process is ", s.pid),
			fmt.Sprint(s.pid):                  "attach needs root",
			fmt.Sprint("--duration x ", s.pid): "--duration",
		}
		if j.user != nil {
			cases[strconv.Itoa(os.Getpid())] = "you do not have permission to trace it"
		}
		for args, says := range cases {
			_, stderr := j.invoke(1, append([]string{"attach"}, strings.Fields(args)...)...)
			wantMatches(t, "the error of attach "+args, stderr, says)
		}
	})
}

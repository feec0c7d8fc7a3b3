package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// workerCount is how many testdata/programs/workers.c forks.
const workerCount = 18

func TestWorkersThatGetToCUDA(t *testing.T) {
	cases := []string{
		"workers hurry after", "workers hurry before", "workers dawdle after", "workers dawdle before",
		"workers busy after", "workers-static hurry after", "workers-static hurry before",
	}
	eachCase(t, cases, func(t *testing.T, j *job, name string) {
		needSimulator(t)
		words := strings.Fields(name)
		r := j.run(program(words[0]), words[1], words[2]).wantExact()
		j.wantEqual("the processes that allocated", len(r.ledger()), workerCount+1)
	})
}

func TestLargeWorkersThatExecAsTheyAreLetGo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) { j.run(program("workers"), "large").wantExact() })
}

// The driver that vramprof finds is one that it knows, and the program's is not.
func TestWorkerOfAParentWithAnUnknownDriver(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		must(t, os.Symlink(library("libopaque.so"), j.path("libcuda.so.1")))
		r := j.run("env", "LD_LIBRARY_PATH="+j.dir+":"+library(""),
			program("loader"), "loads_in_child", "libcuda.so.1", program("libplugin-shared.so"))
		r.wantExact().heap.only(t, "shared_worker")
	})
}

func TestWorkersTakeSignalsAsUsual(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) { j.run(program("workers"), "signals").wantExact() })
}

// startIdleWorkers also returns the workers' folders in /proc.
func startIdleWorkers(j *job, when string) (p *process, workers []string) {
	j.t.Helper()
	needSimulator(j.t)
	p = j.start(program("workers"), "idle", when)
	p.awaitOutput("idle")
	for _, match := range regexp.MustCompile(`worker (\d+)`).FindAllStringSubmatch(p.stdout(), -1) {
		workers = append(workers, "/proc/"+match[1])
	}
	j.wantEqual("the workers", len(workers), workerCount)
	return p, workers
}

// descriptorsOf returns what each of a process's descriptors leads to.
func descriptorsOf(pid int) (targets []string) {
	all, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, path := range all {
		target, _ := os.Readlink(path)
		targets = append(targets, target)
	}
	return targets
}

func wantFewLinks(vramprof *process, perWorker int) {
	vramprof.job.t.Helper()
	const ofParent = 12 // with those that follow the whole tree
	open := slices.DeleteFunc(descriptorsOf(vramprof.pid), func(target string) bool { return !matches(target, `bpf[-_]link`) })
	if most := ofParent + workerCount*perWorker; len(open) > most && !matches(vramprof.stderr(), "this kernel places probes") {
		vramprof.job.t.Errorf("vramprof has %d links, want at most %d", len(open), most)
	}
}

func TestIdleWorkersAreLeftAlone(t *testing.T) {
	// A worker needs probes on fork and exec. One that may still start CUDA also needs them on the loader and cuInit.
	links := map[string]int{"after": 1, "before": 4}
	eachCase(t, keys(links), func(_ *testing.T, j *job, when string) {
		p, workers := startIdleWorkers(j, when)
		j.await("the workers to be free for a debugger", func() bool {
			return !slices.ContainsFunc(workers, func(folder string) bool { return !matches(contents(folder+"/status"), `TracerPid:\s0\n`) })
		})
		wantFewLinks(p, links[when])
		j.wantEqual("the processes that allocated", len(p.wait().wantStatus(0).wantExact().ledger()), workerCount+1)
	})
}

func TestWorkersOutliveKilledVramprof(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.varies = true
		p, _ := startIdleWorkers(j, "after")
		p.signal(syscall.SIGKILL)
		p.exit()
		j.await("the program to finish", func() bool { return matches(p.stdout(), "finished") })
	})
}

func TestProgramsKilledAsTheyStartAreNoGap(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) { j.run(program("workers"), "kills_new_programs").wantExact() })
}

func TestAttachLeavesIdleWorkersAlone(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		p := j.spawn(j.command(program("workers"), "idle", "after"))
		p.awaitOutput("idle")
		tracer := j.attach(p.pid)
		wantFewLinks(tracer, 4)
		j.wantEqual("its exit status", p.exit(), 0)
		r := tracer.wait().wantStatus(0)
		r.wantComplete()
		j.wantEqual("what was allocated since", inUse(r.heap.at("keep")), (workerCount+4)*mib)
	})
}

func TestAttachFollowsForkedRanks(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		p := j.spawn(j.command(program("workers"), "ranks"))
		p.awaitOutput("idle")
		tracer := j.attach(p.pid)
		j.wantEqual("its exit status", p.exit(), 0)
		r := tracer.wait().wantStatus(0)
		r.wantComplete()
		j.wantEqual("what was allocated since", inUse(r.heap.at("keep")), 3*mib)
	})
}

func TestAttachToAProcessThatRunsCommands(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		p := j.spawn(j.command(program("workers"), "runs_commands"))
		p.awaitOutput("running")
		j.attach(p.pid, "--duration", "0.3s").wait().wantStatus(0).wantComplete()
		j.wantEqual("its exit status", p.exit(), 0)
	})
}

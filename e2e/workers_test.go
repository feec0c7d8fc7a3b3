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
		"workers-static hurry after", "workers-static hurry before",
	}
	eachCase(t, cases, func(t *testing.T, j *job, name string) {
		needSimulator(t)
		words := strings.Fields(name)
		r := j.run(program(words[0]), words[1], words[2]).wantExact()
		j.wantEqual("the processes that allocated", len(r.ledger()), workerCount+1)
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

func TestIdleWorkersAreLeftAlone(t *testing.T) {
	// A worker needs probes on fork and exec. One that may still start CUDA also needs them on the loader and cuInit.
	links := map[string]int{"after": 1, "before": 4}
	eachCase(t, keys(links), func(t *testing.T, j *job, when string) {
		p, workers := startIdleWorkers(j, when)
		j.await("the workers to be free for a debugger", func() bool {
			return !slices.ContainsFunc(workers, func(folder string) bool { return !matches(contents(folder+"/status"), `TracerPid:\s0\n`) })
		})
		const linksOfParent = 12 // with those that follow the whole tree
		open := slices.DeleteFunc(descriptorsOf(p.pid), func(target string) bool { return !matches(target, `bpf[-_]link`) })
		if most := linksOfParent + workerCount*links[when]; len(open) > most && !matches(p.stderr(), "this kernel places probes") {
			t.Errorf("vramprof has %d links, want at most %d", len(open), most)
		}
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

//go:build frameworks

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"testing"
)

var torchVersions = []string{"torch216", "torch25"}

func TestTorchTraining(t *testing.T) {
	t.Parallel()
	for version, cases := range map[string][]string{
		"torch216": {
			"native-model", "native-forward", "native-backward", "native-empty_cache", "native-exit",
			"expandable-backward", "expandable-empty_cache", "async-exit", "uncached-exit",
		},
		"torch211": {"native-steps", "expandable-exit"},
		"torch25":  {"native-steps", "expandable-exit", "async-exit"},
	} {
		t.Run(version, func(t *testing.T) {
			eachCase(t, cases, func(t *testing.T, j *job, name string) {
				testTorchTraining(t, j, j.inEnvironment(version, "python"), name)
			})
		})
	}
}

func TestLlama(t *testing.T) {
	eachCase(t, []string{"exit", "failure"}, func(_ *testing.T, j *job, point string) {
		r, c := runWorkload[torchCounters](j, j.inEnvironment("torch216", "python"), "train_llama.py", point)
		r.wantPeak("pytorch", c.Peak)
		if point == "failure" {
			r.wantFullCard("pytorch", c.Allocated, "capacity")
			return
		}
		r.wantHealthy()
		r.wantTorchBlocks(c)
	})
}

func TestTorchFillsCard(t *testing.T) {
	eachCase(t, []string{"torch211", "torch25"}, func(_ *testing.T, j *job, version string) {
		r, c := runWorkload[torchCounters](j, j.inEnvironment(version, "python"), torchTrain, "failure")
		r.wantPeak("pytorch", c.Peak)
		r.wantFullCard("pytorch", c.Allocated, "capacity")
	})
}

// The neighbour leaves too little free memory in both cases, but is the cause in only one.
func TestTorchBesideANeighbour(t *testing.T) {
	causes := map[string]string{"1.0": "other_process", "0.25": "capacity"}
	eachCase(t, keys(causes), func(_ *testing.T, j *job, fraction string) {
		j.useCard()
		j.startNeighbour()
		r := j.run(append(j.inEnvironment("torch216", "python"), "-c", `import contextlib, torch
torch.cuda.set_per_process_memory_fraction(`+fraction+`)
with contextlib.suppress(torch.OutOfMemoryError): torch.empty(3 << 30, dtype=torch.uint8, device="cuda")`)...)
		j.wantEqual("the cause", r.failure().Evidence.Cause, causes[fraction])
	})
}

func TestTorchLoader(t *testing.T) {
	eachCase(t, torchVersions, func(t *testing.T, j *job, version string) {
		testTorchLoader(t, j, j.inEnvironment(version, "python"))
	})
}

// PyTorch's profiler listens at the function that vramprof hooks, and its
// history unwinds the same stacks.
func TestTorchKeepsItsOwnToolsAndPreload(t *testing.T) {
	eachCase(t, torchVersions[:1], func(t *testing.T, j *job, version string) {
		// With vramprof inside on-simulator, PyTorch finds a GPU only if LD_PRELOAD reaches it.
		j.wrapper = append(j.inEnvironment(version, "env"), j.wrapper...)
		r, c := runWorkload[torchCounters](j, []string{"python"}, torchTrain, "exit", "--profiler", "--history", "all")
		// PyTorch does not wait for the addr2line that it starts.
		r.stderr = regexp.MustCompile(`vramprof: note: .* outlived the command.*`).ReplaceAllString(r.stderr, "")
		r.wantHealthy()
		r.wantTorchBlocks(c)
		r.wantTorchLines(c)
		if c.Profiled != c.Allocated {
			t.Errorf("PyTorch's profiler saw %d bytes stay, want %d", c.Profiled, c.Allocated)
		}
	})
}

func TestTorchrun(t *testing.T) {
	eachCase(t, torchVersions[:1], func(t *testing.T, j *job, version string) {
		// The TCP store would listen on every interface.
		j.setenv("TORCH_DISABLE_SHARE_RDZV_TCP_STORE", "1")
		r := j.run(slices.Concat(j.inEnvironment(version, "torchrun"), []string{
			"--nproc-per-node", "2", "--local-addr", "127.0.0.1",
			"--rdzv-backend", "c10d", "--rdzv-conf", "store_type=file", "--rdzv-endpoint", j.path("rendezvous"),
			workload(t, torchTrain), "exit", "rank{rank}.json",
		})...)
		r.wantHealthy()
		labelled := 0
		for rank := range 2 {
			c := readCounters[torchCounters](j, fmt.Sprintf("rank%d.json", rank))
			r.wantTorchBlocks(c)
			r.wantTorchCategories(c)
			r.wantInReport(fmt.Sprintf(`%d +\S+ \(rank %d\) +%[2]d \(`, c.PID, rank))
			labelled += len(r.heap.where(fmt.Sprint("pid=", c.PID), fmt.Sprint("rank=", rank), fmt.Sprint("device=", rank)))
		}
		if all := len(r.heap.samples()); labelled != all {
			t.Errorf("%d of %d samples have their process's rank and device", labelled, all)
		}
	})
}

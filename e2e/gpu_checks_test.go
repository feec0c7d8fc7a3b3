package e2e

import (
	"slices"
	"strings"
	"testing"
)

const gpuChecksTest = "TestOnGPU"

// gpuChecks are what the GPU bundle does before the end-to-end cases. The most
// valuable come first, in case time runs out. What a check logs goes into the
// results, so it should log only a few lines.
var gpuChecks = []struct {
	name string
	run  func(t *testing.T)
}{
	{"driver", observeWith("driver_costs")},
	{"habits", observeWith("driver_habits")},
	{"context-calls", observeWith("context_calls")},
	{"llama", withEachSource(checkLlama)},
	{"full-card", withEachSource(checkFullCard)},
	{"jax", withEachSource(checkJAX)},
	{"cupy", withEachSource(checkCuPy)},
	{"cuda-graph", withEachSource(checkTorch("gpu/torch_graph.py"))},
	{"step-time", timeSteps},
	{"torch-compile", withEachSource(checkTorch("gpu/torch_compile.py"))},
}

func TestOnGPU(t *testing.T) {
	if bundle == "" {
		t.Skip("needs a GPU: see make test-gpu")
	}
	for _, check := range gpuChecks {
		t.Run(check.name, check.run)
	}
}

func withEachSource(check func(j *job)) func(*testing.T) {
	return func(t *testing.T) {
		for _, s := range sources {
			t.Run(s.name, func(t *testing.T) { check(newGPUJob(t, s)) })
		}
	}
}

// observeWith logs what a program of testdata/gpu finds out about the driver.
func observeWith(probe string) func(*testing.T) {
	return func(t *testing.T) {
		j := newGPUJob(t, shimSource)
		j.useBundlesRuntime()
		p := j.spawn(j.command(program("gpu/" + probe)))
		status := p.exit()
		t.Log(p.stdout())
		if status != 0 {
			t.Errorf("%s ended with %v: %s", probe, p.cmd.ProcessState, lastLines(p.stderr(), 2))
		}
	}
}

// figure is one number, according to vramprof and to an independent source.
type figure struct {
	name      string
	got, want int64
}

// wantFigures checks that the figures are equal to the byte.
func (j *job) wantFigures(oracle string, figures ...figure) {
	j.t.Helper()
	var equal []string
	for _, f := range figures {
		if f.got == f.want {
			equal = append(equal, f.name+" "+inMiB(f.got))
		} else {
			j.t.Errorf("%s: vramprof has %d bytes, and %s has %d", f.name, f.got, oracle, f.want)
		}
	}
	if len(equal) > 0 {
		j.t.Logf("equal to %s: %s", oracle, strings.Join(equal, ", "))
	}
}

func (r *result) poolFigures(allocator string, used, reserved int64) []figure {
	if used == 0 {
		r.t.Error("the framework says that it uses no memory")
	}
	return []figure{
		{"used", inUse(r.heap.where("allocator="+allocator, "state=used")), used},
		{"reserved", inUse(r.heap.where("allocator=" + allocator)), reserved},
	}
}

// torchMemory is the part of PyTorch's counters that the checks use.
type torchMemory struct {
	Version   string
	Allocated int64 `json:"memory_allocated"`
	Reserved  int64 `json:"memory_reserved"`
	Peak      int64 `json:"max_memory_allocated"`
	// Only torch_full.py has these.
	Request, Free int64
}

func checkLlama(j *job) {
	r, c := holdAndCompare[torchMemory](j, "frameworks/train_llama.py")
	peak := figure{name: "peak", want: c.Peak}
	for _, device := range r.document().Devices {
		peak.got += device.AllocatorPeaks["pytorch"]
	}
	j.wantFigures("PyTorch "+c.Version, append(r.poolFigures("pytorch", c.Allocated, c.Reserved), peak)...)
	r.wantFindings()
}

// checkTorch leaves out the peak, because the compiler resets PyTorch's count of it.
func checkTorch(script string) func(*job) {
	return func(j *job) {
		r, c := holdAndCompare[torchMemory](j, script)
		j.wantFigures("PyTorch "+c.Version, r.poolFigures("pytorch", c.Allocated, c.Reserved)...)
		r.wantFindings()
	}
}

func checkJAX(j *job) {
	r, c := holdAndCompare[struct {
		jaxCounters
		Version string
	}](j, "frameworks/jax_train.py")
	j.wantFigures("JAX "+c.Version, r.poolFigures("bfc", c.InUse, c.Pool)...)
}

func checkCuPy(j *job) {
	r, c := holdAndCompare[struct {
		Version string
		Used    int64 `json:"used_bytes"`
		Total   int64 `json:"total_bytes"`
	}](j, "frameworks/cupy_arrays.py")
	j.wantFigures("CuPy "+c.Version, r.poolFigures("cupy", c.Used, c.Total)...)
}

func checkFullCard(j *job) {
	// NVML and CUDA may count a partly used page of the driver differently.
	const page = 2 * mib
	r, c := holdAndCompare[torchMemory](j, "gpu/torch_full.py")
	findings := r.document().Findings
	at := slices.IndexFunc(findings, func(f finding) bool { return f.Kind == "oom" })
	if at < 0 {
		j.t.Fatal("PyTorch ran out of memory, and vramprof has no such finding")
	}
	oom, atFailure := findings[at], r.profile("oom")
	j.wantFigures("PyTorch "+c.Version+" at the failure", figure{"request", oom.Bytes, c.Request},
		figure{"used", inUse(atFailure.where("allocator=pytorch", "state=used")), c.Allocated},
		figure{"reserved", inUse(atFailure.where("allocator=pytorch")), c.Reserved})
	if free := oom.Evidence.Split.Free; free == nil {
		j.t.Errorf("free: vramprof does not know, and cudaMemGetInfo has %d bytes", c.Free)
	} else {
		logOrFail(j.t, max(*free-c.Free, c.Free-*free) <= page, "free: vramprof has %d bytes, and cudaMemGetInfo has %d", *free, c.Free)
	}
	// A neighbour is a true cause on a card that is shared.
	logOrFail(j.t, oom.Evidence.Cause == "capacity" || oom.Evidence.Cause == "other_process",
		"cause %q: %s", oom.Evidence.Cause, oom.Message)
}

// timeSteps measures, and sets no target.
func timeSteps(t *testing.T) {
	type times struct {
		Median      float64 `json:"median_seconds"`
		Mean        float64 `json:"mean_seconds"`
		Steps       int
		Allocations int `json:"allocations_per_step"`
	}
	const script = "gpu/step_time.py"
	var alone times
	t.Run("alone", func(t *testing.T) {
		j := newGPUJob(t, shimSource)
		j.needToRunAlone(j.pythonCommand(script))
		alone = readCounters[times](j, countersFile)
		t.Logf("median %.2f ms, mean %.2f ms, over %d steps of %d allocations", alone.Median*1e3, alone.Mean*1e3, alone.Steps, alone.Allocations)
	})
	withEachSource(func(j *job) {
		if alone.Steps == 0 {
			j.t.Skip("there is no time without vramprof to compare with")
		}
		p := j.start(j.pythonCommand(script)...)
		if p.exit() != 0 {
			j.t.Fatalf("it fails only under vramprof (%v):\n%s", p.cmd.ProcessState, whyItFailed(p))
		}
		c := readCounters[times](j, countersFile)
		j.t.Logf("median %.2f ms (%+.1f%%), mean %.2f ms (%+.1f%%), over %d steps",
			c.Median*1e3, 100*(c.Median/alone.Median-1), c.Mean*1e3, 100*(c.Mean/alone.Mean-1), c.Steps)
		// A source that saw nothing would look fast.
		if blocks := total(p.wait().heap.where("allocator=pytorch")).AllocObjects; blocks < int64(c.Steps*c.Allocations) {
			j.t.Errorf("vramprof saw %d allocations, and the steps made at least %d", blocks, c.Steps*c.Allocations)
		}
	})(t)
}

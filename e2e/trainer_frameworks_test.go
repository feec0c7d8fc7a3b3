//go:build frameworks

package e2e

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const trainerLlama = "trainer_llama.py"

type trainerCounters struct {
	Failed                           bool
	Parameters, Gradients, Optimizer int64
	ForwardBytes                     map[string]int64 `json:"forward_bytes"`
	Classes                          map[string]string
}

// Each mode fails in the forward pass with one source, and in the backward pass with the other.
func TestLlamaUnderTrainer(t *testing.T) {
	modes := []string{"plain", "lora", "checkpointing", "bf16"}
	eachCase(t, modes, func(t *testing.T, j *job, mode string) {
		j.varies = true
		j.setenv("CUDASIM_DEVICES", "1")
		j.setenv("CUDASIM_CAPACITY", "24G")
		phase := "forward"
		if j.source.privileged == (slices.Index(modes, mode)%2 == 0) {
			phase = "backward"
		}
		r, c := runWorkload[trainerCounters](j, j.inEnvironment("torch216", "python"), trainerLlama, "exit", "--mode", mode, "--fail-in", phase)
		r.wantNoStderr(`vramprof: (warning|incomplete): .*`)
		if !c.Failed {
			t.Fatal("the workload has not run out of memory")
		}

		atEnd := j.exported("end.pb.gz", "--by", "holder", "--at", "end", j.out)
		wantShare(t, "used bytes have a holder at the end", 97, atEnd.where("state=used"), inUseBytes, sample.hasHolder)
		atFailure := readProfile(t, j.path(j.out, "holders.pb.gz"))
		wantShare(t, "used bytes have a holder at a failure in "+phase, 90, atFailure.where("state=used"), inUseBytes, sample.hasHolder)

		inEngine := slices.ContainsFunc(atFailure.samples(), func(s sample) bool {
			return s.holderPath() == "[held by native code]{running backward pass}"
		})
		j.wantEqual("whether the engine holds gradients", inEngine, phase == "backward")

		r.wantHeld(c.Parameters, "category=parameters")
		r.wantHeld(c.Gradients, "category=gradients")
		r.wantHeld(c.Optimizer, "category=optimizer")
		r.wantModulesOfHooks(c)

		backward := slices.DeleteFunc(r.heap.where("state=used"), func(s sample) bool { return !slices.ContainsFunc(s.functions(), isEngine) })
		wantShare(t, "backward bytes have a line of the user's", 98, backward, allocatedBytes, hasFile(trainerLlama))
		wantShare(t, "backward bytes have a line of the model", 98, backward, allocatedBytes, hasFile("modeling_llama.py"))
	})
}

func isEngine(function string) bool { return strings.HasPrefix(function, "torch::autograd::Engine::") }

func inUseBytes(s sample) int64     { return s.counts().InUseBytes }
func allocatedBytes(s sample) int64 { return s.counts().AllocBytes }

// hasHolder is false for a path that is one frame in brackets.
func (s sample) hasHolder() bool {
	parts := s.functions()
	return len(parts) > 1 || !strings.HasPrefix(parts[0], "[")
}

func hasFile(name string) func(sample) bool {
	return func(s sample) bool {
		return slices.ContainsFunc(s.pythonFrames(), func(f pythonFrame) bool { return filepath.Base(f.File) == name })
	}
}

func wantShare(t *testing.T, what string, percent float64, samples []sample, bytes func(sample) int64, has func(sample) bool) {
	t.Helper()
	var all, good int64
	for _, s := range samples {
		if all += bytes(s); has(s) {
			good += bytes(s)
		}
	}
	got := 100 * float64(good) / float64(all)
	t.Logf("%.2f%% of %d %s", got, all, what)
	if all == 0 || got < percent {
		t.Errorf("want at least %v%%", percent)
	}
}

// wantModulesOfHooks compares what was allocated inside each module's call with what forward hooks have measured.
func (r *result) wantModulesOfHooks(c trainerCounters) {
	r.t.Helper()
	got := map[string]int64{}
	for _, s := range r.heap.where("allocator=pytorch", "state=used") {
		module, class := s.label("module"), s.label("module_class")
		if (module != "" || class != "") && class != c.Classes[module] {
			r.t.Errorf("the module %q has the class %q, want %q", module, class, c.Classes[module])
		}
		// A checkpoint calls modules during the backward pass, so the innermost of the two decides.
		functions := s.functions()
		if i := slices.IndexFunc(functions, func(f string) bool { return isEngine(f) || plainName(f) == "_call_impl" }); i >= 0 && !isEngine(functions[i]) {
			got[module] += allocatedBytes(s)
		}
	}
	maps.DeleteFunc(got, func(_ string, bytes int64) bool { return bytes == 0 })
	r.t.Logf("%d modules have allocated", len(c.ForwardBytes))
	r.job.wantEqual("the bytes by module", got, c.ForwardBytes)
}

// The stack of a loader says nothing about what it loads.
func TestCategoriesFromEvidence(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.varies = true
		r, c := runWorkload[struct {
			Parameters int64
			KVCache    int64            `json:"kv_cache"`
			ByModule   map[string]int64 `json:"by_module"`
		}](j, j.inEnvironment("torch216", "python"), "load_llama.py", "exit")
		r.wantComplete()
		r.wantHeld(c.Parameters, "category=parameters")
		r.wantHeld(c.KVCache, "category=kv_cache")
		got := map[string]int64{}
		for _, s := range r.heap.where("category=parameters") {
			if inUseBytes(s) > 0 {
				got[s.label("module")] += inUseBytes(s)
			}
		}
		j.wantEqual("the parameters by module", got, c.ByModule)
	})
}

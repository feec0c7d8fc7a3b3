//go:build frameworks

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const torchLabels = "torch_labels.py"

// labelCounters is described in testdata/frameworks/README.md.
type labelCounters struct {
	Modules, Nodes map[string]int64
	Backward       int64
	Tensors        []string
}

func (s sample) module() string { return s.label("module") + " " + s.label("module_class") }

// isBackwardOp is false for a forward function that checkpointing runs again.
func (s sample) isBackwardOp() bool {
	functions := s.functions()
	engine := slices.IndexFunc(functions, func(f string) bool { return strings.HasPrefix(f, "torch::autograd::") })
	return engine >= 0 && !slices.ContainsFunc(functions[:engine], func(f string) bool { return plainName(f) == "_call_impl" })
}

// linesAround returns the lines of a script on each side of the frame that joins a backward pass, leaf first.
func (s sample) linesAround(file string) (forward, caller []int64) {
	for _, line := range s.lines() {
		if line.Function.Name == backwardPass {
			forward, caller = caller, nil
		} else if line.Function.Filename == file {
			caller = append(caller, line.Line)
		}
	}
	return forward, caller
}

func TestTorchLabels(t *testing.T) {
	eachCase(t, []string{"torch216", "torch211", "torch25"}, func(t *testing.T, j *job, version string) {
		// A walk of the heap would add the modules that hold parameters and gradients.
		j.flags = append(j.flags, "--no-holders")
		r, c := runWorkload[labelCounters](j, j.inEnvironment(version, "python"), torchLabels, "exit")
		r.wantHealthy()
		blocks := r.heap.where("allocator=pytorch", "state=used")

		modules := map[string]int64{}
		for _, s := range blocks {
			if s.label("module_class") != "" && !s.isBackwardOp() {
				modules[s.module()] += s.counts().AllocBytes
			}
		}
		if diff := cmp.Diff(c.Modules, modules); diff != "" {
			t.Errorf("the bytes by module differ (-hooks +profile):\n%s", diff)
		}
		wantNodes(t, blocks, c.Nodes)
		wantCheckpointedBackward(t, blocks, c.Backward)
		r.wantShapes(c.Tensors)
	})
}

// wantNodes compares the forward line and the module of each op with the trace of anomaly mode.
func wantNodes(t *testing.T, blocks []sample, traced map[string]int64) {
	t.Helper()
	line := func(text string) int64 { return lineOf(t, torchLabels, text) }
	want, got := map[string]int64{}, map[string]int64{}
	for key, bytes := range traced {
		op, place, _ := strings.Cut(key, " ")
		switch {
		case strings.HasSuffix(place, " ReLU"): // its forward op allocates nothing, so only the caller and the next line are known
			_, module, _ := strings.Cut(place, " ")
			place = fmt.Sprint(line("return self.down(x)"), " ", strings.TrimSuffix(module, ".activation ReLU"), " MLP")
		case op == "ScaleBackward": // it has frames of its own
			place = fmt.Sprint(line("return gradient * 2"), "  ")
		}
		want[place] += bytes
	}
	for _, s := range blocks {
		if forward, caller := s.linesAround(workload(t, torchLabels)); slices.Contains(caller, line("output.backward(batch)")) {
			got[fmt.Sprint(append(forward, 0)[0], " ", s.module())] += s.counts().AllocBytes
			if s.label("op") == "PyNode" && !slices.Contains(forward, line("Scale.apply")) {
				t.Errorf("a function's own backward lacks its forward call: %q", s.functions())
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" || len(want) == 0 {
		t.Errorf("the backward bytes by line and module differ (-anomaly mode +profile):\n%s", diff)
	}
}

func wantCheckpointedBackward(t *testing.T, blocks []sample, want int64) {
	t.Helper()
	var got, placed int64
	for _, s := range blocks {
		forward, caller := s.linesAround(workload(t, torchLabels))
		if !slices.Contains(s.functions(), backwardPass) || !slices.Contains(caller, lineOf(t, torchLabels, "loss.backward()")) {
			continue
		}
		if got += s.counts().AllocBytes; len(forward) > 0 && s.label("module_class") != "" {
			placed += s.counts().AllocBytes
		}
		if s.isBackwardOp() && s.label("category") == "activations" {
			t.Errorf("the forward frames made activations of %q", s.functions())
		}
	}
	// backward() first allocates the gradient of the loss, once in each of the two steps.
	if got != want-2*512 || placed < got*98/100 {
		t.Errorf("%d bytes are under the call of backward(), %d of them with a forward line and a module; PyTorch counts %d", got, placed, want)
	}
}

func (r *result) wantShapes(want []string) {
	r.t.Helper()
	var got []string
	for _, s := range r.heap.where("allocator=pytorch", "state=used") {
		description := s.label("dtype") + " " + s.label("shape")
		if slices.Contains(s.functions(), "make_tensors") && description != " " {
			got = append(got, slices.Repeat([]string{description}, int(s.counts().InUseObjects))...)
		}
		if slices.Contains(s.functions(), "make_storage") && description != " " {
			r.t.Errorf("a storage without a tensor is a %s", description)
		}
	}
	if r.job.source.name != "shim" {
		want = nil
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got))); diff != "" {
		r.t.Errorf("the types and shapes differ (-tensors +profile):\n%s", diff)
	}
}

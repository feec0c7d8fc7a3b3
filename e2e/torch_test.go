package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const (
	torchTrain   = "torch_train.py"
	backwardPass = "[backward pass]"
)

// torchCounters is described in testdata/frameworks/README.md.
type torchCounters struct {
	PID, Device                      int
	Allocated                        int64 `json:"memory_allocated"`
	Reserved                         int64 `json:"memory_reserved"`
	Peak                             int64 `json:"max_memory_allocated"`
	Blocks                           counts
	Parameters, Gradients, Optimizer int64
	Profiled                         int64
	PinnedBatches                    int64 `json:"pinned_batches"`
	PinnedReserved                   int64 `json:"pinned_reserved"`
	Lines                            []struct {
		pythonFrame
		Bytes int64
	}
}

// labels selects the counters' process and device.
func (c torchCounters) labels(more ...string) []string {
	return append(more, fmt.Sprint("pid=", c.PID), "device="+deviceOf(c.Device))
}

func (r *result) wantTorchBlocks(c torchCounters) {
	r.t.Helper()
	r.wantPool(c.Allocated, c.Reserved, c.labels("allocator=pytorch")...)
	if got := total(r.heap.where(c.labels("allocator=pytorch", "state=used")...)); got != c.Blocks {
		r.t.Errorf("the blocks are %+v, and PyTorch counts %+v", got, c.Blocks)
	}
}

func (r *result) wantTorchCategories(c torchCounters) {
	r.t.Helper()
	r.wantHeld(c.Parameters, c.labels("category=parameters")...)
	r.wantHeld(c.Gradients, c.labels("category=gradients")...)
	r.wantHeld(c.Optimizer, c.labels("category=optimizer")...)
}

// wantTorchLines compares the bytes of each innermost Python frame with PyTorch's snapshot.
func (r *result) wantTorchLines(c torchCounters) {
	r.t.Helper()
	want, got := map[pythonFrame]int64{}, map[pythonFrame]int64{}
	for _, line := range c.Lines {
		want[line.pythonFrame] += line.Bytes
	}
	for _, s := range r.heap.where("allocator=pytorch", "state=used") {
		if bytes := s.counts().InUseBytes; bytes > 0 {
			frame := append(s.pythonFrames(), pythonFrame{})[0]
			frame.Function = plainName(frame.Function)
			// PyTorch's history does not link the backward pass to the forward pass.
			if slices.Contains(s.functions(), backwardPass) {
				frame = pythonFrame{}
			}
			got[frame] += bytes
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("the bytes by line differ (-snapshot +profile):\n%s", diff)
	}
}

// wantBackwardOps checks the autograd thread of torch_train.py.
func (r *result) wantBackwardOps() {
	r.t.Helper()
	const engine = "torch::autograd::Engine::thread_main"
	ops := map[string]bool{}
	for _, s := range r.heap.where("state=used") {
		op, functions := s.label("op"), s.functions()
		named := slices.ContainsFunc(functions, func(f string) bool { return strings.HasSuffix(f, "::"+op+"::apply") })
		// Between two ops, the engine itself sums gradients.
		if slices.Contains(functions, engine) != (named || functions[0] == engine) || named != (op != "") {
			r.t.Errorf("the op is %q for the stack %q", op, functions)
		}
		ops[op] = true
	}
	for _, op := range []string{"AddmmBackward0", "NativeLayerNormBackward0", "NativeDropoutBackward0", "ReluBackward0"} {
		if !ops[op] {
			r.t.Errorf("no allocation has the op %s; there are %q", op, keys(ops))
		}
	}
}

// torchLeaves are the native functions that a user of PyTorch knows.
const torchLeaves = `\[cached by PyTorch\]|torch::autograd::(.*::apply|Engine::thread_main)|cu(blas|dnn)[A-Z]\w+`

// torchAllocator is one way to configure PyTorch's allocator.
type torchAllocator struct {
	variable, value string
	kind            string // of the memory that holds the tensors
	from            string // their allocator label
}

var torchAllocators = map[string]torchAllocator{
	"native":     {"PYTORCH_CUDA_ALLOC_CONF", "backend:native", "linear", "pytorch"},
	"expandable": {"PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True", "vmm", "pytorch"},
	"async":      {"PYTORCH_CUDA_ALLOC_CONF", "backend:cudaMallocAsync", "async", "cuda"},
	"uncached":   {"PYTORCH_NO_CUDA_MEMORY_CACHING", "1", "linear", "cuda"},
}

// testTorchTraining checks all that is known about a run of torch_train.py. A
// case's name is an allocator and a point, with a hyphen between them.
func testTorchTraining(t *testing.T, j *job, python []string, name string) {
	allocatorName, point, _ := strings.Cut(name, "-")
	allocator := torchAllocators[allocatorName]
	j.setenv(allocator.variable, allocator.value)
	var options []string
	if allocator.from == "pytorch" {
		options = []string{"--history", "python"}
	}
	r, c := runWorkload[torchCounters](j, python, torchTrain, point, options...)

	r.wantHealthy()
	r.wantLeaves(torchLeaves)
	r.wantTorchCategories(c)
	r.wantHeld(c.Parameters, "category=parameters", "kind="+allocator.kind, "allocator="+allocator.from)
	r.wantHeldUnder(c.Parameters, torchTrain, "TransformerEncoderLayer(")
	if allocator.from == "pytorch" {
		r.wantTorchBlocks(c)
		r.wantTorchLines(c)
		r.wantPeak("pytorch", c.Peak)
	} else if n := len(r.heap.where("allocator=pytorch")); n > 0 {
		t.Errorf("%d samples are from PyTorch's caching allocator, which is off", n)
	}
	if allocator.kind == "async" {
		r.wantHeld(c.Allocated, "kind=async", "state=used")
	}

	switch point {
	case "model":
		r.wantReportLeads(largestStack+", parameters", torchTrain, "TransformerEncoderLayer(")
	case "forward":
		r.wantReportLeads(largestStack+", activations", torchTrain, "loss = model(batch)")
	case "backward":
		r.wantBackwardOps()
	default:
		r.wantBackwardOps()
		r.wantReportLeads(", optimizer", torchTrain, "optimizer.step()")
	}
}

func testTorchLoader(t *testing.T, j *job, python []string) {
	j.varies = true // batches are pinned on a thread of their own
	r, c := runWorkload[torchCounters](j, python, "torch_loader.py", "epoch")
	r.wantHealthy()
	r.wantTorchBlocks(c)
	r.wantTorchCategories(c)
	r.wantLeaves(torchLeaves)
	for _, s := range slices.Concat(r.heap.samples(), r.pinned.samples()) {
		if s.label("pid") != fmt.Sprint(c.PID) {
			t.Fatalf("the worker %s has inherited %+v", s.label("pid"), s.counts())
		}
	}
	if got := total(r.pinned.at("pin_memory")).InUseBytes; got != c.PinnedBatches || got == 0 {
		t.Errorf("pin_memory holds %d bytes, and the pinned batches have %d", got, c.PinnedBatches)
	}
	// PyTorch 2.5 has no such counter.
	if got := total(r.pinned.samples()).InUseBytes; c.PinnedReserved != 0 && got != c.PinnedReserved {
		t.Errorf("%d bytes are pinned, and PyTorch counts %d", got, c.PinnedReserved)
	}
}

const torchProbe = "import torch; torch.zeros(1, device='cuda')"

func TestMachinesTorch(t *testing.T) {
	cases := []string{"native-forward", "native-steps", "native-exit", "expandable-empty_cache", "async-steps", "uncached-steps"}
	eachCase(t, cases, func(t *testing.T, j *job, name string) {
		testTorchTraining(t, j, j.machinesPython(torchProbe), name)
	})
}

func TestMachinesTorchLoader(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) { testTorchLoader(t, j, j.machinesPython(torchProbe)) })
}

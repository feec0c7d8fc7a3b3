//go:build frameworks

package e2e

import (
	"strings"
	"testing"
)

type tensorflowCounters struct{ Current, Peak, Parameters, Optimizer int64 }

// In 2.18 the compiler has inlined the function that other builds are hooked at.
func TestTensorFlow(t *testing.T) {
	t.Parallel()
	for version, cases := range map[string][]string{
		"tensorflow222": {"preallocated-model", "preallocated-failure", "growing-exit"},
		"tensorflow218": {"preallocated-failure", "growing-exit"},
	} {
		t.Run(version, func(t *testing.T) { testTensorFlow(t, version, cases) })
	}
}

func testTensorFlow(t *testing.T, version string, cases []string) {
	eachCase(t, cases, func(t *testing.T, j *job, name string) {
		const script = "tensorflow_train.py"
		arenas, point, _ := strings.Cut(name, "-")
		var options []string
		if arenas == "growing" {
			options = []string{"--growth"}
		}
		j.varies = true // which thread runs an op depends on timing
		r, c := runWorkload[tensorflowCounters](j, j.inEnvironment(version, "python"), script, point, options...)
		r.wantHeld(c.Current, "allocator=bfc", "state=used")
		r.wantPeak("bfc", c.Peak)
		if point == "failure" {
			r.wantFullCard("bfc", c.Current, "capacity")
			return
		}

		// TensorFlow compiles these ops' host code at run time, so no file has its unwind rules.
		r.wantHealthy("/Pow_", "/SquaredDifference")
		// Only blocks carry an op's name, so a pinned arena is known by its op's kernel.
		r.wantLeaves(`\[cached by BFC\]|cublasCreate_v2|tensorflow::.*Op(<.*>)?::Compute`)
		r.wantChunks(c.Parameters, "parameters")
		r.wantReportLeads(", parameters", script, "return tensorflow.keras.Sequential(")
		// All that is not in BFC's arenas is a cuBLAS handle's.
		r.wantHeld(total(r.heap.at("cublasCreate_v2")).InUseBytes, "allocator=cuda")
		if point == "model" {
			return
		}
		r.wantChunks(c.Optimizer, "optimizer")
		if all, blocks := r.pinned.samples(), r.pinned.where("allocator=bfc"); len(all) == 0 || len(blocks) > 0 {
			t.Errorf("%d of %d pinned samples are BFC's blocks, want only the host allocator's arenas", len(blocks), len(all))
		}
		r.wantGraphOps()
	})
}

// wantChunks checks a category against the bytes that were asked for. BFC hands
// out a chunk whole unless it is at least twice the request.
func (r *result) wantChunks(requested int64, category string) {
	r.t.Helper()
	if got := total(r.heap.where("category=" + category)).InUseBytes; got < requested || got >= 2*requested {
		r.t.Errorf("%s hold %d bytes, want the chunks for %d", category, got, requested)
	}
}

func (r *result) wantGraphOps() {
	r.t.Helper()
	const steps, batch, features, hidden, float = 16, 64, 256, 1024, 4
	for op, want := range map[string]struct {
		category, module string
		size             int64
	}{
		"lion/dense/MatMul":                      {"activations", "dense Dense", batch * hidden * float},
		"gradient_tape/lion/dense/MatMul/MatMul": {"gradients", "dense Dense", features * hidden * float},
		"adam/Sqrt_1":                            {"temporaries", " ", features * hidden * float},
	} {
		for _, s := range r.heap.where("op=" + op) {
			if s.module() != want.module {
				r.t.Errorf("%s has the module %q, want %q", op, s.module(), want.module)
			}
		}
		got := total(r.heap.where("op="+op, "category="+want.category))
		if got.AllocObjects != steps || got.AllocBytes < steps*want.size || got.AllocBytes >= 2*steps*want.size || got.InUseBytes != 0 {
			r.t.Errorf("%s has %+v as %s, want a chunk for %d bytes in each of %d steps", op, got, want.category, want.size, steps)
		}
	}
}

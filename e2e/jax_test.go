package e2e

import (
	"strings"
	"testing"
)

type jaxCounters struct {
	InUse       int64 `json:"bytes_in_use"`
	Peak        int64 `json:"peak_bytes_in_use"`
	Pool        int64 `json:"pool_bytes"`
	Allocations int64 `json:"num_allocs"`
	Temporary   int64 `json:"temporary_bytes"`
}

// testJAX checks a run of jax_train.py. A case's name is "preallocated" or
// "growing", a hyphen and a point.
func testJAX(t *testing.T, j *job, python []string, name string) {
	const script = "jax_train.py"
	arenas, point, _ := strings.Cut(name, "-")
	if arenas == "growing" {
		j.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
	}
	j.varies = true // which thread copies an array depends on timing
	r, c := runWorkload[jaxCounters](j, python, script, point)
	r.wantPool(c.InUse, c.Pool, "allocator=bfc")
	r.wantPeak("bfc", c.Peak)
	if point == "failure" {
		cause := "capacity"
		if c.Pool-c.InUse >= r.failure().Bytes {
			cause = "fragmentation"
		}
		r.wantFullCard("bfc", c.InUse, cause)
		return
	}
	r.wantHealthy()
	if got := total(r.heap.where("allocator=bfc")).AllocObjects; got != c.Allocations {
		t.Errorf("there were %d blocks, and JAX counts %d", got, c.Allocations)
	}
	if n := len(r.pinned.where("allocator=bfc")); n > 0 {
		t.Errorf("%d samples are from the host's BFC allocator", n)
	}
	if point == "arrays" {
		r.wantHeldUnder(4<<20, script, "weights = make_weights()", "allocator=bfc")
		r.wantHeldUnder(1<<20, script, "batch = make_batch()", "allocator=bfc")
		r.wantReportLeads("4.0 MiB in 1 block", script, "numpy.ones((FEATURES, FEATURES)")
	}
	// A thread with no Python frames pins a buffer for copies.
	r.wantLeaves(`\[cached by BFC\]|cu(blas|dnn)[A-Z]\w+|.*CopyRawHostToDevice.*`)
}

var jaxCases = []string{"preallocated-arrays", "preallocated-steps", "growing-exit"}

func TestMachinesJAX(t *testing.T) {
	// One at a time, since JAX reserves most of the GPU.
	for _, name := range jaxCases {
		for _, s := range sources {
			t.Run(name+"/"+s.name, func(t *testing.T) {
				j := newJob(t, s)
				testJAX(t, j, j.machinesPython(jaxProbe), name)
			})
		}
	}
}

// jaxProbe skips JAX's look for device files, as jax_train.py does.
const jaxProbe = "import jax; from jax._src import hardware_utils as h; " +
	"h.has_visible_nvidia_gpu = lambda: True; jax.devices('gpu')"

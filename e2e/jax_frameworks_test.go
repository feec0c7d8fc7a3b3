//go:build frameworks

package e2e

import (
	"strings"
	"testing"
)

func TestJAX(t *testing.T) {
	eachCase(t, append([]string{"preallocated-failure"}, jaxCases...), func(t *testing.T, j *job, name string) {
		testJAX(t, j, j.inEnvironment("jax012", "python"), name)
		if strings.HasSuffix(name, "-steps") {
			j.results[0].wantJittedStep(readCounters[jaxCounters](j, countersFile).Temporary)
		}
	})
}

// Only the first step has Python frames of JAX. The others take its fast path. BFC hands out a chunk whole
// unless it is at least twice the request.
func (r *result) wantJittedStep(temporary int64) {
	r.t.Helper()
	const steps, weights = 3, 4 << 20
	for category, size := range map[string]int64{"temporaries": temporary, "other": weights} {
		got := total(r.heap.where("module=step", "category="+category))
		if got.AllocObjects != steps || got.AllocBytes < steps*size || got.AllocBytes >= 2*steps*size {
			r.t.Errorf("step has %+v as %s, want a chunk for %d bytes in each of %d calls", got, category, size, steps)
		}
	}
	r.wantHeld(total(r.heap.where("op=jit_step")).InUseBytes, "module=step")
}

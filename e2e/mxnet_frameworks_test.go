//go:build frameworks

package e2e

import "testing"

const mxnetArrays = "mxnet_arrays.py"

type mxnetCounters struct {
	Requested int64 `json:"requested_bytes"`
}

func TestMXNet(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.varies = true
		j.flags = append(j.flags, "--no-holders") // which leaves out the note that there are none
		r, c := runWorkload[mxnetCounters](j, j.inEnvironment("mxnet19", "python"), mxnetArrays, "arrays")
		r.wantHealthy()
		// Only one array has a size that the pool rounds up.
		r.wantHeld(c.Requested+4*mib-(3*mib+1), "allocator=mxnet", "device=1", "state=used")
		if cached := inUse(r.heap.where("allocator=mxnet", "state=cached")); cached < 64*mib {
			t.Errorf("%d bytes are cached, although an array of 64 MiB was dropped", cached)
		}
		for text, bytes := range map[string]int64{
			"odd = ": 4 * mib, "dropped = ": 0, "reused = ": 16 * mib, "first.append": 50 * 8192, "second.append": 50 * 4096,
		} {
			r.wantHeldUnder(bytes, mxnetArrays, text)
		}
		const layer = (1024*1024 + 1024) * 4
		r.wantHeld(layer, "category=parameters")
		r.wantHeld(layer, "category=gradients")
		r.wantHeld(2*layer, "category=optimizer")
		r.wantInReport(`make_array  mxnet_arrays.py:\d+  \(through _zeros\)`)
	})
}

// The sources take one of the other two pools each.
func TestMXNetFillsTheCard(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.varies = true
		pool, filler, rounding := "Unpooled", 700*mib, int64(0)
		if j.source.privileged {
			// This one rounds up to a power of two, or to a multiple of 16 MiB. The card has room for five fillers.
			pool, filler, rounding = "Round", 704*mib, 4*mib-(3*mib+1)+5*4*mib
		}
		j.setenv("MXNET_GPU_MEM_POOL_TYPE", pool)
		j.setenv("CUDASIM_CAPACITY", "4G")
		r, c := runWorkload[mxnetCounters](j, j.inEnvironment("mxnet19", "python"), mxnetArrays, "failure")
		r.wantComplete()
		r.wantEveryByteOnce()
		r.wantStderr(`holders are missing: .*MXNet`, `fill_card  stopping.py`)
		j.wantEqual("the request", r.failure().Bytes, filler)
		j.wantEqual("the blocks at the failure", inUse(r.profile("oom").where("allocator=mxnet", "state=used")), c.Requested+rounding)
	})
}

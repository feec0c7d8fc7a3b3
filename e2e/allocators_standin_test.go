package e2e

import (
	"encoding/json"
	"strings"
	"testing"
)

// runStandIn runs a scenario of testdata/frameworks/standin on one build of its libraries.
func runStandIn(j *job, build, scenario string) *result {
	j.t.Helper()
	j.setenv("LD_LIBRARY_PATH", program("standin/"+build)+":"+j.getenv("LD_LIBRARY_PATH"))
	return j.run(program("standin/tensors"), scenario)
}

func (r *result) wantStandInsCounters() {
	r.t.Helper()
	for line := range strings.SplitSeq(strings.TrimSpace(r.stdout), "\n") {
		var c torchCounters
		must(r.t, json.Unmarshal([]byte(line), &c))
		r.wantTorchBlocks(c)
	}
}

func TestBlocksInArenas(t *testing.T) {
	eachCase(t, []string{"cached", "emptied", "in_child", "two_devices"}, func(t *testing.T, j *job, scenario string) {
		if scenario == "two_devices" {
			needSimulator(t)
		}
		r := runStandIn(j, "current", scenario)
		r.wantHealthy()
		r.wantStandInsCounters()
	})
}

// An old build mangles the hook's name differently, and a stripped one does not
// name the function that makes arenas.
func TestBlocksAreChargedToTheirCallers(t *testing.T) {
	eachCase(t, []string{"current", "old", "stripped"}, func(t *testing.T, j *job, build string) {
		const mib = 1 << 20
		r := runStandIn(j, build, "cached")
		r.wantHealthy()
		r.wantStandInsCounters()
		for leaf, want := range map[string]struct {
			allocator string
			counts
		}{
			"make_weights":     {"pytorch", counts{3, 9 * mib, 3, 9 * mib}},
			"make_temporaries": {"pytorch", counts{4, 64 * mib, 0, 0}},
			"make_uncached":    {"cuda", counts{1, mib + 1, 1, mib + 1}},
		} {
			samples := r.heap.at(leaf)
			if got := total(samples); got != want.counts {
				t.Fatalf("%s has %+v, want %+v", leaf, got, want.counts)
			}
			if got := samples[0].label("allocator"); got != want.allocator {
				t.Errorf("%s allocates from %s, want %s", leaf, got, want.allocator)
			}
		}
		if got := total(r.heap.at("[cached by PyTorch]")); got.InUseBytes != 31*mib || got.AllocBytes != 0 {
			t.Errorf("the cache has %+v, want 31 MiB in use that count as no allocation", got)
		}
		r.wantInReport("PyTorch had another 31 MiB cached")
	})
}

func TestDriftFromAllocatorsTotalIsReported(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		r := runStandIn(j, "current", "wrong_total")
		r.wantIncomplete("PyTorch's own count has differed from vramprof's by 4,?096 bytes")
		r.wantStandInsCounters()
		r.wantEveryByteOnce()
	})
}

package e2e

import "testing"

func TestEdgeCases(t *testing.T) {
	const hugeRequest = `out of memory in \S+ \d+, device \d+.*\n(?s:.*)64\s+TiB(?s:.*)\s`
	cases := map[string]struct {
		simulated bool // it needs one of the simulator's seams
		check     func(*testing.T, *result)
	}{
		"size_zero":       {},
		"null_result":     {},
		"free_null":       {check: func(_ *testing.T, r *result) { wantBalanced(r) }},
		"mixed_families":  {check: func(_ *testing.T, r *result) { wantBalanced(r) }},
		"both_layers":     {check: func(_ *testing.T, r *result) { wantBalanced(r) }},
		"freed_elsewhere": {check: func(_ *testing.T, r *result) { wantBalanced(r) }},
		"failure": {check: func(_ *testing.T, r *result) {
			r.wantStderr(hugeRequest + `failure  edges\.c:\d+\n`)
			r.wantInReport(`Failed allocations:\n  cu\w+ request for 64 TiB \(70368744177664 bytes\) in process \d+: ` +
				`error 2 \(out of memory\)\n +failure  edges\.c:\d+\n`)
		}},
		"driver_failure": {check: func(_ *testing.T, r *result) {
			r.wantStderr(hugeRequest + `driver_failure  edges\.c:\d+\n`)
			r.wantInReport(`cuMemAlloc_v2 request for 64 TiB .*out of memory\)\n +driver_failure  edges\.c`)
		}},
		"failed_free":  {simulated: true, check: func(_ *testing.T, r *result) { r.wantStderr("refused 2 frees") }},
		"invalid_free": {check: func(_ *testing.T, r *result) { r.wantStderr("refused 2 frees") }},
		"late_calls":   {simulated: true},
		"address_reuse": {simulated: true, check: func(t *testing.T, r *result) {
			first, second := r.heap.only(t, "keep").counts(), r.heap.only(t, "second_owner").counts()
			if first.InUseObjects != 0 || second.InUseObjects != 1 {
				t.Errorf("the first owner has %+v and the second %+v", first, second)
			}
		}},
	}
	t.Parallel()
	for _, name := range []string{"edges", "edges-static"} {
		t.Run(name, func(t *testing.T) {
			eachCase(t, keys(cases), func(t *testing.T, j *job, scenario string) {
				c := cases[scenario]
				if c.simulated {
					needSimulator(t)
				}
				r := j.run(program(name), scenario).wantExact()
				if c.check != nil {
					c.check(t, r)
				}
			})
		})
	}
}

func TestFreeOfNullWithoutDevice(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		r := j.run(program("edges"), "free_null_without_device")
		r.wantStderr("called CUDA, but allocated no memory")
		r.wantNoStderr("refused .* free")
		if len(r.ledger()) > 0 {
			t.Errorf("the profile has %v", r.ledger())
		}
	})
}

//go:build frameworks

package e2e

import (
	"fmt"
	"testing"
)

// rangeCounters is what torch_ranges.py writes.
type rangeCounters struct {
	Ranges map[string]int64
	Report string
}

func TestRangesLabelTensors(t *testing.T) {
	t.Parallel()
	for _, s := range sources {
		t.Run(s.name, func(t *testing.T) {
			onSource(t, s, func(t *testing.T, j *job) {
				j.usePackageSource()
				r, c := runWorkload[rangeCounters](j, j.inEnvironment("torch216", "python"), "torch_ranges.py", "exit")
				r.wantComplete()
				got, all := map[string]int64{}, int64(0)
				for _, s := range r.heap.where("state=used", "allocator=pytorch") {
					got[s.label("range")] += s.counts().InUseBytes
				}
				for _, bytes := range c.Ranges {
					all += bytes
				}
				j.wantEqual("the bytes by range", got, c.Ranges)
				r.wantInReport(fmt.Sprintf(`Largest ranges at the end.*:\n.*\[no range\].*\n +%d MiB  outer: 3 blocks\n`, c.Ranges["outer"]/mib), `leak in`)
				// The last tensor is made just before the report is asked for.
				wantMatches(t, "the report so far", c.Report, `^vramprof: no leak found`, `kept\[\*\]`,
					fmt.Sprintf(`\n  %d MiB of GPU memory is in use`, all/mib), `note: the findings of processes that have ended are left out`)
			})
		})
	}
}

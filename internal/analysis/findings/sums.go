package findings

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
)

// All is the limit under which no finding is summed.
const All = math.MaxInt

// sums adds up the findings that a list has no room for. It adds only those that a reader would treat alike.
type sums struct {
	list      []Finding
	positions map[sumKey]int
}

type sumKey struct {
	kind              Kind
	process           *event.Process
	device            *event.Device
	object            string
	pinned, uncertain bool
}

func (s *sums) add(f *Finding) {
	e := &f.Evidence
	key := sumKey{f.Kind, f.Process, f.Device, e.Object, e.Pinned, e.Uncertain}
	i, known := s.positions[key]
	if !known {
		if s.positions == nil {
			s.positions = map[sumKey]int{}
		}
		i, s.positions[key] = len(s.list), len(s.list)
		s.list = append(s.list, Finding{
			Kind: f.Kind, Process: f.Process, Device: f.Device, Evidence: Evidence{Object: e.Object, Pinned: e.Pinned, Uncertain: e.Uncertain},
		})
	}
	sum := &s.list[i]
	sum.Summed, sum.Bytes = sum.Summed+1, sum.Bytes+f.Bytes
	sum.Evidence.Objects += e.Objects
	sum.Evidence.BytesPerSecond += e.BytesPerSecond
}

func (s *sums) findings() []Finding {
	for i := range s.list {
		f := &s.list[i]
		f.What = fmt.Sprintf("This is the sum of %s of this kind. `vramprof report --format json --all-findings` lists each.",
			quantity.Count(int64(f.Summed), "smaller finding"))
	}
	return s.list
}

// SumSmall returns a recording's findings with only the largest of each kind, and with sums in place of the others.
// It leaves the harmless ones as they are, because Find has summed those.
func SumSmall(all []Finding, limit int) (kept []Finding) {
	order := make([]int, len(all))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(all[b].Bytes, all[a].Bytes) })
	var small sums
	counts, isSummed := map[Kind]int{}, make([]bool, len(all))
	for _, i := range order {
		// Join needs each stray context, and a failure refers to its root cause.
		if f := &all[i]; !f.IsHarmless() && f.Kind != StrayContext && !f.IsRoot {
			if counts[f.Kind]++; counts[f.Kind] > limit {
				small.add(f)
				isSummed[i] = true
			}
		}
	}
	if len(small.list) == 0 {
		return all
	}
	for i := range all {
		if !isSummed[i] {
			kept = append(kept, all[i])
		}
	}
	return append(kept, small.findings()...)
}

// sumSmallHeld returns sums in place of all but the largest sites that merely held memory, and marks those as reported.
func sumSmallHeld(held []*series, limit int) []Finding {
	if len(held) <= limit {
		return nil
	}
	if limit > 0 {
		slices.SortStableFunc(held, func(a, b *series) int { return cmp.Compare(b.held.Bytes, a.held.Bytes) })
	}
	var small sums
	for _, s := range held[limit:] {
		f := s.heldFigures()
		small.add(&f)
		s.isReported = true
	}
	return small.findings()
}

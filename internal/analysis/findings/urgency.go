package findings

import (
	"cmp"
	"math"
	"slices"
)

// urgencies has the kinds in the order that breaks a tie. The factor says how much a byte of each counts: more if it keeps growing.
var urgencies = []struct {
	kind   Kind
	factor int64
}{
	{OOM, 0}, {Leak, 8}, {ObjectLeak, 4}, {FreedLate, 1}, {CacheGrowth, 4}, {Fragmentation, 1}, {StrayContext, 1},
	{UnexplainedGrowth, 4}, {HostGrowth, 1}, {InvalidFree, 0}, {HeldAtExit, 0},
}

// leastWeight is that of all small findings, among which the kind alone decides.
const leastWeight = 128 << 20

func (f *Finding) rank() int {
	for i, u := range urgencies {
		if u.kind == f.Kind {
			return i
		}
	}
	return len(urgencies) - 1
}

func (f *Finding) weight() int64 {
	// A program that tries what fits, such as a batch size finder, runs out of memory on purpose.
	isProbe := f.Evidence.Survived && slices.Contains([]RootCause{RootWorkingSet, RootModelState, RootLimit}, f.Evidence.RootCause)
	switch {
	case f.Kind == OOM && !isProbe:
		return math.MaxInt64
	case f.IsRoot:
		return math.MaxInt64 - 1
	default:
		return max(min(max(f.Bytes, f.inDriver), 1<<56)*urgencies[f.rank()].factor, leastWeight)
	}
}

// ByUrgency puts first what matters most.
func ByUrgency(all []Finding) {
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), a.rank()-b.rank(), cmp.Compare(b.Bytes, a.Bytes))
	})
	// A tensor that is replaced by ever larger ones leaves its old blocks in the cache, so the leak is the cause.
	moveToFront(all, func(f Finding) bool {
		first := &all[0]
		return first.Kind == CacheGrowth && f.Kind == Leak && f.Process == first.Process && f.isBuffer &&
			first.Stack != nil && f.Stack.Place() == first.Stack.Place() && largeShare*f.Bytes >= first.Evidence.Cache.PeakUsed
	})
	// Growth on the host is what the user sees, and that finding names the pinned memory behind it. A leak with a holder says more.
	moveToFront(all, func(f Finding) bool {
		return f.Kind == HostGrowth && all[0].Kind == Leak && all[0].Evidence.Pinned && len(all[0].Holders) == 0 && f.Stack == all[0].Stack
	})
}

func moveToFront(all []Finding, test func(Finding) bool) {
	if i := slices.IndexFunc(all, test); i > 0 {
		copy(all, slices.Concat(all[i:i+1], all[:i]))
	}
}

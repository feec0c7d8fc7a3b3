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
	{OOM, 0}, {Leak, 8}, {ObjectLeak, 0}, {FreedLate, 1}, {CacheGrowth, 4}, {Fragmentation, 1}, {StrayContext, 1},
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
		return max(min(f.Bytes, 1<<56)*urgencies[f.rank()].factor, leastWeight)
	}
}

// explains reports whether a finding tells better of what another has measured.
func (f *Finding) explains(other *Finding) bool {
	switch f.Kind {
	case ObjectLeak:
		return other.Kind == UnexplainedGrowth && other.Process == f.Process
	case HostGrowth: // which is what the user sees, and which names the pinned memory behind it
		return other.Kind == Leak && other.Evidence.Pinned && other.Stack == f.Stack && other.Holders == nil
	case Leak: // whose holder says more than that
		return other.Kind == HostGrowth && f.Evidence.Pinned && other.Stack == f.Stack && f.Holders != nil
	default:
		return false
	}
}

// ByUrgency puts first what matters most.
func ByUrgency(all []Finding) {
	slices.SortStableFunc(all, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.weight(), a.weight()), a.rank()-b.rank(), cmp.Compare(b.Bytes, a.Bytes))
	})
	if i := slices.IndexFunc(all, func(f Finding) bool { return f.explains(&all[0]) }); i > 0 {
		copy(all, slices.Concat(all[i:i+1], all[:i]))
	}
}

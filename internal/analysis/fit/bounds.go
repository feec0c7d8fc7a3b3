package fit

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

const (
	// A replay gets this share of the room less for the low bound, and more for the high one.
	replayMargin = 0.03
	// Whether a batch fits is no steady function of its size. So batches are tried this far apart, and the low
	// bound is the top of a stretch in which all of them fit.
	tryEvery, stretch = 0.01, 0.1

	// Without a replay, these shares of the room are left for the allocator.
	expandableMargin, unknownMargin = 0.06, 0.1
	// If the order of frees differs between runs, a lucky one may fit by this share.
	asynchronousMargin = 0.15
)

func less(room int64, share float64) int64 { return int64(float64(room) * (1 - share)) }

// bounds takes the largest batch that would fit if the allocator wasted nothing. It also says what it assumed of the allocator.
func (m *model) bounds(c card, top int64) (low, high int64, assumption string) {
	switch kind := m.allocatorKind(); {
	case top == maxBatch:
		return top, top, ""
	case kind == expandable:
		low, high = m.largestWithin(less(c.Room, expandableMargin), m.most), top
		assumption = "PyTorch's expandable segments waste at most 6% of the room."
	case kind == unknown:
		// At worst, a few small blocks keep an arena that was made for the largest one.
		low, high = largestBatch(func(batch int64) bool {
			return m.peak(batch, m.most).bytes+m.largestBlock(batch) <= less(c.Room, unknownMargin)
		}), top
		assumption = "The allocator wastes at most its largest block and 10% of the room. The range is wide, because only PyTorch's default allocator on one stream can be replayed."
		if m.isAsynchronous() {
			high = m.largestWithin(less(c.mostRoom, -asynchronousMargin), m.least)
		}
	default:
		low, high = m.replayedLow(less(c.Room, replayMargin), top), m.replayedHigh(less(c.mostRoom, -replayMargin), top)
		assumption = "PyTorch's allocator keeps its default settings and has no limit of its own. Its rounding and fragmentation are counted."
		if kind == direct {
			assumption = "CUDA's rounding of sizes takes at most 3% of the room."
		}
	}
	return low, max(low, high), assumption
}

func nextSmaller(batch int64) int64 { return min(batch-1, less(batch, tryEvery)) }

func (m *model) replayedLow(room, top int64) int64 {
	low := top
	for batch := top; batch > 0 && batch >= less(low, stretch); batch = nextSmaller(batch) {
		if m.fitsInOrders(batch, room, m.most) < len(orders) {
			low = nextSmaller(batch)
		}
	}
	return low
}

func (m *model) replayedHigh(room, top int64) int64 {
	high := top
	for batch := top; batch > 0 && m.fitsInOrders(batch, room, m.least) == 0; batch = nextSmaller(batch) {
		high = batch - 1
	}
	return high
}

func (m *model) largestBlock(batch int64) (largest int64) {
	for i, own := range m.moves {
		if own.action == allocate {
			largest = max(largest, m.most(i, batch))
		}
	}
	return largest
}

type allocatorKind uint8

const (
	direct allocatorKind = iota
	caching
	expandable
	unknown
)

// sizeSettings are PyTorch's options that can change where a large batch's blocks go, and yet not show in a small run.
var sizeSettings = []string{"max_split_size_mb", "max_non_split_rounding_mb", "roundup_power2_divisions", "garbage_collection_threshold", "large_segment_size_mb"}

func (m *model) allocatorKind() allocatorKind {
	kind := direct
	queues := map[[2]string]bool{}
	for i := range m.Accounts {
		switch a := &m.Accounts[i]; {
		case !m.owns(a) || a.Class != event.Allocation:
		case a.Kind == event.Async || a.Allocator != allocators.CUDA && a.Allocator != allocators.PyTorch:
			return unknown
		case a.Arena:
			queues[[2]string{a.Labels.Get(event.StreamLabel), a.Labels.Get(event.PoolLabel)}] = true
			if kind = max(kind, caching); a.Kind == event.VMM {
				kind = expandable
			}
		}
	}
	hasSetting := slices.ContainsFunc(sizeSettings, func(name string) bool { return m.Settings[m.process][name] != "" })
	// After a failed call, arenas were freed because the card was full, which a replay would take for a habit of the program.
	if len(queues) > 1 || hasSetting || len(m.Failures) > 0 || kind == caching && !m.replaysTruly() {
		return unknown
	}
	return kind
}

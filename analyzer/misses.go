package analyzer

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// misses tells why an allocator took more memory from CUDA, by a look at what it had cached then.
type misses struct {
	// grown has the addresses of the memory that each thread has got from CUDA since its last block, by thread from 1.
	grown table[[]uint64]
	// missBudget is how many blocks have come, less the cost of the looks so far.
	missBudget int64
}

const (
	// A look sorts all arenas and blocks. Each of them costs as much as lookCost new blocks earn, and the first
	// freeLooks cost nothing. An arena that is made when the budget is spent gets no reason.
	lookCost, freeLooks = 16, 1 << 20
	// maxGrown is more mappings than one request needs.
	maxGrown = 1 << 16
	// leastMiss is the size up to which PyTorch serves a request from small arenas of its own. So little explains nothing.
	leastMiss = 1 << 20
	// leastOversize is the least that PyTorch accepts for max_split_size_mb.
	leastOversize = 20 << 20
)

func (l *ledger) noteGrowth(thread uint32, address uint64, c charge) {
	// An arena is not always known as one before it has a block.
	if l.layer == nil || !l.accounts[c.account].OnDevice() {
		return
	}
	if grown := l.grown.at(uint64(thread) + 1); len(grown) < maxGrown {
		l.grown.put(uint64(thread)+1, append(grown, address))
	}
}

// explainGrowth takes a block before it is entered, and labels the arenas that were made for it. It reports whether it has changed any.
func (l *ledger) explainGrowth(e *event.Event) bool {
	grown := l.grown.at(uint64(e.Thread) + 1)
	l.grown.delete(uint64(e.Thread) + 1)
	grown = slices.DeleteFunc(grown, func(address uint64) bool {
		c, _, found := l.memoryAt(address)
		a := &l.accounts[c.account]
		return !found || !a.Arena || a.Allocator != e.Allocator || address >= e.Address+e.Size || address+c.size <= e.Address
	})
	cost := lookCost * int64(l.layer.blocks.count+l.allocations.count+len(l.mappings))
	if len(grown) == 0 || e.Size <= leastMiss || l.missBudget-cost < -lookCost*freeLooks {
		return false
	}
	l.missBudget -= cost
	slices.Sort(grown)
	first, _, _ := l.memoryAt(grown[0])
	miss := l.missOf(l.accounts[first.account].Origin, e.Size, grown)
	if miss == "" {
		return false
	}
	for _, address := range grown {
		if c, base, _ := l.memoryAt(address); base != 0 {
			l.allocations.put(base, l.relabeled(c, miss))
		} else {
			memory := l.mappings[l.mappingAt(address)].memory
			memory.charge = l.relabeled(memory.charge, miss)
		}
	}
	return true
}

func (l *ledger) relabeled(c charge, miss event.Miss) charge {
	origin, born := l.accounts[c.account].Origin, c.born
	if origin.Labels = withMiss(origin.Labels, miss); !l.isFull() {
		l.transfer(&c, origin)
		c.born = born
	}
	return c
}

func withMiss(labels event.Labels, miss event.Miss) event.Labels {
	if miss == "" {
		return labels
	}
	return labels.With(event.MissLabel, string(miss))
}

// supply is the cached pieces of some arenas, as one request sees them.
type supply struct{ bytes, bestFit int64 }

// missOf says why the cache did not serve a request, and returns nothing if too little was cached or it cannot tell.
// It leaves out the arenas at some addresses, which are in order.
func (l *ledger) missOf(request event.Origin, size uint64, without []uint64) event.Miss {
	if l.layer == nil || l.lossy || size <= leastMiss || size > 1<<62 {
		return ""
	}
	var extents []extent
	l.eachExtent(func(e extent, _ uint64) {
		a := &l.accounts[e.account]
		_, isNew := slices.BinarySearch(without, e.address)
		isSmall := a.Arena && a.Allocator == allocators.PyTorch && e.size <= 2*leastMiss
		if !isNew && !isSmall && a.Device == request.Device && a.Allocator == request.Allocator {
			extents = append(extents, e)
		}
	})
	supplies := map[event.Miss]supply{}
	for _, r := range l.arenasAmong(extents) {
		whose := relation(request.Labels, l.accounts[r.account].Labels)
		s, end := supplies[whose], r.address
		for _, b := range append(slices.Clip(r.blocks), extent{address: r.address + r.size}) {
			gap := max(int64(b.address-end), 0)
			if s.bytes, end = s.bytes+gap, b.address+b.size; gap >= int64(size) && (s.bestFit == 0 || gap < s.bestFit) {
				s.bestFit = gap
			}
		}
		supplies[whose] = s
	}
	return chooseMiss(supplies, int64(size))
}

// relation returns the miss that a fitting piece in an arena would show.
func relation(request, arena event.Labels) event.Miss {
	switch own, other := request.Get(event.StreamLabel), arena.Get(event.StreamLabel); {
	case own == "" || other == "":
		return event.PassedOver
	case request.Get(event.PoolLabel) != arena.Get(event.PoolLabel):
		return event.OtherPool
	case own != other:
		return event.OtherStream
	default:
		return event.Deferred
	}
}

func chooseMiss(supplies map[event.Miss]supply, size int64) event.Miss {
	if fit := supplies[event.Deferred].bestFit; fit > size && fit >= leastOversize {
		return event.Oversize
	}
	for _, miss := range []event.Miss{event.Deferred, event.PassedOver, event.OtherStream, event.OtherPool} {
		if supplies[miss].bestFit > 0 {
			return miss
		}
	}
	switch {
	case supplies[event.Deferred].bytes+supplies[event.PassedOver].bytes >= size:
		return event.SmallPieces
	case supplies[event.OtherStream].bytes >= size:
		return event.OtherStream
	case supplies[event.OtherPool].bytes >= size:
		return event.OtherPool
	default:
		return ""
	}
}

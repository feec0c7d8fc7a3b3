package analyzer

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// blockLayer is what frameworks' allocators have handed out of their arenas.
type blockLayer struct {
	blocks table[block]
	spans  []uint64      // the addresses of CUDA's allocations, in order
	totals table[uint64] // bytes in use, by pool
	// arenas has the bytes of each arena's blocks, so that an empty one can be freed without a search.
	arenas table[fill]
	// mapped has the parts of each block in mapped memory, whose mappings may have several origins.
	mapped     table[[]fill]
	spareFills [][]fill // of the blocks that have been freed
	unaudited  int      // blocks since the last look for overlaps
}

// block must not grow beyond 32 bytes, because the compiler keeps no larger value in registers.
type block struct {
	charge
	arena uint64 // its address, or 0 for mapped memory
}

func (b *blockLayer) addSpan(address uint64) {
	if b != nil {
		i, _ := slices.BinarySearch(b.spans, address)
		b.spans = slices.Insert(b.spans, i, address)
	}
}

func (b *blockLayer) removeSpan(address uint64) {
	if b != nil {
		if i, found := slices.BinarySearch(b.spans, address); found {
			b.spans = slices.Delete(b.spans, i, i+1)
		}
	}
}

func (l *ledger) blockLayer() *blockLayer {
	if l.layer == nil {
		l.layer = &blockLayer{spans: l.allocations.addresses()}
	}
	return l.layer
}

// putBlock stores a block whose account has been debited. The cache is that of its arena, unless that is mapped memory.
func (l *ledger) putBlock(address uint64, b block, cache uint32) {
	b.born = l.latestPeak(b.account)
	l.layer.blocks.put(address, b)
	if b.arena == 0 {
		l.fillMappings(address, b.size)
	} else {
		l.fillArena(b, cache)
	}
}

func (l *ledger) removeBlock(address uint64, b block) {
	l.layer.blocks.delete(address)
	if l.credit(b.charge); b.arena == 0 {
		l.emptyMappings(address)
	} else {
		l.emptyArena(b)
	}
	l.depart(b.at(address))
	if b.arena == preexistingArena {
		l.moveIntoArena(b.charge, snapshot.Amount{}.Minus(b.amount()))
	}
}

// dropBlock removes a block whose free may still be reported.
func (l *ledger) dropBlock(address uint64, b block) {
	l.trust[l.accounts[b.account].Allocator].unfollowed = true
	l.removeBlock(address, b)
}

// evict removes the blocks of an arena that has gone, and returns them by
// address. An allocator that is destroyed reports no free for them.
func (l *ledger) evict(arena uint64) map[uint64]block {
	if l.layer == nil {
		return nil
	}
	defer l.layer.arenas.delete(arena)
	if l.layer.arenas.at(arena).bytes == 0 {
		return nil
	}
	evicted := map[uint64]block{}
	for address, b := range l.layer.blocks.where(func(b block) bool { return b.arena == arena }) {
		evicted[address] = b
		l.dropBlock(address, b)
	}
	return evicted
}

func (l *ledger) allocBlock(e *event.Event) {
	if !l.follows(e.Allocator) {
		return
	}
	layer := l.blockLayer()
	arena, base, found := l.claimArena(e)
	if l.missBudget++; l.grown.count > 0 && l.explainGrowth(e) {
		arena, base, found = l.memoryAt(e.Address)
	}
	h, asleep := l.holeUnder(e.Address, e.Size)
	if asleep = asleep && base == 0; asleep {
		arena, found = charge{account: h.account}, true
	}
	switch {
	case found && l.accounts[arena.account].Allocator == e.Allocator:
		l.trustHook(e.Allocator)
		if l.removeStaleBlock(e) && l.fits(e, arena, base) {
			l.enterBlock(e, arena, base, asleep)
		}
	case !found && l.isAttached() && e.Device != nil:
		if l.removeStaleBlock(e) {
			l.allocPreexistingBlock(e)
		}
	case !e.MayBeHost:
		// The memory may be pinned, or another allocator's block and counted as that.
		l.trust[e.Allocator].unfollowed = true
		if !found {
			l.noteDrift(e.Allocator, int64(e.Size))
		}
		l.compare(e, 0)
	}
	if layer.unaudited++; layer.auditIsDue() {
		l.audit()
	}
}

// removeStaleBlock removes a block that has a new one's address, and reports whether blocks are still followed.
func (l *ledger) removeStaleBlock(e *event.Event) bool {
	if stale, ok := l.layer.blocks.get(e.Address); ok {
		if l.distrust(e.Allocator, snapshot.Overlap) {
			return false
		}
		l.removeBlock(e.Address, stale)
	}
	return true
}

// fits checks a block against the allocation that it begins in, and reports whether blocks are still followed.
func (l *ledger) fits(e *event.Event, arena charge, base uint64) bool {
	if base == 0 || e.Size <= arena.size-(e.Address-base) && uint64(l.layer.arenas.at(base).bytes)+e.Size <= arena.size {
		return true
	}
	return !l.distrust(e.Allocator, snapshot.OverReserved)
}

func (l *ledger) enterBlock(e *event.Event, arena charge, base uint64, asleep bool) {
	l.sleepers.delete(e.Address)
	l.ordered = false
	origin := l.accounts[arena.account].Origin
	origin.Stack, origin.Labels, origin.Arena = e.Stack, e.Labels, false
	if l.isFull() && l.refuses(origin, e.Size) {
		return
	}
	if asleep {
		l.allocAsleep(e.Address, origin, e.Size)
	} else {
		c := l.charge(origin, e.Size, arena.context)
		l.putBlock(e.Address, block{c, base}, l.accounts[arena.account].cache)
		l.noteBorn(e.Address, c)
	}
	l.compare(e, e.Size)
}

func (l *ledger) freeBlock(e *event.Event) {
	if l.trust[e.Allocator].fellBack() {
		return
	}
	layer := l.blockLayer()
	l.ordered = false
	c, ok := layer.blocks.get(e.Address)
	// An allocator may take its memory from another's block, and then they share an address.
	if ok && l.accounts[c.account].Allocator == e.Allocator {
		if l.teardown != running {
			l.noteTeardownBlock(e.Address, c, 1)
		}
		l.removeBlock(e.Address, c)
		l.compare(e, -c.size)
	} else if s, asleep := l.sleepers.get(e.Address); asleep && l.accounts[s.account].Allocator == e.Allocator {
		l.sleepers.delete(e.Address)
		l.compare(e, -s.size)
	} else if l.isAttached() {
		if e.Device != nil {
			l.progress.PreexistingFrees++
		}
	} else if l.isStray(e) && l.distrust(e.Allocator, snapshot.StrayFree) {
		return
	} else if l.teardownFrees == nil {
		l.compare(e, 0)
	}
}

func (l *ledger) destroyBlocks(context uint32) {
	if l.layer == nil {
		return
	}
	for address, b := range l.layer.blocks.where(func(b block) bool { return b.diesWith(context) }) {
		l.noteTeardownBlock(address, b, 1)
		l.dropBlock(address, b)
	}
	for arena := range l.layer.arenas.where(func(f fill) bool { return f.bytes == 0 }) {
		l.layer.arenas.delete(arena)
	}
}

// compare checks our count against the allocator's own, where it gives one.
func (l *ledger) compare(e *event.Event, change uint64) {
	if e.Handle == 0 || l.isAttached() {
		return
	}
	total := l.layer.totals.at(e.Handle) + change
	l.layer.totals.put(e.Handle, total)
	if e.Total != total {
		l.noteDrift(e.Allocator, int64(e.Total-total))
	}
}

func (l *ledger) noteDrift(allocator allocators.ID, drift int64) {
	i := slices.IndexFunc(l.drifts, func(d snapshot.Drift) bool { return d.Process == l.process && d.Allocator == allocator })
	if i < 0 {
		if len(l.drifts) < maxDrifts {
			l.drifts = append(l.drifts, snapshot.Drift{Process: l.process, Allocator: allocator, Bytes: drift})
		}
	} else if known := l.drifts[i].Bytes; max(drift, -drift) > max(known, -known) {
		l.drifts[i].Bytes = drift
	}
}

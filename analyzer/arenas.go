package analyzer

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// memoryAt returns the CUDA memory that holds an address, and where it begins unless it is mapped.
func (l *ledger) memoryAt(address uint64) (c charge, base uint64, found bool) {
	if i, _ := slices.BinarySearch(l.layer.spans, address+1); i > 0 {
		base := l.layer.spans[i-1]
		// An array's handle is not an address of its memory.
		if c := l.allocations.at(base); address-base < c.size && l.accounts[c.account].Kind != event.Array {
			return c, base, true
		}
	}
	if i := l.mappingAt(address); i >= 0 && l.mappings[i].memory != nil {
		return l.mappings[i].memory.charge, 0, true
	}
	return charge{}, 0, false
}

// roundToArena gives a block the size of its arena, if no other block can use the rest of that.
func (l *ledger) roundToArena(e *event.Event) {
	if !e.Allocator.Descriptor().OneBlockPerArena {
		return
	}
	if arena, found := l.allocations.get(e.Address); found {
		e.Size = max(e.Size, arena.size)
	}
}

// claimArena is like memoryAt for a block, and makes all that the block touches an arena of its allocator.
func (l *ledger) claimArena(e *event.Event) (arena charge, base uint64, found bool) {
	arena, base, found = l.memoryAt(e.Address)
	if base != 0 && l.claim(&arena, e.Origin) {
		l.allocations.put(base, arena)
	}
	if !found || base != 0 {
		return arena, base, found
	}
	touched := l.mappings[l.mappingAt(e.Address):]
	for _, m := range touched {
		if m.address >= e.Address+e.Size {
			break
		}
		if m.memory != nil {
			l.claim(&m.memory.charge, e.Origin)
		}
	}
	return touched[0].memory.charge, 0, true
}

// claim makes some CUDA memory an arena of a block's allocator, unless it is the
// host's or another's, and reports whether that changed it. Most arenas are known
// by their stack. One from a stripped build or a plug-in shows only now.
func (l *ledger) claim(c *charge, block event.Origin) bool {
	a := &l.accounts[c.account]
	// Some allocators name each block's device, which helps where CUDA's calls did not tell.
	locates := block.Device != nil && a.Device.Index == event.UnknownIndex && block.Device.Index != event.UnknownIndex &&
		block.Allocator.Descriptor().ReportsDevice
	if !a.OnDevice() || a.Arena && (!locates || a.Allocator != block.Allocator) {
		return false
	}
	origin := a.Origin
	origin.Allocator, origin.Arena = block.Allocator, true
	if locates {
		origin.Device = block.Device
	}
	l.transfer(c, origin)
	return true
}

// transfer moves CUDA memory to the account of another origin, as if it had always been there.
func (l *ledger) transfer(c *charge, origin event.Origin) {
	taken := snapshot.Amount{}.Minus(c.amount())
	l.change(c.account, taken)
	l.accounts[c.account].Allocated.Add(taken)
	*c = l.charge(origin, c.size, c.context)
}

package analyzer

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
)

// virtual is the state of CUDA's virtual memory calls.
type virtual struct {
	handles  map[uint64]*handle
	mappings []mapping            // by address
	exported map[uint64]*physical // by descriptor
	// lastFound is the position that mappingAt has found last.
	lastFound int
}

// physical is the memory of one cuMemCreate. It lasts as long as a reference
// or a mapping does. A nil one is memory that another process owns.
type physical struct {
	charge
	references int
	shared     bool
	settled    bool // the call that took its last reference has succeeded
}

type handle struct {
	memory     *physical
	references int
}

type mapping struct {
	address, size uint64
	memory        *physical
	born          uint64 // see departed
}

func (l *ledger) hold(p *physical) {
	if p == nil {
		return
	}
	if p.references++; p.references == 1 {
		l.debit(p.charge)
	}
}

func (l *ledger) dropReference(p *physical) {
	if p == nil {
		return
	}
	if p.references--; p.references == 0 {
		l.credit(p.charge)
	}
}

// settle accounts for memory whose last reference may just have gone.
func (l *ledger) settle(p *physical) {
	if p == nil || p.references > 0 || p.settled {
		return
	}
	p.settled = true
	if l.teardown != running {
		l.noteTeardownFree(p.charge)
	} else if p.shared {
		l.exportedBytes += int64(p.size)
	}
}

func (l *ledger) create(e *event.Event) {
	for l.takeReference(e.Handle) != nil {
		// A handle that is given out again was released, whether or not we saw it.
		continue
	}
	if !l.hasRoom() || l.isFull() && l.refuses(e.Origin, e.Size) {
		return
	}
	l.handles[e.Handle] = &handle{memory: &physical{charge: l.charge(e.Origin, e.Size, 0), references: 1}, references: 1}
}

func (l *ledger) addReference(value uint64, memory *physical) {
	h := l.handles[value]
	if h == nil {
		h = &handle{memory: memory}
		l.handles[value] = h
	}
	h.references++
	l.hold(h.memory)
}

func (l *ledger) takeReference(value uint64) *handle {
	h := l.handles[value]
	if h == nil {
		return nil
	}
	if h.references--; h.references == 0 {
		delete(l.handles, value)
	}
	l.dropReference(h.memory)
	return h
}

func (l *ledger) memoryOf(value uint64) *physical {
	if h := l.handles[value]; h != nil {
		return h.memory
	}
	return nil
}

func (l *ledger) mapHandle(e *event.Event) {
	memory := l.memoryOf(e.Handle)
	l.addMapping(mapping{address: e.Address, size: e.Size, memory: memory})
	if memory != nil {
		l.noteGrowth(e.Thread, e.Address, memory.charge)
		l.await(memory.charge)
		l.noteBorn(e.Address, memory.charge)
	}
}

// firstMapping returns the position of the first mapping at or above an address.
func (l *ledger) firstMapping(address uint64) int {
	i, _ := slices.BinarySearchFunc(l.mappings, address, func(m mapping, a uint64) int { return cmp.Compare(m.address, a) })
	return i
}

// mappingAt returns the position of the mapping that holds an address, or -1.
func (l *ledger) mappingAt(address uint64) int {
	// Each block asks several times.
	if i := l.lastFound; i < len(l.mappings) && address-l.mappings[i].address < l.mappings[i].size {
		return i
	}
	if i := l.firstMapping(address+1) - 1; i >= 0 && address-l.mappings[i].address < l.mappings[i].size {
		l.lastFound = i
		return i
	}
	return -1
}

func (l *ledger) addMapping(m mapping) {
	l.hold(m.memory)
	l.takeMappings(m.address, m.size)
	if m.memory != nil {
		m.born = l.latestPeak(m.memory.account)
	}
	l.mappings = slices.Insert(l.mappings, l.firstMapping(m.address), m)
	l.remapArena(m)
}

// takeMappings removes the mappings in a range. One call may span several.
func (l *ledger) takeMappings(address, size uint64) []mapping {
	from := l.firstMapping(address)
	to := max(from, l.firstMapping(address+size))
	taken := slices.Clone(l.mappings[from:to])
	l.mappings = slices.Delete(l.mappings, from, to)
	for _, m := range taken {
		l.unmapArena(m)
		l.dropReference(m.memory)
	}
	for _, m := range taken {
		if m.memory != nil {
			l.depart(m.extent())
		}
	}
	return taken
}

// retain finds the memory by address, since its handle may have been released.
func (l *ledger) retain(e *event.Event) {
	var memory *physical
	if i := l.mappingAt(e.Address); i >= 0 {
		memory = l.mappings[i].memory
	}
	l.addReference(e.Handle, memory)
}

func (l *ledger) export(e *event.Event) {
	memory := l.memoryOf(e.Handle)
	if memory != nil {
		memory.shared = true
	}
	if e.Address != event.NoDescriptor {
		l.exported[e.Address] = memory
	}
}

// reimport takes a descriptor for one that the process itself exported only
// once: closing it is no CUDA call, and its number is soon used again.
func (l *ledger) reimport(e *event.Event) {
	memory := l.exported[e.Address]
	delete(l.exported, e.Address)
	if memory != nil && memory.settled && l.teardown == running {
		memory.settled = false
		l.exportedBytes -= int64(memory.size)
	}
	l.addReference(e.Handle, memory)
}

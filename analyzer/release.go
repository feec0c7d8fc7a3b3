package analyzer

import "github.com/vramprof/vramprof/internal/model/event"

// release is a call that gives memory up and has not yet returned. It takes
// effect at once, since another thread may be handed the same address before
// the return, and keeps what it took in case CUDA refuses.
type release struct {
	open          bool
	op            event.Op
	key           uint64 // the address or handle
	allocation    charge
	hasAllocation bool
	blocks        map[uint64]block // those that were still in the allocation
	destroyed     bool             // its context has gone in the meantime
	imported      bool
	handle        *handle
	mappings      []mapping
	addresses     *abandoned
}

func (r *release) found() bool {
	return r.hasAllocation || r.imported || r.handle != nil || len(r.mappings) > 0 || r.addresses != nil
}

func (l *ledger) beginRelease(e *event.Event) {
	r := l.releasing.at(uint64(e.Thread) + 1)
	if r == nil {
		r = &release{}
		l.releasing.put(uint64(e.Thread)+1, r)
	}
	key := e.Address
	if e.Op == event.Release {
		key = e.Handle
	}
	if r.open {
		// The runtime's free calls the driver's, which is the same release. If
		// the address is allocated again, the earlier call was jumped out of.
		if _, again := l.allocations.get(key); r.op == event.Free && e.Op == event.Free && r.key == key && !again {
			return
		}
		l.commit(r)
	}
	if e.Op == event.Free || e.Op == event.Unmap {
		l.endWaitAt(e.Address)
	}
	*r = release{open: true, op: e.Op, key: key}
	switch e.Op {
	case event.Free:
		l.takeAllocation(r)
	case event.Unreserve:
		r.addresses = l.abandon(e.Address, e.Address+e.Size)
	case event.Unmap:
		r.mappings = l.takeMappings(e.Address, e.Size)
	case event.Release:
		r.handle = l.takeReference(key)
	}
}

func (l *ledger) takeAllocation(r *release) {
	if r.allocation, r.hasAllocation = l.allocations.get(r.key); r.hasAllocation {
		l.remove(r.key, r.allocation)
		r.blocks = l.evict(r.key)
	} else if r.imported = l.imports[r.key] > 0; r.imported {
		if l.imports[r.key]--; l.imports[r.key] == 0 {
			delete(l.imports, r.key)
		}
	}
}

func (l *ledger) endRelease(e *event.Event) {
	r := l.releasing.at(uint64(e.Thread) + 1)
	switch {
	case r == nil || !r.open:
		return
	case e.Op == event.Refused:
		// What a program held is taken before its teardown, so a free that comes too late for CUDA changes nothing.
		if e.Code != event.ShuttingDown || l.teardown == running {
			l.refusedFrees++
		}
		l.count(&l.refusals, e)
		l.undo(r)
	case r.found():
		l.commit(r)
	case l.isAttached():
		l.freePreexisting()
	default:
		l.unknownFrees++
	}
	*r = release{}
}

func (l *ledger) exitThread(thread uint32) {
	if r := l.releasing.at(uint64(thread) + 1); r != nil && r.open {
		l.commit(r)
	}
	l.releasing.delete(uint64(thread) + 1)
	l.denied.delete(uint64(thread) + 1)
	l.grown.delete(uint64(thread) + 1)
	l.beforeFailure.delete(uint64(thread) + 1)
}

func (l *ledger) commit(r *release) {
	if r.imported && l.imports[r.key] == 0 {
		l.dropObject(objectKey{event.Mapping, r.key}, false)
	}
	if r.hasAllocation && l.teardown != running {
		l.noteTeardownRelease(r)
	}
	if r.handle != nil {
		l.settle(r.handle.memory)
	}
	for _, m := range r.mappings {
		l.settle(m.memory)
	}
}

func (l *ledger) noteTeardownRelease(r *release) {
	l.noteTeardownFree(r.allocation)
	for _, b := range r.blocks {
		l.noteTeardownFree(b.charge)
		l.noteTeardownFill(fill{l.accounts[r.allocation.account].cache, int64(b.size)}, 1)
	}
}

func (l *ledger) undo(r *release) {
	if _, reused := l.allocations.get(r.key); r.destroyed {
		l.noteTeardownRelease(r)
	} else if r.hasAllocation && !reused {
		l.put(r.key, r.allocation)
		l.debit(r.allocation)
		for address, b := range r.blocks {
			l.putBlock(address, b, l.accounts[r.allocation.account].cache)
			l.debit(b.charge)
		}
	}
	if r.imported {
		l.imports[r.key]++
	}
	if r.handle != nil {
		l.addReference(r.key, r.handle.memory)
	}
	for _, m := range r.mappings {
		l.addMapping(m)
	}
	if r.addresses != nil {
		l.undoAbandon(r.addresses)
	}
}

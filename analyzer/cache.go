package analyzer

import "github.com/vramprof/vramprof/internal/model/snapshot"

// The arenas of one origin have an account for their cached bytes. It gains what they gain, and loses what
// the blocks in them take. It is opened after their first account, so its number is never 0.

// fill is what some blocks take from one account of cached bytes.
type fill struct {
	cache uint32
	bytes int64
}

// changeCache does what change does, without all that only allocations need.
func (l *ledger) changeCache(cache uint32, bytes int64) {
	if cache == 0 {
		return
	}
	a := &l.accounts[cache]
	a.device.save(a)
	if a.InUse.Bytes += bytes; !a.changed {
		a.changed = true
		l.changed = append(l.changed, cache)
	}
}

// fillArena takes a new block out of the cache. A block of no bytes counts as one in its arena.
func (l *ledger) fillArena(b block, cache uint32) {
	l.layer.arenas.put(b.arena, fill{cache, l.layer.arenas.at(b.arena).bytes + int64(max(b.size, 1))})
	l.changeCache(cache, -int64(b.size))
}

func (l *ledger) emptyArena(b block) {
	f := l.layer.arenas.at(b.arena)
	l.layer.arenas.put(b.arena, fill{f.cache, f.bytes - int64(max(b.size, 1))})
	l.changeCache(f.cache, int64(b.size))
}

// fillMappings takes a new block out of the caches of the mappings under it.
func (l *ledger) fillMappings(address, size uint64) {
	var fills []fill
	if spare := l.layer.spareFills; len(spare) > 0 {
		fills, l.layer.spareFills = spare[len(spare)-1][:0], spare[:len(spare)-1]
	}
	for _, m := range l.mappings[max(l.mappingAt(address), 0):] {
		if m.address >= address+size {
			break
		}
		from, to := max(m.address, address), min(m.address+m.size, address+size)
		if m.memory == nil || to <= from {
			continue
		}
		if cache := l.accounts[m.memory.account].cache; len(fills) == 0 || fills[len(fills)-1].cache != cache {
			fills = append(fills, fill{cache: cache})
		}
		fills[len(fills)-1].bytes += int64(to - from)
	}
	for _, f := range fills {
		l.changeCache(f.cache, -f.bytes)
	}
	l.layer.mapped.put(address, fills)
}

func (l *ledger) emptyMappings(address uint64) {
	fills := l.layer.mapped.at(address)
	for _, f := range fills {
		l.changeCache(f.cache, f.bytes)
	}
	l.layer.mapped.delete(address)
	l.layer.spareFills = append(l.layer.spareFills, fills)
}

// noteTeardownBlock notes that teardown frees a block that is still in the ledger. A sign of -1 takes that back.
func (l *ledger) noteTeardownBlock(address uint64, b block, sign int64) {
	l.noteTeardownAmount(b.account, snapshot.Amount{Objects: sign, Bytes: sign * int64(b.size)})
	if b.arena != 0 {
		l.noteTeardownFill(fill{l.layer.arenas.at(b.arena).cache, int64(b.size)}, sign)
		return
	}
	for _, f := range l.layer.mapped.at(address) {
		l.noteTeardownFill(f, sign)
	}
}

func (l *ledger) noteTeardownFill(f fill, sign int64) {
	if f.cache != 0 {
		l.noteTeardownAmount(f.cache, snapshot.Amount{Bytes: -sign * f.bytes})
	}
}

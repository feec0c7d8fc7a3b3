package analyzer

import (
	"math"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// The arenas of one origin have an account for their cached bytes. It gains what they gain, and loses what
// the blocks in them take. It is opened after their first account, so its number is never 0.

// straddles stands for the cache of a block that lies in mappings of several origins.
const straddles = math.MaxUint32

// fill is the part of a block that it takes from one account of cached bytes.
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

// moveCache gives a block's bytes to the cache, or with a sign of -1 takes them from it.
func (l *ledger) moveCache(address uint64, b block, sign int64) {
	if b.cache != straddles {
		l.changeCache(b.cache, sign*int64(b.size))
		return
	}
	for _, f := range l.layer.straddlers[address] {
		l.changeCache(f.cache, sign*f.bytes)
	}
}

// cacheUnder returns the cache of a new block in mapped memory.
func (l *ledger) cacheUnder(address, size uint64) uint32 {
	var few [4]fill
	fills, end := few[:0], address+size
	for _, m := range l.mappings[max(l.mappingAt(address), 0):] {
		if m.address >= end {
			break
		}
		from, to := max(m.address, address), min(m.address+m.size, end)
		if m.memory == nil || to <= from {
			continue
		}
		if cache := l.accounts[m.memory.account].cache; len(fills) == 0 || fills[len(fills)-1].cache != cache {
			fills = append(fills, fill{cache: cache})
		}
		fills[len(fills)-1].bytes += int64(to - from)
	}
	if len(fills) == 1 && fills[0].bytes == int64(size) {
		return fills[0].cache
	}
	l.layer.straddlers[address] = append([]fill(nil), fills...)
	return straddles
}

// noteTeardownBlock notes that teardown frees a block that is still in the ledger. A sign of -1 takes that back.
func (l *ledger) noteTeardownBlock(address uint64, b block, sign int64) {
	l.noteTeardownAmount(b.account, snapshot.Amount{Objects: sign, Bytes: sign * int64(b.size)})
	fills := []fill{{b.cache, int64(b.size)}}
	if b.cache == straddles {
		fills = l.layer.straddlers[address]
	}
	for _, f := range fills {
		if f.cache != 0 {
			l.noteTeardownAmount(f.cache, snapshot.Amount{Bytes: -sign * f.bytes})
		}
	}
}

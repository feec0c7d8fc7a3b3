package analyzer

import (
	"slices"
	"sort"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// sleep follows arenas whose memory is unmapped while their allocator still has
// the addresses, as in vLLM's sleep mode. A block is asleep, and not in use, as
// long as any part of it lies in such a hole.
type sleep struct {
	holes    []hole // by address
	sleepers table[sleeper]
	// order has the addresses of all blocks in mapped memory, asleep or not. It
	// is made when needed, so that a run of unmaps takes only one sort.
	order   []uint64
	ordered bool
}

// hole is a range of an arena that has no memory.
type hole struct {
	start, end uint64
	account    uint32 // that of the memory which it had
}

type sleeper struct {
	charge
	// freedInEpoch is the ledger's epoch if teardown took its memory, or else 0.
	freedInEpoch uint64
}

// holesIn returns the positions of the holes that overlap a range.
func (s *sleep) holesIn(start, end uint64) (from, to int) {
	from = sort.Search(len(s.holes), func(i int) bool { return s.holes[i].end > start })
	for to = from; to < len(s.holes) && s.holes[to].start < end; {
		to++
	}
	return from, to
}

func (s *sleep) holeUnder(address, size uint64) (hole, bool) {
	if from, to := s.holesIn(address, address+size); from < to {
		return s.holes[from], true
	}
	return hole{}, false
}

// takeHoles removes the parts of holes that are in a range, and returns them.
func (s *sleep) takeHoles(start, end uint64) []hole {
	from, to := s.holesIn(start, end)
	if from == to || end <= start {
		return nil
	}
	taken := slices.Clone(s.holes[from:to])
	var rest []hole
	if first := &taken[0]; first.start < start {
		rest, first.start = append(rest, hole{first.start, start, first.account}), start
	}
	if last := &taken[len(taken)-1]; last.end > end {
		rest, last.end = append(rest, hole{end, last.end, last.account}), end
	}
	s.holes = slices.Replace(s.holes, from, to, rest...)
	return taken
}

func (l *ledger) addHole(h hole) {
	if len(l.holes) >= maxHandles {
		l.exceeded[handleLimit] = true
	} else if h.start < h.end {
		l.takeHoles(h.start, h.end)
		at, _ := l.holesIn(h.start, h.end)
		l.holes = slices.Insert(l.holes, at, h)
	}
}

// blocksIn returns the addresses of the blocks in mapped memory that overlap a range.
func (l *ledger) blocksIn(start, end uint64) []uint64 {
	if l.layer == nil {
		return nil
	}
	if !l.ordered {
		l.order, l.ordered = l.sleepers.addresses(), true
		for address, b := range l.layer.blocks.all() {
			if b.arena == 0 {
				l.order = append(l.order, address)
			}
		}
		slices.Sort(l.order)
	}
	from, _ := slices.BinarySearch(l.order, start)
	if from > 0 {
		if before := l.order[from-1]; start-before < max(l.layer.blocks.at(before).size, l.sleepers.at(before).size) {
			from--
		}
	}
	to, _ := slices.BinarySearch(l.order, end)
	return l.order[from:max(from, to)]
}

// unmapArena takes a mapping that is about to go.
func (l *ledger) unmapArena(m mapping) {
	if m.memory == nil || !l.accounts[m.memory.account].Arena {
		return
	}
	l.addHole(hole{m.address, m.address + m.size, m.memory.account})
	for _, address := range l.blocksIn(m.address, m.address+m.size) {
		b, awake := l.layer.blocks.get(address)
		if !awake {
			continue
		}
		s := sleeper{charge: b.charge}
		if l.teardown != running {
			l.noteTeardownBlock(address, b, 1)
			s.freedInEpoch = l.epoch
		}
		l.removeBlock(address, b)
		l.addSleeper(address, s)
	}
}

func (l *ledger) addSleeper(address uint64, s sleeper) {
	if l.sleepers.count >= maxLive {
		l.exceeded[liveLimit] = true
		return
	}
	l.sleepers.put(address, s)
}

// allocAsleep takes a block that is handed out of a hole.
func (l *ledger) allocAsleep(address uint64, origin event.Origin, size uint64) {
	l.resume()
	c := charge{size: size, account: l.account(origin, size)}
	l.accounts[c.account].Allocated.Add(c.amount())
	l.change(c.account, snapshot.Amount{}) // so that the next tick has it
	l.advance()
	l.addSleeper(address, sleeper{charge: c})
}

// remapArena takes a new mapping. Memory that fills a hole is that allocator's
// arena, no matter who made it. Memory in another place, such as the host, fills none.
func (l *ledger) remapArena(m mapping) {
	h, found := l.holeUnder(m.address, m.size)
	if !found || m.memory == nil {
		return
	}
	was, now := l.accounts[h.account].Origin, l.accounts[m.memory.account].Origin
	if !now.OnDevice() || now.Device != was.Device || now.Arena && now.Allocator != was.Allocator {
		return
	}
	l.claim(&m.memory.charge, was)
	l.takeHoles(m.address, m.address+m.size)
	for _, address := range l.blocksIn(m.address, m.address+m.size) {
		s, asleep := l.sleepers.get(address)
		if _, lacksMemory := l.holeUnder(address, s.size); !asleep || lacksMemory {
			continue
		}
		l.sleepers.delete(address)
		l.debit(s.charge)
		l.putBlock(address, block{charge: s.charge}, 0)
		if s.freedInEpoch == l.epoch {
			l.noteTeardownBlock(address, l.layer.blocks.at(address), -1)
		}
	}
}

// abandoned is the sleeping blocks at addresses that have been given back to CUDA. CUDA
// may give them to any other caller next.
type abandoned struct {
	holes    []hole
	sleepers map[uint64]sleeper
}

func (l *ledger) abandon(start, end uint64) *abandoned {
	a := &abandoned{holes: l.takeHoles(start, end), sleepers: map[uint64]sleeper{}}
	if len(a.holes) == 0 {
		return a
	}
	for _, address := range l.blocksIn(start, end) {
		if s, asleep := l.sleepers.get(address); asleep {
			a.sleepers[address] = s
			l.trust[l.accounts[s.account].Allocator].unfollowed = true
			l.sleepers.delete(address)
			l.ordered = false
		}
	}
	return a
}

func (l *ledger) undoAbandon(a *abandoned) {
	for _, h := range a.holes {
		l.addHole(h)
	}
	for address, s := range a.sleepers {
		l.addSleeper(address, s)
		l.ordered = false
	}
}

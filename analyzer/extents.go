package analyzer

import (
	"cmp"
	"slices"
	"sort"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// extent is the addresses of an arena or a block.
type extent struct {
	address, size uint64
	account       uint32
	mapped        bool // it is one arena with the mappings next to it
}

// departed lets a device tell what lay where at its peak of used bytes, though
// nothing is copied at a peak. Each new extent gets the number of the latest
// peak, so it was there at any later one. Extents that are freed after a peak are
// kept here until the next peak.
type departed struct {
	peak    uint64
	extents []extent
}

// latestPeak returns the number that a new extent of an account gets.
func (l *ledger) latestPeak(account uint32) uint64 {
	if d := l.accounts[account].device; d != nil {
		return d.layers[snapshot.Used].number
	}
	return 0
}

// depart is called once an extent has been credited, which may make a peak.
func (l *ledger) depart(e extent, born uint64) {
	l.noteGone(e)
	a, peak := &l.accounts[e.account], l.latestPeak(e.account)
	if a.Allocator == allocators.CUDA || born >= peak {
		return
	}
	d := &a.device.departed
	if d.peak != peak {
		d.peak, d.extents = peak, d.extents[:0]
	}
	d.extents = append(d.extents, e)
}

func (c charge) at(address uint64) (e extent, born uint64) {
	return extent{address: address, size: c.size, account: c.account}, c.born
}

// extent is only for a mapping of our own memory, which may have turned out to
// be an arena after it was mapped.
func (m mapping) extent() (e extent, born uint64) {
	return extent{m.address, m.size, m.memory.account, true}, max(m.born, m.memory.born)
}

// eachExtent visits the process's live arenas and blocks on GPUs, in no particular order.
func (l *ledger) eachExtent(visit func(e extent, born uint64)) {
	if !slices.ContainsFunc(l.own, func(i uint32) bool { return l.accounts[i].Arena }) {
		return
	}
	for address, c := range l.allocations.all() {
		if a := &l.accounts[c.account]; a.Arena && a.OnDevice() {
			visit(c.at(address))
		}
	}
	for _, m := range l.mappings {
		if m.memory != nil && l.accounts[m.memory.account].Arena {
			visit(m.extent())
		}
	}
	if l.layer != nil {
		for address, b := range l.layer.blocks.all() {
			visit(b.at(address))
		}
	}
}

// extentsAt returns what lay on a device at its latest peak. With a number that
// no peak has yet, that is what lies there now.
func (a *Analyzer) extentsAt(d *device, peak uint64) []extent {
	var all []extent
	if d.departed.peak == peak {
		all = slices.Clone(d.departed.extents)
	}
	for _, l := range a.live {
		if !slices.ContainsFunc(l.own, func(i uint32) bool { return l.accounts[i].device == d }) {
			continue
		}
		l.eachExtent(func(e extent, born uint64) {
			if born < peak && a.accounts[e.account].device == d {
				all = append(all, e)
			}
		})
	}
	return all
}

// arena is a stretch of memory that one block could fill.
type arena struct {
	extent
	blocks           []extent // by address
	used, largestGap int64
}

// arenasAmong returns the arenas among one process's extents, by address and with their blocks.
func (a *Analyzer) arenasAmong(extents []extent) (arenas []arena) {
	slices.SortFunc(extents, func(x, y extent) int { return cmp.Compare(x.address, y.address) })
	blocks := extents[:0]
	for _, e := range extents {
		switch last := len(arenas) - 1; {
		case !a.accounts[e.account].Arena:
			blocks = append(blocks, e)
		case last >= 0 && e.mapped && arenas[last].mapped && arenas[last].address+arenas[last].size == e.address:
			arenas[last].size += e.size
		default:
			arenas = append(arenas, arena{extent: e})
		}
	}
	for i := range arenas {
		r := &arenas[i]
		// A block lies in no arena if its arena is from before an attach.
		blocks = blocks[sort.Search(len(blocks), func(i int) bool { return blocks[i].address >= r.address }):]
		r.blocks = blocks[:sort.Search(len(blocks), func(i int) bool { return blocks[i].address-r.address >= r.size })]
		blocks = blocks[len(r.blocks):]
		end := r.address
		for _, b := range r.blocks {
			r.used, r.largestGap, end = r.used+int64(b.size), max(r.largestGap, int64(b.address-end)), b.address+b.size
		}
		r.largestGap = max(r.largestGap, int64(r.address+r.size-end))
	}
	return arenas
}

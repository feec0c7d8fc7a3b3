package debuginfo

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sort"
)

const maxSpans = 1 << 22

// index maps addresses to units.
type index struct {
	spans []span // sorted and disjoint
	// listed holds the units that .debug_aranges covers; nil until that is read.
	listed   map[uint64]bool
	complete bool // the other units have been added too
}

type span struct{ low, high, unit uint64 }

// group is the addresses of one lookup that lie in one unit.
type group struct {
	unit      uint64
	addresses []uint64
	positions []int // in the lookup
}

func (d *Data) groupByUnit(addresses []uint64) []group {
	groups := make(map[uint64]group)
	for i, address := range addresses {
		if unit, ok := d.findUnit(address); ok {
			g := groups[unit]
			groups[unit] = group{unit, append(g.addresses, address), append(g.positions, i)}
		}
	}
	return slices.SortedFunc(maps.Values(groups), func(a, b group) int { return cmp.Compare(a.unit, b.unit) })
}

func (d *Data) findUnit(address uint64) (unit uint64, ok bool) {
	if d.index.listed == nil {
		d.indexListedUnits()
	}
	if unit, ok = d.index.find(address); ok || d.index.complete {
		return unit, ok
	}
	// Clang lists none of its units, and a file can mix compilers.
	d.indexOtherUnits()
	return d.index.find(address)
}

func (d *Data) indexListedUnits() {
	const tupleSize = 2 * addressSize
	d.index.listed = make(map[uint64]bool)
	c := d.addrRanges
	for c.Seek(0); len(d.index.listed) < maxUnits && d.work.spend(1); {
		start := c.Offset()
		end, offsetSize := c.InitialLength()
		version, unit, pointerSize, segmentSize := c.U16(), c.Uint(offsetSize), c.U8(), c.U8()
		if c.Err() != nil || version != 2 || pointerSize != addressSize || segmentSize != 0 {
			break
		}
		c.Skip((start - c.Offset()) % tupleSize)
		for c.Offset()+tupleSize <= end && c.Err() == nil && d.work.spend(1) {
			if low, size := c.U64(), c.U64(); low >= d.codeStart && low+size > low {
				d.index.add(span{low, low + size, unit})
				d.index.listed[unit] = true
			}
		}
		c.Seek(end)
	}
	d.index.normalize()
}

func (d *Data) indexOtherUnits() {
	d.findUnits(math.MaxUint64)
	for i := range d.unitEnds {
		offset := d.unitStart(i)
		if d.index.listed[offset] {
			continue
		}
		d.trimCache(softCacheLimit / 16)
		if u := d.readUnit(offset); u != nil {
			u.eachRange(&u.root, func(low, high uint64) { d.index.add(span{low, high, offset}) })
		}
	}
	d.index.normalize()
	d.index.complete = true
}

func (x *index) add(s span) {
	if len(x.spans) < maxSpans {
		x.spans = append(x.spans, s)
	}
}

// normalize sorts the spans, merges neighbors and removes overlaps. Units overlap
// where the linker kept one copy of an inline function, and then any of those units
// gives the right answer.
func (x *index) normalize() {
	slices.SortFunc(x.spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.low, b.low), cmp.Compare(a.unit, b.unit))
	})
	kept := x.spans[:0]
	for _, s := range x.spans {
		if len(kept) > 0 {
			last := &kept[len(kept)-1]
			if s.low = max(s.low, last.high); s.low >= s.high {
				continue
			}
			if s.unit == last.unit && s.low == last.high {
				last.high = s.high
				continue
			}
		}
		kept = append(kept, s)
	}
	x.spans = slices.Clone(kept)
}

func (x *index) find(address uint64) (unit uint64, ok bool) {
	i := sort.Search(len(x.spans), func(i int) bool { return x.spans[i].high > address })
	if i == len(x.spans) || x.spans[i].low > address {
		return 0, false
	}
	return x.spans[i].unit, true
}

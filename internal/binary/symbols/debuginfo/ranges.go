package debuginfo

import (
	"math"
	"slices"
)

// Range list entries (DW_RLE_*).
const (
	rleBaseAddressx = 1
	rleStartxEndx   = 2
	rleStartxLength = 3
	rleOffsetPair   = 4
	rleBaseAddress  = 5
	rleStartEnd     = 6
	rleStartLength  = 7
)

// eachRange calls visit with each range of code that an entry covers.
func (u *unit) eachRange(e *entry, visit func(low, high uint64)) {
	live := func(low, high uint64) {
		if low >= u.data.codeStart && low < high {
			visit(low, high)
		}
	}
	list, high := e.values[atRanges], e.values[atHighPC]
	switch {
	case list.class != absent && u.version >= 5:
		u.readRangeList(list, live)
	case list.class != absent:
		u.readRanges(list.n, live)
	case high.class == number:
		low := u.address(e.values[atLowPC])
		live(low, low+high.n)
	case high.class != absent:
		live(u.address(e.values[atLowPC]), u.address(high))
	}
}

// readRanges reads a list in .debug_ranges.
func (u *unit) readRanges(offset uint64, visit func(low, high uint64)) {
	base := u.address(u.root.values[atLowPC])
	c := u.data.ranges
	for c.Seek(offset); u.data.work.spend(1); {
		switch low, high := c.U64(), c.U64(); {
		case c.Err() != nil, low == 0 && high == 0:
			return
		case low == math.MaxUint64:
			base = high
		default:
			visit(base+low, base+high)
		}
	}
}

// readRangeList reads a list in .debug_rnglists.
func (u *unit) readRangeList(list value, visit func(low, high uint64)) {
	c := u.data.rangeLists
	if list.class == rangeListIndex {
		table := u.root.values[atRnglistsBase].n
		c.Seek(table + list.n*u.offsetSize)
		if list.n = table + c.Uint(u.offsetSize); c.Err() != nil {
			return
		}
	}
	indexed := func() uint64 { return u.address(value{addressIndex, c.ULEB()}) }
	base := u.address(u.root.values[atLowPC])
	for c.Seek(list.n); u.data.work.spend(1); {
		var low, high uint64
		switch c.U8() {
		case rleBaseAddressx:
			base = indexed()
		case rleBaseAddress:
			base = c.U64()
		case rleOffsetPair:
			low, high = base+c.ULEB(), base+c.ULEB()
		case rleStartxEndx:
			low, high = indexed(), indexed()
		case rleStartEnd:
			low, high = c.U64(), c.U64()
		case rleStartxLength:
			low = indexed()
			high = low + c.ULEB()
		case rleStartLength:
			low = c.U64()
			high = low + c.ULEB()
		default:
			return
		}
		if c.Err() == nil {
			visit(low, high)
		}
	}
}

// within returns the positions of the sorted addresses that lie in a range.
func (d *Data) within(addresses []uint64, low, high uint64) (from, to int) {
	from, _ = slices.BinarySearch(addresses, low)
	to, _ = slices.BinarySearch(addresses, high)
	if to <= from || !d.work.spend(to-from) {
		return 0, 0
	}
	return from, to
}

package pyobject

import "math/bits"

// Python takes blocks of up to largestSmall bytes from pools of its own, and larger ones from malloc.
const largestSmall, smallAlignment = 512, 16

func small(size uint64) uint64 {
	if size > largestSmall {
		return 0
	}
	return (size + smallAlignment - 1) &^ (smallAlignment - 1)
}

// SmallBytes returns about how much an object takes in Python's pools, with the tables that belong to it alone.
func (r *Reader) SmallBytes(object uint64) uint64 {
	t := r.TypeOf(object)
	if t == nil {
		return 0
	}
	const collectorHeader, dictHeader = 16, 16
	size, length, tables := t.BasicSize, r.Word(object+objectSize), uint64(0)
	if t.flags&isCollected != 0 {
		size += collectorHeader
	}
	if r.python.Minor >= 11 && t.flags&hasManagedDict != 0 {
		size += dictHeader
		if _, values := r.attributes(object, t); values != 0 {
			tables = small(wordSize * (r.keyTable(r.Word(t.Address+r.layout.SharedKeys)).length + 2))
		}
	}
	switch {
	case t.flags&isString != 0:
		size = r.stringBytes(object, length)
	case t.flags&isInt != 0 && r.python.Minor >= 12:
		size += length >> 3 * t.itemSize
	case t.flags&isList != 0:
		const capacityAt = 32
		tables += small(r.Word(object+capacityAt) * wordSize)
	case t.flags&isDict != 0 && length > 0:
		tables += small(r.dictTableBytes(object))
	default:
		size += uint64(max(int64(length), -int64(length))) * t.itemSize
	}
	return small(size) + tables
}

func (r *Reader) stringBytes(object, length uint64) uint64 {
	const isASCII, widthShift = 1 << 6, 2
	state, header, moreHeader := uint64(r.Byte(object+stringState)), uint64(48), uint64(24)
	if r.python.Minor >= 12 {
		header, moreHeader = 40, 16
	}
	if state&isASCII == 0 {
		header += moreHeader
	}
	return header + (length+1)*(state>>widthShift&7)
}

// A dict has room for entries for two thirds of the places in its index. Their number is a power of two.
func (r *Reader) dictTableBytes(dict uint64) uint64 {
	keys := r.Word(dict + dictKeys)
	table := r.keyTable(keys)
	if r.Word(dict+dictValues) != 0 { // the keys belong to the class
		return (table.length + 2) * wordSize
	}
	const fewestPlaces = 8
	places := max(uint64(1)<<bits.Len64(table.length*3/2-1), fewestPlaces)
	return table.first - keys + places*2/3*table.stride
}

// UncountedKeys calls visit for the keys of a dict that Scan leaves out, because all are strings.
func (r *Reader) UncountedKeys(dict uint64, visit func(key uint64)) {
	if r.has(dict, isDict) && r.Word(dict+dictValues) == 0 && r.keyTable(r.Word(dict+dictKeys)).onlyStrings {
		for key := range r.Items(dict) {
			visit(key)
		}
	}
}

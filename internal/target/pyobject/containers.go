package pyobject

import "iter"

// maxItems is the length above which a container is taken for damaged.
const maxItems = 1 << 31

// Len returns the number of items in a list, tuple or dict.
func (r *Reader) Len(object uint64) int {
	if length := r.Word(object + objectSize); length < maxItems && r.has(object, isList|isTuple|isDict) {
		return int(length)
	}
	return 0
}

// Elements yields the elements of a list or tuple.
func (r *Reader) Elements(object uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		switch {
		case r.has(object, isTuple):
			r.array(object+r.layout.TupleItems, r.Word(object+objectSize), wordSize, yield)
		case r.has(object, isList):
			r.array(r.Word(object+listItems), r.Word(object+objectSize), wordSize, yield)
		}
	}
}

// array yields the pointers in an array that are not null.
func (r *Reader) array(start, length, stride uint64, yield func(uint64) bool) {
	if length >= maxItems {
		return
	}
	for i := range length {
		element, ok := r.word(start + i*stride)
		if !ok || !r.spend() || element != 0 && !yield(element) {
			return
		}
	}
}

// Items yields the keys and values of a dict, or of an instance of a subclass such as OrderedDict.
func (r *Reader) Items(dict uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(key, value uint64) bool) {
		if r.has(dict, isDict) {
			r.entries(r.Word(dict+dictKeys), r.Word(dict+dictValues), yield)
		}
	}
}

// Item returns the value for a key that is a str, or 0.
func (r *Reader) Item(dict uint64, key string) uint64 {
	for k, value := range r.Items(dict) {
		if r.equals(k, key) {
			return value
		}
	}
	return 0
}

// keyTable is where the entries of a dict are. Each is a key and then its value.
type keyTable struct {
	first, length, stride uint64
	onlyStrings           bool
}

func (r *Reader) keyTable(keys uint64) keyTable {
	// An index of the entries comes before them, and an entry may begin with a hash.
	if r.python.Minor < 11 {
		const sizeAt, lengthAt, indexAt = 8, 32, 40
		size, width := r.Word(keys+sizeAt), uint64(1)
		for width < wordSize && size >= 1<<(8*width) {
			width *= 2
		}
		return keyTable{keys + indexAt + size*width + wordSize, r.Word(keys + lengthAt), 3 * wordSize, false}
	}
	const indexBitsAt, kindAt, lengthAt, indexAt = 9, 10, 24, 32
	entries, length := keys+indexAt+1<<r.Byte(keys+indexBitsAt), r.Word(keys+lengthAt)
	if r.Byte(keys+kindAt) == 0 {
		return keyTable{entries + wordSize, length, 3 * wordSize, false}
	}
	return keyTable{entries, length, 2 * wordSize, true}
}

// entries yields the items of a table. The instances of a class share their keys, and each has its own values.
func (r *Reader) entries(keys, values uint64, yield func(key, value uint64) bool) {
	r.slots(keys, values, func(keyAt, valueAt uint64) bool { return yield(r.Word(keyAt), r.Word(valueAt)) })
}

// slots is like entries, but yields the addresses at which the keys and values are stored.
func (r *Reader) slots(keys, values uint64, yield func(keyAt, valueAt uint64) bool) {
	table := r.keyTable(keys)
	if values != 0 && r.python.Minor >= 13 {
		table.length = min(table.length, uint64(r.Byte(values))) // the capacity
		values += wordSize
	}
	if table.length >= maxItems {
		return
	}
	for i := range table.length {
		entry := table.first + i*table.stride
		key, ok := r.word(entry)
		if !ok || !r.spend() {
			return
		}
		at := entry + wordSize
		if values != 0 {
			at = values + i*wordSize
		}
		if key != 0 && r.Word(at) != 0 && !yield(entry, at) {
			return
		}
	}
}

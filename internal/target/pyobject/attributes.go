package pyobject

import "iter"

// Attr returns an attribute that is stored in an object itself, in its __dict__ or in a slot, or 0.
// It runs no property and no __getattr__, and does not look in the class.
func (r *Reader) Attr(object uint64, name string) uint64 {
	t := r.TypeOf(object)
	if t == nil {
		return 0
	}
	for _, m := range t.allMembers() {
		if m.name == name {
			return r.Word(object + m.offset)
		}
	}
	for key, value := range r.Attrs(object) {
		if r.equals(key, name) {
			return value
		}
	}
	return 0
}

// Attrs yields the names and values in an object's __dict__, also if Python has not made that dict yet.
func (r *Reader) Attrs(object uint64) iter.Seq2[uint64, uint64] {
	return func(yield func(name, value uint64) bool) {
		t := r.TypeOf(object)
		if t == nil {
			return
		}
		if dict, values := r.attributes(object, t); values != 0 {
			r.entries(r.Word(t.Address+r.layout.SharedKeys), values, yield)
		} else {
			r.Items(dict)(yield)
		}
	}
}

// A managed dict is in front of the object and of the collector's header.
const dictBefore, valuesBefore = 24, 32

// attributes returns an object's dict, or else the values that belong to the shared keys of its class.
func (r *Reader) attributes(object uint64, t *Type) (dict, values uint64) {
	if r.python.Minor < 11 || t.flags&hasManagedDict == 0 {
		return r.plainDict(object, t), 0
	}
	const validAt = 3
	dict = r.Word(object - dictBefore)
	switch minor := r.python.Minor; {
	case minor == 12 && dict&1 != 0:
		return 0, dict + 1
	case dict != 0:
		return dict, 0
	case minor == 11:
		return 0, r.Word(object - valuesBefore)
	case minor >= 13 && t.flags&hasInlineValues != 0 && r.Byte(object+t.BasicSize+validAt) != 0:
		return 0, object + t.BasicSize
	}
	return 0, 0
}

func (r *Reader) plainDict(object uint64, t *Type) uint64 {
	if t.dictOffset == 0 {
		return 0
	}
	if t.dictOffset < 0 { // counted from the end of the items
		length := int64(r.Word(object + objectSize))
		object += (t.BasicSize + uint64(max(length, -length))*t.itemSize + wordSize - 1) &^ (wordSize - 1)
	}
	return r.Word(object + uint64(t.dictOffset))
}

package pyobject

// The methods in this file also give the addresses of the words that a result rests on. Starting from an
// object that is alive, each of those words shows that the memory of the next is in use. While none of them
// has changed, the result is still true.

// AttrWords returns an attribute in an object's __dict__, or 0.
func (r *Reader) AttrWords(object uint64, name string) (value uint64, words []uint64) {
	t := r.TypeOf(object)
	if t == nil {
		return 0, nil
	}
	dict, values := r.attributes(object, t)
	switch managed := r.python.Minor >= 11 && t.flags&hasManagedDict != 0; {
	case !managed && t.dictOffset > 0:
		words = []uint64{object + uint64(t.dictOffset)}
	case !managed:
		return 0, nil
	case r.python.Minor == 11 && dict == 0:
		words = []uint64{object - valuesBefore}
	default:
		words = []uint64{object - dictBefore}
	}
	keys := r.Word(t.Address + r.layout.SharedKeys)
	if values == 0 {
		if !r.has(dict, isDict) {
			return 0, nil
		}
		keys, values = r.Word(dict+dictKeys), r.Word(dict+dictValues)
		words = append(words, r.valuesWord(dict))
	}
	r.slots(keys, values, func(keyAt, valueAt uint64) bool {
		if r.equals(r.Word(keyAt), name) {
			value, words = r.Word(valueAt), append(words, valueAt)
		}
		return value == 0
	})
	return value, words
}

// valuesWord returns the address of a dict's pointer to the memory that has its values.
func (r *Reader) valuesWord(dict uint64) uint64 {
	if r.Word(dict+dictValues) != 0 {
		return dict + dictValues
	}
	return dict + dictKeys
}

// KeyWords returns the first key under which a dict has a value, or 0.
func (r *Reader) KeyWords(dict, value uint64) (key uint64, words []uint64) {
	if !r.has(dict, isDict) || r.Word(dict+dictValues) != 0 {
		return 0, nil
	}
	r.slots(r.Word(dict+dictKeys), 0, func(keyAt, valueAt uint64) bool {
		if r.Word(valueAt) == value {
			key, words = r.Word(keyAt), []uint64{dict + dictKeys, valueAt, keyAt}
		}
		return key == 0
	})
	return key, words
}

// TextWords returns the words that tell a str from others at its address.
func (r *Reader) TextWords(object uint64) (words []uint64) {
	const hashAt, compactASCII, maxWords = 24, 3 << 5, 8
	if r.Word(object+hashAt) != ^uint64(0) {
		return []uint64{object + hashAt}
	}
	words = []uint64{object + objectSize}
	text, length := object+uint64(r.python.WideText), r.Word(object+objectSize)
	if r.Byte(object+stringState)&compactASCII == compactASCII {
		text = object + uint64(r.python.ASCIIText)
	}
	// Numbered names differ at their ends.
	for end := (length + wordSize - 1) / wordSize; end > 0 && len(words) <= maxWords; end-- {
		words = append(words, text+(end-1)*wordSize)
	}
	return words
}

// ClassWords returns the words that tell an object's class from others.
func (r *Reader) ClassWords(object uint64) []uint64 {
	const maxWords = 4
	t := r.TypeOf(object)
	if t == nil {
		return nil
	}
	words := []uint64{object + objectType, t.Address + typeName}
	name := r.Word(t.Address + typeName)
	for at := (name + uint64(len(t.Name))) &^ (wordSize - 1); at+wordSize > name && len(words) < 2+maxWords; at -= wordSize {
		words = append(words, at)
	}
	return words
}

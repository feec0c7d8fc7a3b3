// Package pyobject reads the objects of a CPython process from outside. An object is its address.
//
// The memory may hold anything, and may change. No method fails: what cannot be read, or is not of the
// expected type, gives a zero value or no items.
package pyobject

import (
	"io"

	"github.com/vramprof/vramprof/internal/target/cpython"
)

// Reader reads one process. It keeps a copy of what it has read, so it must be replaced after the process
// has run. It is not safe for concurrent use.
type Reader struct {
	memory
	python *cpython.Layout
	layout *layout
	types  map[uint64]*Type
	// recentTypes is a faster way to most of types.
	recentTypes [256]*Type
	texts       map[uint64]string
	scanner     scanner
	// left is the number of items that may still be read. Damaged containers can claim any length.
	left int64
}

// defaultLimit is more items than a walk reads in a minute.
const defaultLimit = 1 << 29

// New returns a reader for a process that runs a supported Python.
func New(source io.ReaderAt, python *cpython.Layout) *Reader {
	return &Reader{
		memory: memory{source: source, blocks: map[uint64]*block{}},
		python: python, layout: layouts[python.Minor],
		types: map[uint64]*Type{}, texts: map[uint64]string{}, left: defaultLimit,
	}
}

// Limit sets how many more items of containers may be read. After that, all containers seem empty.
func (r *Reader) Limit(items int64) { r.left = items }

// Exhausted reports whether the limit has been reached.
func (r *Reader) Exhausted() bool { return r.left <= 0 }

func (r *Reader) spend() bool {
	r.left--
	return r.left >= 0
}

// Text returns the value of a str. A very long one is cut.
func (r *Reader) Text(object uint64) string {
	const maxKept, maxKeptLength = 1 << 18, 128
	text, known := r.texts[object]
	if !known && r.has(object, isString) {
		text = r.python.Text(r, object)
		r.left -= int64(len(text) / wordSize)
		if len(r.texts) < maxKept && len(text) <= maxKeptLength {
			r.texts[object] = text
		}
	}
	return text
}

// equals reports whether an object is a str with this value, which must be ASCII.
func (r *Reader) equals(object uint64, text string) bool {
	return r.Word(object+objectSize) == uint64(len(text)) && r.Text(object) == text
}

// IsInterned reports whether an object is an interned str. Python interns the names in source code, and
// the literals that look like names. It does not intern the text that a program reads or computes.
func (r *Reader) IsInterned(object uint64) bool {
	return r.has(object, isString) && r.Byte(object+stringState)&3 != 0
}

// Int returns the value of an int or bool that is smaller than 2**60.
func (r *Reader) Int(object uint64) (value int64, ok bool) {
	if !r.has(object, isInt) {
		return 0, false
	}
	// The sign of the length is that of the number.
	length := int64(r.Word(object + objectSize))
	if r.python.Minor >= 12 {
		length = length >> 3 * (1 - length&3)
	}
	if length < -2 || length > 2 {
		return 0, false
	}
	const digitBits = 30
	for i := max(length, -length) - 1; i >= 0; i-- {
		value = value<<digitBits | int64(r.Word(object+intDigits)>>(32*i)&(1<<digitBits-1))
	}
	if length < 0 {
		value = -value
	}
	return value, true
}

// IsTrue reports whether an object is True, or another int that is not 0.
func (r *Reader) IsTrue(object uint64) bool {
	value, _ := r.Int(object)
	return value != 0
}

// References returns how many references there are to an object. That of an immortal object is very large.
func (r *Reader) References(object uint64) uint32 {
	count := uint32(r.Word(object))
	if t := r.TypeOf(object); t != nil && t.plan().native == entryType && count > 1 {
		return count - 1 // the cache's list of entries is not scanned, as it has the same ones as its dict
	}
	return count
}

// IsAlive reports whether a pointer that may be stale leads to an ordinary object. A freed one has no
// references, or has a pointer in the place of their count.
func (r *Reader) IsAlive(object uint64) bool {
	const maxCount = 1 << 20
	count := r.Word(object)
	return count > 0 && count < maxCount && r.TypeOf(object) != nil
}

func (r *Reader) has(object, flag uint64) bool {
	t := r.TypeOf(object)
	return t != nil && t.flags&flag != 0
}

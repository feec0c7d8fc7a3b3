package event

import (
	"hash/maphash"
	"iter"
	"unique"
)

// Labels is a set of names with values that describes an allocation apart from its stack.
// It is interned: it is one pointer, and equal sets are equal values. The zero value is empty.
//
// Allocations with different labels are counted separately, so a label should have few values.
type Labels struct{ first unique.Handle[label] }

// The names of the labels that describe a tensor.
const (
	ModuleLabel      = "module"
	ModuleClassLabel = "module_class"
	DTypeLabel       = "dtype"
	ShapeLabel       = "shape"
)

// RangeLabel is the name of the label that has the innermost named range.
const RangeLabel = "range"

// label is an element of a list that is sorted by name.
type label struct {
	name, value string
	rest        Labels
}

// With returns the set in which a name has a value. It is too slow to call for every allocation, so keep the result.
func (l Labels) With(name, value string) Labels {
	first := label{name, value, l}
	if l != (Labels{}) {
		switch old := l.first.Value(); {
		case old.name == name:
			first.rest = old.rest
		case old.name < name:
			first = label{old.name, old.value, old.rest.With(name, value)}
		}
	}
	return Labels{unique.Make(first)}
}

// All yields the names and their values, sorted by name.
func (l Labels) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for rest := l; rest != (Labels{}); rest = rest.first.Value().rest {
			if next := rest.first.Value(); !yield(next.name, next.value) {
				return
			}
		}
	}
}

// Get returns a name's value, or "" if the set does not have the name.
func (l Labels) Get(name string) string {
	for other, value := range l.All() {
		if other == name {
			return value
		}
	}
	return ""
}

// Hash is the same for equal sets, inside one process.
func (l Labels) Hash() int {
	if l == (Labels{}) {
		return 0
	}
	return int(maphash.Comparable(seed, l))
}

var seed = maphash.MakeSeed()

// Equal is ==, for libraries that compare structures field by field.
func (l Labels) Equal(other Labels) bool { return l == other }

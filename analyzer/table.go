package analyzer

import (
	"iter"
	"math/bits"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// table maps addresses to blocks. With a million of them, Go's map takes a
// second cache miss for each event, and up to 127 bytes for each.
// The zero value is empty.
type table[V any] struct {
	slots []slot[V] // probed linearly; the address 0 marks a free one
	count int
	null  *V // at the address 0, which only a forged record has
}

type slot[V any] struct {
	address uint64
	value   V
}

func (t *table[V]) home(address uint64) int {
	const goldenRatio = 0x9e3779b97f4a7c15
	h := address * goldenRatio
	i, _ := bits.Mul64((h^h>>32)*goldenRatio, uint64(len(t.slots)))
	return int(i)
}

func (t *table[V]) next(i int) int {
	if i+1 == len(t.slots) {
		return 0
	}
	return i + 1
}

// find returns the slot that has an address, or else the one that would.
func (t *table[V]) find(address uint64) int {
	i := t.home(address)
	for t.slots[i].address != address && t.slots[i].address != 0 {
		i = t.next(i)
	}
	return i
}

func (t *table[V]) get(address uint64) (value V, ok bool) {
	if address == 0 && t.null != nil {
		return *t.null, true
	}
	if address == 0 || t.count == 0 {
		return value, false
	}
	s := &t.slots[t.find(address)]
	return s.value, s.address != 0
}

// at returns the zero value for an address that is absent.
func (t *table[V]) at(address uint64) V {
	value, _ := t.get(address)
	return value
}

func (t *table[V]) put(address uint64, value V) {
	if address == 0 {
		t.null = new(value)
		return
	}
	if 10*(t.count+1) > 7*len(t.slots) {
		t.grow()
	}
	s := &t.slots[t.find(address)]
	if s.address == 0 {
		t.count++
	}
	*s = slot[V]{address, value}
}

func (t *table[V]) grow() {
	old := t.slots
	t.slots = make([]slot[V], len(old)*3/2+16)
	preferHugePages(t.slots)
	for _, s := range old {
		if s.address != 0 {
			t.slots[t.find(s.address)] = s
		}
	}
}

// delete moves later slots up, so that no search ends at the hole.
func (t *table[V]) delete(address uint64) {
	if address == 0 {
		t.null = nil
	}
	if address == 0 || t.count == 0 {
		return
	}
	hole := t.find(address)
	if t.slots[hole].address == 0 {
		return
	}
	for i := t.next(hole); t.slots[i].address != 0; i = t.next(i) {
		if home := t.home(t.slots[i].address); t.distance(home, i) >= t.distance(hole, i) {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = slot[V]{}
	t.count--
}

func (t *table[V]) distance(from, to int) int {
	if to < from {
		return to - from + len(t.slots)
	}
	return to - from
}

// all must not be used to change the table.
func (t *table[V]) all() iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		if t.null != nil && !yield(0, *t.null) {
			return
		}
		for _, s := range t.slots {
			if s.address != 0 && !yield(s.address, s.value) {
				return
			}
		}
	}
}

// where may be used to delete what it yields.
func (t *table[V]) where(test func(V) bool) iter.Seq2[uint64, V] {
	return func(yield func(uint64, V) bool) {
		var found []slot[V]
		for address, value := range t.all() {
			if test(value) {
				found = append(found, slot[V]{address, value})
			}
		}
		for _, s := range found {
			if !yield(s.address, s.value) {
				return
			}
		}
	}
}

// addresses returns them in order.
func (t *table[V]) addresses() []uint64 {
	all := make([]uint64, 0, t.count)
	for address := range t.all() {
		all = append(all, address)
	}
	slices.Sort(all)
	return all
}

// preferHugePages saves most of the page-table walks in lookups of a large table.
func preferHugePages[T any](slots []T) {
	const hugePage = 2 << 20
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&slots[0])), len(slots)*int(unsafe.Sizeof(slots[0])))
	if len(memory) >= 2*hugePage {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // only advice
	}
}

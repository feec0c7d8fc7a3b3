package query

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Totals is memory by its state. Objects count as used.
type Totals struct {
	Used                         snapshot.Amount
	Cached, Context, Preexisting int64
}

// Add counts an amount that is in the given state.
func (t *Totals) Add(state snapshot.State, a snapshot.Amount) {
	switch state {
	case snapshot.StateCached:
		t.Cached += a.Bytes
	case snapshot.StateUnexplained:
		t.Context += a.Bytes
	case snapshot.StatePreexisting:
		t.Preexisting += a.Bytes
	default:
		t.Used.Add(a)
	}
}

// Bytes returns the sum over all states.
func (t Totals) Bytes() int64 { return t.Used.Bytes + t.Cached + t.Context + t.Preexisting }

// Totals adds up a view, which should have only one space.
func (v View) Totals() (t Totals) {
	for i := range v {
		t.Add(v[i].State(), v[i].InUse)
	}
	return t
}

// Group is the entries that share a key.
type Group[K comparable] struct {
	Key K
	Totals
	// Largest is the entry with the most bytes.
	Largest *Entry
}

// GroupBy returns the groups of a view, with the most used bytes first.
func GroupBy[K comparable](v View, keyOf func(*Entry) K) (groups []Group[K]) {
	positions := map[K]int{}
	for i := range v {
		e, key := &v[i], keyOf(&v[i])
		position, known := positions[key]
		if !known {
			position, positions[key] = len(groups), len(groups)
			groups = append(groups, Group[K]{Key: key, Largest: e})
		}
		g := &groups[position]
		if g.Add(e.State(), e.InUse); e.InUse.Bytes > g.Largest.InUse.Bytes {
			g.Largest = e
		}
	}
	slices.SortStableFunc(groups, func(a, b Group[K]) int { return cmp.Compare(b.Used.Bytes, a.Used.Bytes) })
	return groups
}

// ByCategory groups the blocks in use by their category.
func (v View) ByCategory() []Group[string] {
	return GroupBy(v.used(), func(e *Entry) string { return e.Path.Category })
}

// ByPlace groups the blocks in use by the place that a user would change.
func (v View) ByPlace() []Group[stacks.Key] {
	return GroupBy(v.Blocks(), perStack((*stacks.Stack).Place))
}

// BySize groups the blocks in use by their size. It leaves out the entries whose sizes were rounded.
func (v View) BySize() []Group[uint64] {
	exact := v.Blocks().Where(func(e *Entry) bool { return e.InUse.Bytes == e.InUse.Objects*int64(e.Size) })
	return GroupBy(exact, func(e *Entry) uint64 { return e.Size })
}

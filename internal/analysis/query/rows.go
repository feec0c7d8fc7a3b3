package query

import (
	"cmp"
	"iter"
	"slices"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Row is blocks from one place that a reader may take as one thing.
type Row struct {
	snapshot.Amount
	Blocks View
	// Stacks has the row's stacks, the largest first.
	Stacks []Group[*stacks.Stack]
	// Holder is the path that leads to nearly all of the blocks. It is empty if there is none.
	Holder string
	// Sibling is the largest stack of another row from the same place, if that has other callers.
	Sibling *stacks.Stack
}

// copyShare is the share of a place, as a divisor, from which the blocks of one caller and holder get a row of their own.
const copyShare = 5

// passing has the categories whose holders change all through a step, so that they do not tell two copies apart.
var passing = []string{stacks.Activations, stacks.Temporaries, stacks.Workspace}

// Rows returns at most limit rows of the blocks in use, the largest first, and the bytes that are in none of them.
// A place is divided if large parts of it have different callers or holders, as an old and a new model have.
func (v View) Rows(limit int) (rows []Row, rest int64) {
	v = v.used()
	holderOf := v.holderNames()
	for place := range partition(v, perStack((*stacks.Stack).Place)) {
		if len(rows) >= limit && (limit == 0 || place.Totals().Used.Bytes <= rows[limit-1].Bytes) {
			break
		}
		rows = append(rows, rowsOfPlace(place, holderOf)...)
		slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(b.Bytes, a.Bytes) })
	}
	rows, rest = rows[:min(len(rows), limit)], v.Totals().Used.Bytes
	for _, row := range rows {
		rest -= row.Bytes
	}
	return rows, rest
}

func rowsOfPlace(place View, holderOf func(*Entry) string) (rows []Row) {
	type copyKey struct {
		callers stacks.Key
		holder  string
	}
	callers, total := perStack((*stacks.Stack).Callers), place.Totals().Used.Bytes
	var small View
	for part := range partition(place, func(e *Entry) copyKey {
		if slices.Contains(passing, e.Path.Category) {
			return copyKey{callers: callers(e)}
		}
		return copyKey{callers(e), holderOf(e)}
	}) {
		if part.Totals().Used.Bytes >= total/copyShare {
			rows = append(rows, rowOf(part, holderOf))
		} else {
			small = append(small, part...)
		}
	}
	switch {
	case len(small) == 0:
	case len(rows) == 1:
		// There is no second copy, and the line is easier to read as a whole.
		return []Row{rowOf(place, holderOf)}
	default:
		rows = append(rows, rowOf(small, holderOf))
	}
	for i := range rows {
		own := rows[i].Stacks[0].Key.Callers()
		if k := slices.IndexFunc(rows, func(other Row) bool { return other.Stacks[0].Key.Callers() != own }); k >= 0 {
			rows[i].Sibling = rows[k].Stacks[0].Key
		}
	}
	return rows
}

func rowOf(blocks View, holderOf func(*Entry) string) Row {
	row := Row{Amount: blocks.Totals().Used, Blocks: blocks, Stacks: GroupBy(blocks, func(e *Entry) *stacks.Stack { return e.Path })}
	if largest := GroupBy(blocks, holderOf)[0]; NearlyAll(largest.Used.Bytes, row.Bytes) {
		row.Holder = largest.Key
	}
	return row
}

// NearlyAll reports whether a part is so much of a whole that what is true of the part may be said of the whole.
func NearlyAll(part, whole int64) bool { return part >= whole-whole/50 }

// holderNames returns a function that gives an entry's row of Holders.Largest, or "" if no variable is known to hold it.
func (v View) holderNames() func(*Entry) string {
	named := map[string]bool{}
	for _, h := range (Holders{View: v}).Largest() {
		named[h.Path] = h.HasVariable()
	}
	names := map[holders.Path]string{}
	return func(e *Entry) string {
		if e.Holding == nil {
			return ""
		}
		name, known := names[e.Holding.Path]
		if !known {
			path := ""
			for _, part := range e.Holding.Path.Parts() {
				if path += part; named[path] {
					name = path
				}
			}
			names[e.Holding.Path] = name
		}
		return name
	}
}

// perStack works out a key only once for each stack.
func perStack(keyOf func(*stacks.Stack) stacks.Key) func(*Entry) stacks.Key {
	keys := map[*stacks.Stack]stacks.Key{}
	return func(e *Entry) stacks.Key {
		key, known := keys[e.Path]
		if !known {
			key = keyOf(e.Path)
			keys[e.Path] = key
		}
		return key
	}
}

// partition yields the entries of each group, in the order of GroupBy. It copies only those that are asked for.
func partition[K comparable](v View, keyOf func(*Entry) K) iter.Seq[View] {
	type chain struct {
		first, last, length int32
		used                int64
	}
	var chains []chain
	positions, next := map[K]int32{}, make([]int32, len(v))
	for i := range int32(len(v)) {
		key := keyOf(&v[i])
		position, known := positions[key]
		if !known {
			position, positions[key], chains = int32(len(chains)), int32(len(chains)), append(chains, chain{first: i, last: i})
		}
		c := &chains[position]
		next[c.last], c.last, c.length, c.used = i, i, c.length+1, c.used+v[i:i+1].Totals().Used.Bytes
	}
	slices.SortStableFunc(chains, func(a, b chain) int { return cmp.Compare(b.used, a.used) })
	return func(yield func(View) bool) {
		for _, c := range chains {
			part := v
			if len(chains) > 1 {
				part = make(View, 0, c.length)
				for i := c.first; len(part) < int(c.length); i = next[i] {
					part = append(part, v[i])
				}
			}
			if !yield(part) {
				return
			}
		}
	}
}

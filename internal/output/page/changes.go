package page

import (
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// columnWriter adds the changes of rows to the timeline, one column after another.
type columnWriter struct {
	*builder
	column int
	// lastColumns has the column of each row's latest change.
	lastColumns []int
	resident    map[*event.Process]int64
	now         []snapshot.Sample
	// moved has the moves of the column before, by row. They are out of date if mayMove is set.
	moved   map[int]snapshot.Amount
	mayMove bool
}

// addChanges sums each tick into the first column that is not before it.
func (b *builder) addChanges() {
	w := &columnWriter{builder: b, resident: map[*event.Process]int64{}, now: snapshot.Emptied(b.accounts)}
	for tick := range b.ticks {
		for ; b.doc.Times[w.column] < tick.Time; w.column++ {
			w.endColumn()
		}
		w.add(tick)
	}
	w.endColumn()
}

func (w *columnWriter) change(row int, by snapshot.Amount, allocated int64) {
	w.lastColumns = append(w.lastColumns, make([]int, len(w.doc.Rows)-len(w.lastColumns))...)
	r := &w.doc.Rows[row]
	if last := &w.lastColumns[row]; len(r.Changes) == 0 || *last != w.column {
		r.Changes, *last = append(r.Changes, int64(w.column-*last), 0, 0, 0), w.column
	}
	v := r.Changes[len(r.Changes)-3:]
	v[0], v[1], v[2] = v[0]+by.Objects, v[1]+by.Bytes-by.Objects*r.Size, v[2]+allocated
}

func (w *columnWriter) add(tick *snapshot.Tick) {
	tick.Apply(w.now)
	for _, c := range tick.Changes {
		l := w.links[c.Account]
		w.mayMove = w.mayMove || w.activity[c.Account].exceptions > 0
		// A row's age is a lower bound, so it may count too many allocations, but not too few.
		for _, row := range l.exceptions {
			if c.Allocated.Objects > 0 {
				w.change(row, snapshot.Amount{}, c.Allocated.Objects)
			}
		}
		l.spread(c.InUse, func(row int, by snapshot.Amount) { w.change(row, by, 0) })
		if l.row != none {
			w.change(l.row, snapshot.Amount{}, c.Allocated.Objects)
		}
	}
	for _, p := range tick.Progress {
		if _, known := w.processes[p.Process]; known {
			w.addResident(p)
		}
	}
}

var resident = &stacks.Stack{Locations: synthetic("[resident]")}

func (w *columnWriter) addResident(p snapshot.Progress) {
	if p.Over {
		p.Resident = 0
	}
	if p.Resident == w.resident[p.Process] {
		return
	}
	key := rowKey{Process: w.process(p.Process), Device: none, Stack: w.names.shown(resident), Layer: none, Space: "resident", State: snapshot.StateUsed, Grows: true}
	i := position(w.rows, key, &w.doc.Rows, func() row { return row{rowKey: key} })
	w.change(i, snapshot.Amount{Bytes: p.Resident - w.resident[p.Process]}, 0)
	if w.resident[p.Process] = p.Resident; !p.Over {
		w.doc.Rows[i].Named[slices.Index(namedMoments[:], query.End)][1] = p.Resident
	}
}

// endColumn replaces the moves of the column before by those of this one.
func (w *columnWriter) endColumn() {
	if !w.mayMove {
		return
	}
	now := map[int]snapshot.Amount{}
	for _, by := range w.moves(w.now[:len(w.Accounts)], query.Moment(w.doc.Times[w.column])) {
		by.Add(now[by.row])
		now[by.row] = by.Amount
	}
	for row := range w.moved {
		if _, stays := now[row]; !stays && w.moved[row] != (snapshot.Amount{}) {
			now[row] = snapshot.Amount{}
		}
	}
	for row, amount := range now {
		if by := amount.Minus(w.moved[row]); by != (snapshot.Amount{}) {
			w.change(row, by, max(by.Objects, 0))
		}
	}
	w.moved, w.mayMove = now, false
}

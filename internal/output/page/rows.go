package page

import (
	"cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// link says which rows an account counts toward. It is query.ViewOf as a sum,
// so that it also applies to changes.
type link struct {
	row, cache int // or none
	cacheSign  int64
	isShown    bool // its stack is not folded
	// exceptions has, by category, the rows for blocks that do not have the category of row.
	exceptions map[string]int
}

// spread calls add for each row that an amount in an account changes.
func (l link) spread(amount snapshot.Amount, add func(row int, amount snapshot.Amount)) {
	if l.row != none {
		add(l.row, amount)
	}
	if l.cache != none {
		add(l.cache, snapshot.Amount{Bytes: l.cacheSign * amount.Bytes})
	}
}

func (b *builder) row(s *snapshot.Sample, stack int, size uint64) int {
	key := rowKey{
		b.process(s.Process), b.device(s.Device), stack, s.Space.String(), cmp.Or(s.State(), snapshot.StateUsed),
		query.CountsAsGrowth(s.State()), s.Kind == event.Managed, int64(size),
	}
	return position(b.rows, key, &b.doc.Rows, func() row { return row{rowKey: key, Changes: []int64{}} })
}

func (b *builder) addRows() {
	syntheticRow := func(s *snapshot.Sample) int { return b.row(s, b.names.shown(stacks.Synthetic(s.Origin)), 0) }
	b.links = make([]link, len(b.Accounts))
	for i, account := range b.Accounts {
		cache, sign := query.CacheOf(&account)
		if b.links[i] = (link{row: none, cache: none, cacheSign: sign}); sign != 0 {
			b.links[i].cache = syntheticRow(&cache)
		} else if stacks.Synthetic(account.Origin) != nil {
			b.links[i].row = syntheticRow(&account)
		}
	}
	b.chooseRows()
	b.addMoments()
	b.addChanges()
}

// move is a correction to a row.
type move struct {
	row int
	snapshot.Amount
}

// moves takes the blocks that have another category than most of their account out of the account's row. It may add rows.
func (b *builder) moves(accounts []snapshot.Sample, m query.Moment) (all []move) {
	for _, e := range b.Exceptions(accounts, m) {
		l := &b.links[e.Account]
		row, known := l.exceptions[e.Category]
		if !known {
			if row = b.rowOf(e.Account, e.Category); l.exceptions == nil {
				l.exceptions = map[string]int{}
			}
			l.exceptions[e.Category] = row
		}
		all = append(all, move{row, e.Amount}, move{l.row, snapshot.Amount{}.Minus(e.Amount)})
	}
	return all
}

func (b *builder) addMoments() {
	moved := map[query.Moment][]move{}
	for _, m := range []query.Moment{query.End, query.Peak, query.OOM} {
		moved[m] = b.moves(b.AccountsAt(m, snapshot.Used), m)
	}
	rows := b.doc.Rows
	add := func(to *[2]int64, a snapshot.Amount) { to[0], to[1] = to[0]+a.Objects, to[1]+a.Bytes }
	for i, a := range b.activity {
		b.links[i].spread(a.end, func(row int, a snapshot.Amount) { add(&rows[row].End, a) })
		b.links[i].spread(a.peak, func(row int, a snapshot.Amount) { add(&rows[row].Peak, a) })
		b.links[i].spread(a.failure, func(row int, a snapshot.Amount) { add(&rows[row].Failure, a) })
	}
	for m, all := range moved {
		for _, by := range all {
			r := &rows[by.row]
			add(map[query.Moment]*[2]int64{query.End: &r.End, query.Peak: &r.Peak, query.OOM: &r.Failure}[m], by.Amount)
		}
	}
}

// addChanges sums each tick into the first column that is not before it.
func (b *builder) addChanges() {
	const changeWidth, residentWidth = 4, 2
	rowColumns := make([]int, len(b.doc.Rows))
	residentColumns, resident := make([]int, len(b.doc.Processes)), make([]int64, len(b.doc.Processes))
	sampledColumns := make([]int, len(b.doc.Processes))
	column := 0
	// entry returns a list's values for this column, which it adds if need be.
	entry := func(list *[]int64, lastColumn *int, width int) []int64 {
		if len(*list) == 0 || *lastColumn != column {
			*list = append(append(*list, int64(column-*lastColumn)), make([]int64, width-1)...)
			*lastColumn = column
		}
		return (*list)[len(*list)-width+1:]
	}
	change := func(i int, by snapshot.Amount) []int64 {
		r := &b.doc.Rows[i]
		v := entry(&r.Changes, &rowColumns[i], changeWidth)
		v[0], v[1] = v[0]+by.Objects, v[1]+by.Bytes-by.Objects*r.Size
		return v
	}
	// endColumn replaces the moves of the column before by those of this one.
	accounts, moved := snapshot.Emptied(b.Accounts), map[int]snapshot.Amount{}
	endColumn := func() {
		now := map[int]snapshot.Amount{}
		for _, by := range b.moves(accounts, query.Moment(b.doc.Times[column])) {
			by.Add(now[by.row])
			now[by.row] = by.Amount
			if _, known := moved[by.row]; !known {
				moved[by.row] = snapshot.Amount{}
			}
		}
		rowColumns = append(rowColumns, make([]int, len(b.doc.Rows)-len(rowColumns))...)
		for row, before := range moved {
			if now[row] != before {
				by := now[row].Minus(before)
				change(row, by)[2] += max(by.Objects, 0)
			}
		}
		moved = now
	}
	defer endColumn()
	for tick := range b.Ticks() {
		for ; b.doc.Times[column] < tick.Time; column++ {
			endColumn()
		}
		tick.Apply(accounts)
		for _, c := range tick.Changes {
			l := b.links[c.Account]
			// A row's age is a lower bound, so it may count too many allocations, but not too few.
			for _, row := range l.exceptions {
				change(row, snapshot.Amount{})[2] += c.Allocated.Objects
			}
			l.spread(c.InUse, func(i int, by snapshot.Amount) {
				if v := change(i, by); i == l.row {
					v[2] += c.Allocated.Objects
				}
			})
		}
		for _, c := range tick.HostChanges {
			if i, known := b.processes[b.HostMemory.Accounts[c.Account].Process]; known && c.InUse.Bytes != 0 {
				entry(&b.doc.Processes[i].Sampled, &sampledColumns[i], residentWidth)[0] += c.InUse.Bytes
			}
		}
		for _, p := range tick.Progress {
			if p.Over {
				p.Resident = 0
			}
			if i, known := b.processes[p.Process]; known && p.Resident != resident[i] {
				entry(&b.doc.Processes[i].Resident, &residentColumns[i], residentWidth)[0] += p.Resident - resident[i]
				resident[i] = p.Resident
			}
		}
	}
}

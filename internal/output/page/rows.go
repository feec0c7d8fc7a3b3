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
	// exceptions has the rows for blocks that do not have the category and the layer of row.
	exceptions map[role]int
}

type role struct {
	category string
	layer    query.Layer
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

func (b *builder) linkRows() {
	b.links = make([]link, len(b.accounts))
	for i, account := range b.accounts {
		cache, sign := query.CacheOf(&account)
		if b.links[i] = (link{row: none, cache: none, cacheSign: sign}); sign != 0 {
			b.links[i].cache = b.syntheticRow(&cache)
		} else if stacks.Synthetic(account.Origin) != nil {
			b.links[i].row = b.syntheticRow(&account)
		}
	}
	b.chooseRows()
}

func (b *builder) row(s *snapshot.Sample, stack, layer int, size uint64) int {
	key := rowKey{
		Process: b.process(s.Process), Device: none, Stack: stack, Layer: layer, Space: s.Space.String(), Size: int64(size),
		State: cmp.Or(s.State(), snapshot.StateUsed), Grows: query.CountsAsGrowth(s.State()), Managed: s.Kind == event.Managed,
	}
	if s.Space != event.HostSpace {
		key.Device = b.device(s.Device)
	}
	return position(b.rows, key, &b.doc.Rows, func() row { return row{rowKey: key} })
}

func (b *builder) syntheticRow(s *snapshot.Sample) int {
	return b.row(s, b.names.shown(stacks.Synthetic(s.Origin)), none, 0)
}

// usualRow returns the row that most blocks of an account have.
func (b *builder) usualRow(account int) int {
	s := &b.accounts[account]
	// A stack's category says what its GPU memory is for.
	if s.Space == event.HostSpace {
		return b.rowOf(s, role{})
	}
	return b.rowOf(s, role{b.StackOf(account).Category, query.LayerOf(s.Labels)})
}

// rowOf returns the row for an account's blocks that have some role. If the stack of cached bytes is folded, only its leaf is left.
func (b *builder) rowOf(s *snapshot.Sample, r role) int {
	if stacks.Synthetic(s.Origin) != nil && s.Class != event.Cached {
		return b.syntheticRow(s)
	}
	site := b.sites[b.siteOf(s)]
	switch isShown := site != nil && site.isShown; {
	case s.Class == event.Cached && isShown:
		return b.row(s, b.stack(s, ""), none, 0)
	case s.Class == event.Cached:
		return b.syntheticRow(s)
	case isShown:
		return b.row(s, b.stack(s, r.category), b.names.layer(r.layer), s.Size)
	case b.foldsLayers:
		r.layer = query.Layer{Module: other}
	}
	return b.row(s, b.names.folded(r.category), b.names.layer(r.layer), 0)
}

type stackKey struct {
	shown *stacks.Stack
	id    event.StackID
	class event.Class
}

func (b *builder) stack(s *snapshot.Sample, category string) int {
	key := stackKey{b.Stacks.As(b.Stacks.Of(s.Origin), category), s.Stack, s.Class}
	if _, known := b.stackOfRow[key]; !known {
		whole, object := b.Stacks.Whole(s.Stack).Locations, ""
		if s.Class == event.Cached {
			whole = b.Stacks.Cached(s.Origin, b.Stacks.Full(s.Stack)).Locations
		} else if s.Space == event.ObjectSpace {
			object = s.Class.Noun()
		}
		b.stackOfRow[key] = b.names.stack(key.shown, whole, object)
	}
	return b.stackOfRow[key]
}

// move is a correction to a row.
type move struct {
	row int
	snapshot.Amount
}

// moves takes the blocks that have another role than most of their account out of the account's row. It may add rows.
func (b *builder) moves(accounts []snapshot.Sample, m query.Moment) (all []move) {
	for _, e := range b.Exceptions(accounts, m) {
		l, r := &b.links[e.Account], role{e.Category, e.Layer}
		row, known := l.exceptions[r]
		if !known {
			if row = b.rowOf(&b.accounts[e.Account], r); l.exceptions == nil {
				l.exceptions = map[role]int{}
			}
			l.exceptions[r] = row
		}
		all = append(all, move{row, e.Amount}, move{l.row, snapshot.Amount{}.Minus(e.Amount)})
	}
	return all
}

func (b *builder) addMoments() {
	for n, m := range namedMoments {
		add := func(row int, a snapshot.Amount) {
			to := &b.doc.Rows[row].Named[n]
			to[0], to[1] = to[0]+a.Objects, to[1]+a.Bytes
		}
		// Only a census can give blocks another role, and the accounts of a moment are a large copy.
		if len(b.Censuses) > 0 {
			for _, by := range b.moves(b.AccountsAt(m, snapshot.Used), m) {
				add(by.row, by.Amount)
			}
		}
		for i := range b.activity {
			b.links[i].spread(b.activity[i].named[n], add)
		}
	}
}

package query

import (
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Of returns the entries of each leftover, in a view of one recording. If its account also has older blocks,
// the leftover gets the first entries that add up to it.
func (h Holders) Of(left []snapshot.Leftover) []View {
	views, positions, missing := make([]View, len(left)), map[int]int{}, make([]snapshot.Amount, len(left))
	for i, l := range left {
		positions[int(l.Account)], missing[i] = i, l.Amount
	}
	for _, e := range h.used() {
		if i, isLeft := positions[e.account]; isLeft && missing[i].Bytes > 0 {
			e.InUse = snapshot.Amount{Objects: min(e.InUse.Objects, missing[i].Objects), Bytes: min(e.InUse.Bytes, missing[i].Bytes)}
			views[i], missing[i] = append(views[i], e), missing[i].Minus(e.InUse)
		}
	}
	return views
}

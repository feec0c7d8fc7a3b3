package page

import (
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// addSteps sums the floors by row, so that those of folded stacks take no room.
// The processes that no longer fit in a quarter of the budget for changes get no steps.
func (b *builder) addSteps() {
	left := b.budget.changes / 4
	for _, of := range b.Steps() {
		var described stepping
		for _, s := range of.Starts {
			described.Starts = append(described.Starts, [2]int64{int64(s.Time), s.Step})
		}
		byRow := map[int]map[int]snapshot.Amount{}
		for _, f := range of.Floors {
			row := b.rowOfSite(f.Account)
			if byRow[row] == nil {
				byRow[row] = map[int]snapshot.Amount{}
			}
			for start, rise := range f.Rises {
				rise.Add(byRow[row][start])
				byRow[row][start] = rise
			}
		}
		for _, row := range slices.Sorted(maps.Keys(byRow)) {
			f := floor{Row: row}
			for _, start := range slices.Sorted(maps.Keys(byRow[row])) {
				f.Rises = append(f.Rises, [3]int64{int64(start), byRow[row][start].Objects, byRow[row][start].Bytes})
			}
			described.Floors, left = append(described.Floors, f), left-len(f.Rises)
		}
		if left -= len(of.Starts); left < 0 {
			return
		}
		i := b.process(of.Process)
		b.doc.Processes[i].Steps = described
	}
}

// rowOfSite returns the row of the largest account that has the same stack, device and space as a sample.
func (b *builder) rowOfSite(s *snapshot.Sample) int {
	if i := b.largestAccount(b.sites[b.siteOf(s)], s.Device, s.Space); i != none {
		return b.links[i].row
	}
	return b.rowOf(s, role{b.Stacks.Of(s.Origin).Category, query.Layer{}})
}

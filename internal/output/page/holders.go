package page

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const (
	// maxWalks is how many walks get a reading beside the named moments. Each costs several passes over the timeline.
	maxWalks = 4
	// A reading names at most this share of a budget's pieces, as a divisor.
	readingShare = 20
)

func (b *builder) addReadings() {
	if len(b.Censuses) == 0 {
		return
	}
	for n, m := range namedMoments {
		if m == query.OOM && len(b.OOMs()) == 0 || m == query.OwnPeak && len(b.doc.Processes) == 1 {
			continue
		}
		b.addReading(reading{Moment: n}, m)
	}
	for _, column := range b.walkColumns() {
		b.addReading(reading{Moment: none, Column: column}, query.Moment(b.doc.Times[column]))
	}
}

// walkColumns returns where the walks of running processes ended. If there are many, it takes some evenly, and the last.
func (b *builder) walkColumns() (chosen []int) {
	var all []int
	for _, c := range b.Censuses {
		if c.Occasion == holders.OnGrowth || c.Occasion == holders.OnDemand {
			column, _ := slices.BinarySearch(b.doc.Times, c.Time)
			all = append(all, min(column, len(b.doc.Times)-1))
		}
	}
	all = slices.Compact(all)
	for chunk := range slices.Chunk(all, max((len(all)+maxWalks-1)/maxWalks, 1)) {
		chosen = append(chosen, chunk[len(chunk)-1])
	}
	return chosen
}

func (b *builder) addReading(r reading, m query.Moment) {
	held := b.HoldersAt(m)
	for process, at := range held.ReadAt {
		r.ReadAt = append(r.ReadAt, [2]int64{int64(b.process(process)), int64(at)})
	}
	slices.SortFunc(r.ReadAt, func(x, y [2]int64) int { return cmp.Compare(x[0], y[0]) })
	r.Pieces = b.pieces(held.In(event.DeviceSpace))
	b.doc.Readings = append(b.doc.Readings, r)
}

// pieces adds up a view by row and holder. The smallest holders become "other".
func (b *builder) pieces(v query.View) (all []piece) {
	type key struct {
		row int
		holderKey
	}
	sums, keys := map[key]snapshot.Amount{}, []key{}
	for i := range v {
		if e := &v[i]; e.InUse != (snapshot.Amount{}) {
			k := key{b.rowOf(&e.Sample, role{e.Path.Category, query.LayerOf(e.Labels)}), holderOf(e)}
			sum, known := sums[k]
			if sum.Add(e.InUse); !known {
				keys = append(keys, k)
			}
			sums[k] = sum
		}
	}
	slices.SortStableFunc(keys, func(x, y key) int { return cmp.Compare(sums[y].Bytes, sums[x].Bytes) })
	positions := map[[2]int]int{}
	for n, k := range keys {
		sum := sums[k]
		if n >= b.budget.pieces/readingShare && k.path != "" {
			k.holderKey = holderKey{path: other}
		}
		holder := b.names.holder(k.holderKey)
		i := position(positions, [2]int{k.row, holder}, &all, func() piece { return piece{int64(k.row), int64(holder)} })
		all[i][2], all[i][3] = all[i][2]+sum.Objects, all[i][3]+sum.Bytes
	}
	return all
}

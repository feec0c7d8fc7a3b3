package fit

import (
	"math"
	"sort"
)

// model is the worker of the largest batch, with a guess at how each of its allocations grows.
type model struct {
	*worker
	// others are the same worker in the smaller runs.
	others  []*worker
	guesses []guess // by move
}

// learn takes workers in the order of their batches. It learns from the last two, and checks the result against all.
func learn(workers []*worker) (*model, error) {
	last := len(workers) - 1
	m := &model{worker: workers[last], others: workers[:last]}
	if err := m.checkSamePrograms(); err != nil {
		return nil, err
	}
	m.guessFrom(workers[last-1])
	return m, nil
}

// partners returns, for each allocation, the one of the other run that had the same turn at the same site, or nil.
// A site with more or fewer allocations in one run does not shift the pairs of other sites.
func (m *model) partners(other *worker) []*move {
	waiting := map[site][]*move{}
	for i, o := range other.moves {
		if o.action == allocate {
			at := other.siteOf(o.account)
			waiting[at] = append(waiting[at], &other.moves[i])
		}
	}
	partners := make([]*move, len(m.moves))
	for i, own := range m.moves {
		if own.action != allocate {
			continue
		}
		if at := m.siteOf(own.account); len(waiting[at]) > 0 {
			partners[i], waiting[at] = waiting[at][0], waiting[at][1:]
		}
	}
	return partners
}

// guessFrom first settles the pairs whose sizes are plain. What those show helps with the others: a padded block,
// the short last batch of an epoch, or a step that only one run has.
func (m *model) guessFrom(other *worker) {
	type sized struct {
		account uint32
		size    int64
	}
	partners := m.partners(other)
	m.guesses = make([]guess, len(m.moves))
	known, knownInOther := map[sized]guess{}, map[sized]guess{}
	largest := map[site]int64{} // of the sizes that grow
	for i, own := range m.moves {
		if p := partners[i]; p != nil {
			if g, ok := exactGrowth(reading{other.batch, p.size}, reading{m.batch, own.size}, own.isDirect); ok {
				m.guesses[i] = certainly(g)
				known[sized{own.account, own.size}], knownInOther[sized{p.account, p.size}] = m.guesses[i], m.guesses[i]
				if at := m.siteOf(own.account); g.factor > 0 {
					largest[at] = max(largest[at], own.size)
				}
			}
		}
	}
	for i, own := range m.moves {
		if own.action != allocate || m.guesses[i] != (guess{}) {
			continue
		}
		large, small := reading{m.batch, own.size}, reading{other.batch, own.size}
		g, ok := known[sized{own.account, own.size}]
		if p := partners[i]; !ok && p != nil && !own.isDirect {
			small.size = p.size
			if g, ok = paddedGrowth(small, large); ok {
				if settled, isSettled := knownInOther[sized{p.account, p.size}]; isSettled && g[0] != g[1] {
					g = settled
				}
				known[sized{own.account, own.size}] = g
			}
		} else if p != nil {
			small.size = p.size
		}
		switch {
		case ok:
			m.guesses[i] = g
		case own.size < largest[m.siteOf(own.account)]:
			m.guesses[i] = certainly(proportional(large, large))
		default:
			m.guesses[i] = oddGrowth(small, large)
		}
	}
}

// sizer gives the size of the allocation at a position, for some batch.
type sizer func(position int, batch int64) int64

func (m *model) least(position int, batch int64) int64 {
	return min(m.guesses[position][0].at(batch), m.guesses[position][1].at(batch))
}

func (m *model) most(position int, batch int64) int64 {
	return max(m.guesses[position][0].at(batch), m.guesses[position][1].at(batch))
}

func (w *worker) recorded(position int, _ int64) int64 { return w.moves[position].size }

// moment is the total just after an allocation.
type moment struct {
	move  int
	bytes int64
}

// totals yields the total after each allocation.
func (w *worker) totals(batch int64, size sizer, yield func(moment)) {
	var total int64
	for i, m := range w.moves {
		switch m.action {
		case allocate:
			total += size(i, batch)
			yield(moment{i, total})
		case free:
			total -= size(m.made, batch)
		}
	}
}

func (w *worker) peak(batch int64, size sizer) moment {
	highest := moment{bytes: -1}
	w.totals(batch, size, func(m moment) {
		if m.bytes > highest.bytes {
			highest = m
		}
	})
	return highest
}

// liveAt returns the positions of the allocations that are in use just after a move.
func (w *worker) liveAt(position int) (live []int) {
	isFreed := make([]bool, position+1)
	for i := position; i >= 0; i-- {
		if m := w.moves[i]; m.action == free {
			isFreed[m.made] = true
		} else if m.action == allocate && !isFreed[i] {
			live = append(live, i)
		}
	}
	return live
}

// lineAt divides the total just after a move into its two parts.
func (m *model) lineAt(position int) (fixed, perSample int64) {
	var sum growth
	for _, i := range m.liveAt(position) {
		sum.fixed, sum.factor = sum.fixed+m.guesses[i][0].fixed, sum.factor+m.guesses[i][0].factor
	}
	return int64(math.Round(sum.fixed)), int64(math.Ceil(sum.factor))
}

// maxBatch is the answer for a card whose memory does not grow with the batch.
const maxBatch = 1 << 40

// largestBatch takes a test that holds up to some batch, and returns that batch or 0.
func largestBatch(fits func(batch int64) bool) int64 {
	return int64(sort.Search(maxBatch, func(i int) bool { return !fits(int64(i) + 1) }))
}

// largestWithin returns the largest batch whose peak is within some bytes, as if the allocator wasted nothing.
func (m *model) largestWithin(room int64, size sizer) int64 {
	return largestBatch(func(batch int64) bool { return m.peak(batch, size).bytes <= room })
}

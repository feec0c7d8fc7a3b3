package fit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const (
	// Libraries choose their kernels by size, so up to this share of a peak may come from sites that another run lacks.
	unmatchedShare = 0.1
	// The model must give each run's own peak within this share.
	missedShare = 0.03
	// Past this ratio between the most and the least that a batch may need, a range would say too little.
	maxDoubt = 1.25
	// Up to this share of what grows may be the allocator's rounding, which the prediction multiplies.
	roundedShare = 0.02
)

func (m *model) checkSamePrograms() error {
	for _, other := range m.others {
		for _, pair := range [][2]*worker{{m.worker, other}, {other, m.worker}} {
			if err := pair[0].checkSitesIn(pair[1]); err != nil {
				return err
			}
		}
	}
	for _, w := range append(slices.Clip(m.others), m.worker) {
		if !w.hasSecondStep() {
			return fmt.Errorf("%s shows only one training step, and the second needs more; record at least three steps of the optimizer", w.name)
		}
	}
	return nil
}

// checkSitesIn compares whole runs, because their sequences may be cut at different places.
func (w *worker) checkSitesIn(other *worker) error {
	sites := other.watermarks()
	unmatched := func(position int, _ int64) int64 {
		if _, ok := sites[w.siteOf(w.moves[position].account)]; ok {
			return 0
		}
		return w.moves[position].size
	}
	if at := w.peak(0, unmatched); float64(at.bytes) > unmatchedShare*float64(w.highest) {
		worst := slices.MaxFunc(w.liveAt(at.move), func(a, b int) int { return cmp.Compare(unmatched(a, 0), unmatched(b, 0)) })
		hint := "change only the batch size between the runs"
		if min(w.batch, other.batch) == 1 {
			hint += ", and avoid a batch of 1, for which frameworks take other paths"
		}
		return fmt.Errorf("these seem to be different programs: %s has %s from stacks that %s lacks, such as in %s; %s",
			w.name, quantity.Bytes(at.bytes), other.name, placeOf(w.stackOf(worst)), hint)
	}
	return nil
}

// watermarks returns the highest of each site.
func (w *worker) watermarks() map[site]int64 {
	marks := map[site]int64{}
	for i, bytes := range w.Watermarks {
		if bytes > 0 && w.owns(&w.Accounts[i]) {
			at := w.siteOf(uint32(i))
			marks[at] = max(marks[at], bytes)
		}
	}
	return marks
}

// checkAt says why the model cannot be trusted as far as some batch.
func (m *model) checkAt(batch int64) error {
	return cmp.Or(m.checkCounts(batch), m.checkDoubt(batch), m.checkRounding(batch), m.checkOtherRuns(batch), m.checkLaterSteps(batch))
}

// hintOr takes the advice for runs that disagree, if the user may be the cause.
func (m *model) hintOr(advice string) string {
	if m.isAsynchronous() {
		return "MXNet's threads may have allocated in another order, so record again, or try larger batches until one fails"
	}
	return advice
}

func (m *model) nearest() *worker { return m.others[len(m.others)-1] }

// checkCounts finds sites that have more blocks for a larger batch, and not larger ones. The model takes those blocks for fixed.
func (m *model) checkCounts(batch int64) error {
	other := m.nearest()
	own, others := m.crowds(), other.crowds()
	lever := float64(batch-m.batch) / float64(m.batch-other.batch)
	var missing, most float64
	var worst site
	for at, c := range own {
		if fewer := others[at].Objects; fewer > 0 && fewer < c.Objects {
			more := lever * float64(c.Bytes) * float64(c.Objects-fewer) / float64(c.Objects)
			if missing += more; more > most {
				most, worst = more, at
			}
		}
	}
	if missing <= missedShare*float64(m.peak(batch, m.least).bytes) {
		return nil
	}
	return fmt.Errorf("the number of blocks changes, and only their sizes can be predicted: %s has %d at a time in %s and %d in %s; "+
		"make one array for the whole batch, and record the same number of steps", placeOf(m.stackOf(own[worst].move)), others[worst].Objects, other.name, own[worst].Objects, m.name)
}

// crowd is what a site had in use just after the move at which it had the most blocks.
type crowd struct {
	snapshot.Amount
	move int
}

func (w *worker) crowds() map[site]crowd {
	live, most := map[site]snapshot.Amount{}, map[site]crowd{}
	for i, m := range w.moves {
		made, sign := m, int64(1)
		if m.action == emptyCache {
			continue
		} else if m.action == free {
			made, sign = w.moves[m.made], -1
		}
		at := w.siteOf(made.account)
		live[at] = snapshot.Amount{Objects: live[at].Objects + sign, Bytes: live[at].Bytes + sign*made.size}
		if live[at].Objects > most[at].Objects {
			most[at] = crowd{live[at], i}
		}
	}
	return most
}

func (m *model) checkDoubt(batch int64) error {
	most := m.peak(batch, m.most)
	if float64(most.bytes) <= maxDoubt*float64(m.peak(batch, m.least).bytes) {
		return nil
	}
	doubt := func(i int) int64 { return m.most(i, batch) - m.least(i, batch) }
	worst := slices.MaxFunc(m.liveAt(most.move), func(a, b int) int { return cmp.Compare(doubt(a), doubt(b)) })
	other, size, place := m.nearest(), m.moves[worst].size, placeOf(m.stackOf(worst))
	partner := m.partners(other)[worst]
	if partner == nil {
		return fmt.Errorf("%s allocates %s in %s, and %s does not; change only the batch size between the runs, and record larger batches",
			m.name, quantity.Bytes(size), place, other.name)
	}
	hint := m.hintOr("check the batch sizes, change nothing else between the runs, and pad all samples to the largest size")
	if _, isPadded := paddedGrowth(reading{other.batch, partner.size}, reading{m.batch, size}); isPadded {
		hint = "that may be the allocator's rounding, so record larger batches"
	} else if math.Abs(m.guesses[worst][1].power-2) < 0.05 {
		hint = "if only the batch size changed, it grows with the square of the batch, so try larger batches until one fails"
	}
	return fmt.Errorf("memory does not grow in proportion to the batch: %s allocates %s in %s and %s in %s; %s",
		place, quantity.Bytes(partner.size), other.name, quantity.Bytes(size), m.name, hint)
}

func (m *model) checkRounding(batch int64) error {
	var rounded, growing float64
	for _, i := range m.liveAt(m.peak(batch, m.least).move) {
		if own := m.moves[i]; m.guesses[i][0].factor > 0 {
			growing += float64(own.size)
			if !own.isDirect && own.size == own.block {
				rounded += blockStep / 2
			}
		}
	}
	if rounded > roundedShare*growing {
		return fmt.Errorf("the batches are too small to measure: only %s of %s grows with the batch; record larger ones", quantity.Bytes(int64(growing)), m.name)
	}
	return nil
}

// checkOtherRuns compares each smaller run with what the model says of its batch: at its own peak, and at the site
// where a large batch has its peak.
func (m *model) checkOtherRuns(batch int64) error {
	deciding := m.siteOf(m.moves[m.peak(batch, m.least).move].account)
	for _, other := range slices.Backward(m.others) {
		for _, counts := range []func(site) bool{func(site) bool { return true }, func(at site) bool { return at == deciding }} {
			had, least, most := other.highestAt(counts, 0, other.recorded), m.highestAt(counts, other.batch, m.least), m.highestAt(counts, other.batch, m.most)
			allowed := int64(missedShare*float64(had)) + other.unknownPadding()
			if had > 0 && (had > most+allowed || had < least-allowed) {
				return fmt.Errorf("the runs are not on one line: %s used %s where the blocks of %s, scaled to its batch, need %s; %s",
					other.name, quantity.Bytes(had), m.name, quantity.Bytes(least), m.hintOr("check the batch sizes, and change nothing else between the runs"))
			}
		}
	}
	return nil
}

func (w *worker) highestAt(counts func(site) bool, batch int64, size sizer) (highest int64) {
	w.totals(batch, size, func(at moment) {
		if at.bytes > highest && counts(w.siteOf(w.moves[at.move].account)) {
			highest = at.bytes
		}
	})
	return highest
}

// unknownPadding is what a few padded blocks add to a total, which matters only to a small one.
func (w *worker) unknownPadding() int64 { return min(4*maxSmallBlock, w.highest/10) }

// checkLaterSteps looks at the part of the runs that came after their sequences, such as an evaluation at the end.
// There, only the watermarks are known. The line through those of each site must stay below the model's peak.
func (m *model) checkLaterSteps(batch int64) error {
	if !m.isCut {
		return nil
	}
	seen := map[site]int64{}
	m.totals(0, m.recorded, func(at moment) {
		s := m.siteOf(m.moves[at.move].account)
		seen[s] = max(seen[s], at.bytes)
	})
	other, peak := m.nearest(), float64(m.peak(batch, m.most).bytes)
	own, others := m.watermarks(), other.watermarks()
	for i := range m.Watermarks {
		if m.Watermarks[i] <= 0 || !m.owns(&m.Accounts[i]) {
			continue
		}
		at := m.siteOf(uint32(i))
		if own[at] <= seen[at]+m.unknownPadding() {
			continue
		}
		perSample := float64(own[at]-cmp.Or(others[at], own[at])) / float64(m.batch-other.batch)
		place, kept := placeOf(m.Stacks.Of(m.Accounts[i].Origin)), quantity.Count(int64(len(m.moves)), "call")
		// Blocks that keep growing fragment the cache, even if they never reach the peak.
		if seen[at] > 0 && float64(own[at]-seen[at])*float64(batch)/float64(m.batch) > missedShare*peak {
			return fmt.Errorf("in %s, %s needs more and more after the first %s, which is all that the recording keeps; "+
				"put the longest sample first, or try larger batches until one fails", m.name, place, kept)
		}
		if float64(own[at])+perSample*float64(batch-m.batch) > (1+missedShare)*peak {
			return fmt.Errorf("%s needs the most in %s, which comes after the first %s that the recording keeps; record fewer steps before it", m.name, place, kept)
		}
	}
	return nil
}

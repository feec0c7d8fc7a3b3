// Package fit predicts the largest batch that fits a card, from recordings of one program at several batch sizes.
// It learns how each allocation grows with the batch, and replays the allocations at other sizes. docs/fit.md has the method.
package fit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Run is the recordings of one batch size.
type Run struct {
	Batch int64
	// Name stands for the run in errors.
	Name string
	*report.Report
}

// Prediction is the answer for the card that fills first. Its sizes are bytes.
type Prediction struct {
	// A batch of Low fits, and one of High+1 does not. If High is 0, no batch fits. If only Low is 0, none is sure to.
	Low, High int64
	// WithoutWaste is the largest batch whose blocks would fit if the allocator wasted nothing.
	WithoutWaste int64
	// The peak of a large batch is Fixed, and PerSample for each sample. It comes at the stack Where.
	Fixed, PerSample int64
	Where            *stacks.Stack
	// Least is the peak with one sample. It is more than the sum above if it comes in another part of the step, at LeastWhere.
	Least      int64
	LeastWhere *stacks.Stack

	Process *event.Process
	Device  *event.Device
	Card    Card
	// Cards is how many the program works on.
	Cards int
	// Assumptions has whole sentences.
	Assumptions []string
}

// Predict takes the capacity of a card as nvidia-smi shows it, or 0 for the recorded card.
// An error says why the runs allow no prediction.
func Predict(runs []Run, capacity int64) (*Prediction, error) {
	if len(runs) < 2 {
		return nil, errors.New("it takes recordings of at least two batch sizes")
	}
	runs = slices.SortedFunc(slices.Values(runs), func(a, b Run) int { return cmp.Compare(a.Batch, b.Batch) })
	if err := checkRuns(runs); err != nil {
		return nil, err
	}
	cards, err := pairWorkers(runs)
	if err != nil {
		return nil, err
	}
	var all []*Prediction
	for _, workers := range cards {
		p, err := predictCard(workers, capacity)
		if err != nil {
			return nil, err
		}
		all = append(all, p)
	}
	first, last := runs[len(runs)-2], runs[len(runs)-1]
	if !slices.ContainsFunc(all, func(p *Prediction) bool { return p.PerSample > 0 }) {
		return nil, fmt.Errorf("memory does not grow with the batch: no allocation is larger in %s than in %s; "+
			"check that the runs had different batch sizes, and did not just accumulate more gradients", last.Name, first.Name)
	}
	fullest := slices.MinFunc(all, func(a, b *Prediction) int { return cmp.Or(cmp.Compare(a.Low, b.Low), cmp.Compare(a.High, b.High)) })
	for _, p := range all {
		fullest.High = min(fullest.High, p.High)
		fullest.WithoutWaste = min(fullest.WithoutWaste, p.WithoutWaste)
	}
	fullest.Cards = len(all)
	fullest.Assumptions = append(fullest.Assumptions, "Later steps are like the recorded ones: every batch is full, no sample is larger, and nothing else runs.")
	return fullest, nil
}

// predictCard takes one card's worker in each run, in the order of their batches.
func predictCard(workers []*worker, capacity int64) (*Prediction, error) {
	m, err := learn(workers)
	if err != nil {
		return nil, err
	}
	card, err := cardOf(workers, capacity)
	if err != nil {
		return nil, err
	}
	p := &Prediction{Process: m.process, Device: m.device, Card: card.Card, WithoutWaste: m.largestWithin(card.Room, m.most)}
	top := m.largestWithin(card.mostRoom, m.least)
	if err := m.checkAt(max(top, m.batch)); err != nil {
		return nil, err
	}
	var overhead string
	p.Low, p.High, overhead = m.bounds(card, top)
	p.Assumptions = append(card.assumptions, overhead)

	least := m.peak(1, m.most)
	p.Least, p.LeastWhere = least.bytes, m.stackOf(least.move)
	// The first batch that is too large shows which part of the step sets the limit. If no batch fits, a far larger card does.
	const hugeRoom = 1 << 40
	at := m.peak(cmp.Or(top, m.largestWithin(hugeRoom, m.least))+1, m.least)
	p.Fixed, p.PerSample = m.lineAt(at.move)
	p.Where = m.stackOf(at.move)
	return p, nil
}

package analyzer

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// watch follows the GPU memory that a process allocates in one stretch of its run.
type watch struct {
	grown  map[uint32]snapshot.Leftover // by account; never negative
	level  int64                        // their bytes
	highs  []int64
	paused bool
}

// change does not let the frees of older memory make up for new allocations.
func (w *watch) change(account uint32, by snapshot.Amount) {
	g := w.grown[account]
	if by.Bytes > 0 && w.paused || by.Bytes <= 0 && g.Bytes == 0 {
		return
	}
	if g.Bytes == 0 {
		g = snapshot.Leftover{Account: account, Since: len(w.highs)}
	}
	by = snapshot.Amount{Objects: max(by.Objects, -g.Objects), Bytes: max(by.Bytes, -g.Bytes)}
	g.Add(by)
	w.grown[account], w.level = g, w.level+by.Bytes
	if len(w.highs) == 0 || w.level > w.highs[len(w.highs)-1] {
		w.highs = append(w.highs, w.level)
	}
}

// Watch begins a stretch of a process's run, in place of any earlier one.
func (a *Analyzer) Watch(p *event.Process) {
	a.ledgerOf(p).watch = &watch{grown: map[uint32]snapshot.Leftover{}}
}

// PauseWatch leaves new allocations out of the stretch, until it is called with false.
func (a *Analyzer) PauseWatch(p *event.Process, paused bool) {
	if l := a.live[p]; l != nil && l.watch != nil {
		l.watch.paused = paused
	}
}

// EndWatch ends the stretch.
func (a *Analyzer) EndWatch(p *event.Process) {
	if l := a.live[p]; l != nil {
		l.watch = nil
	}
}

// Watched returns what has happened in the stretch so far, or nil if there is none.
func (a *Analyzer) Watched(p *event.Process) *snapshot.Watched {
	l := a.live[p]
	if l == nil || l.watch == nil {
		return nil
	}
	w := &snapshot.Watched{Highs: slices.Clip(l.watch.highs), HidesPool: l.hidesPool(), IsLossy: a.lossy}
	for _, g := range l.watch.grown {
		if g.Bytes > 0 {
			w.Left = append(w.Left, g)
		}
	}
	slices.SortFunc(w.Left, func(x, y snapshot.Leftover) int { return cmp.Compare(x.Account, y.Account) })
	return w
}

package analyzer

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// watch follows the GPU memory that a process allocates in one stretch of its run. It goes by address, because
// older blocks can have the same account.
type watch struct {
	blocks table[watchedBlock] // that are live
	level  int64               // their bytes
	highs  []int64
	paused bool

	// found has what the latest walk on demand found for each of them.
	found    map[uint64][]snapshot.Share
	walkedAt time.Duration
}

type watchedBlock struct {
	size    uint64
	account uint32
	since   int // the length of highs when it was made
}

// noteBorn tells the watch of new memory at an address.
func (l *ledger) noteBorn(address uint64, c charge) {
	w := l.watch
	if w == nil || w.paused || !l.accounts[c.account].counts[snapshot.Used] {
		return
	}
	w.noteGone(address)
	w.blocks.put(address, watchedBlock{c.size, c.account, len(w.highs)})
	if w.level += int64(c.size); len(w.highs) == 0 || w.level > w.highs[len(w.highs)-1] {
		w.highs = append(w.highs, w.level)
	}
}

func (w *watch) noteGone(address uint64) {
	if b, isWatched := w.blocks.get(address); isWatched {
		w.level -= int64(b.size)
		w.blocks.delete(address)
		delete(w.found, address)
	}
}

// noteWalk takes the holders from a walk that has ended. unfound is the path of a block for which it has none.
func (w *watch) noteWalk(from *walk, unfound holders.Path) {
	w.found, w.walkedAt = map[uint64][]snapshot.Share{}, from.Time
	for i, e := range from.extents {
		b, isWatched := w.blocks.get(e.address)
		if _, isGone := from.gone.get(e.address); !isWatched || isGone {
			continue
		}
		if w.found[e.address] = from.found[i]; from.found[i] == nil {
			w.found[e.address] = b.without(unfound)
		}
	}
}

// without returns a block's one share, with the reason why it has no holder.
func (b watchedBlock) without(why holders.Path) []snapshot.Share {
	return []snapshot.Share{unnamed(b.account, snapshot.Amount{Objects: 1, Bytes: int64(b.size)}, why)}
}

// Watch begins a stretch of a process's run, in place of any earlier one.
func (a *Analyzer) Watch(p *event.Process) { a.ledgerOf(p).watch = &watch{walkedAt: -1} }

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

// Watched returns what has happened in the stretch so far, or nil if there is none. It ignores a walk that began
// before some time.
func (a *Analyzer) Watched(p *event.Process, notBefore time.Duration) *snapshot.Watched {
	l := a.live[p]
	if l == nil || l.watch == nil {
		return nil
	}
	w, sum, since := l.watch, shareSum{}, map[uint32]int{}
	result := &snapshot.Watched{Highs: slices.Clip(w.highs), HidesPool: l.hidesPool(), IsLossy: a.lossy}
	for address, b := range w.blocks.all() {
		switch shares, isFound := w.found[address]; {
		case w.walkedAt < notBefore:
			sum.add(b.without(holders.Unread)...)
		case isFound:
			sum.add(shares...)
		default:
			sum.add(b.without(holders.Changed)...)
		}
		if first, known := since[b.account]; !known || b.since < first {
			since[b.account] = b.since
		}
	}
	for _, s := range sum.sorted() {
		left := snapshot.Leftover{Sample: a.accounts[s.Account].Sample, Holding: s.Holding, Since: since[s.Account]}
		left.InUse, left.Allocated = s.Amount, s.Amount
		result.Left = append(result.Left, left)
	}
	return result
}

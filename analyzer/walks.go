package analyzer

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// walk is a census in the making. It describes the moment at which the walk of the heap began. The process may
// run on, and an address that is freed can be given to another tensor. So an allocation gets a holder only if it
// was live from that moment until the holder had been found.
type walk struct {
	snapshot.Census
	number  uint64 // of the walk whose findings it takes
	thread  uint32
	epoch   uint64 // the ledger's, at the beginning
	endedAt time.Duration

	inUse   map[uint32]snapshot.Amount // by account, the preexisting ones too
	extents []extent
	found   map[int][]snapshot.Share // by extent
	gone    table[uint64]            // the sizes of what has been freed since the beginning
}

func (l *ledger) beginWalk(e *event.Event) {
	if e.Walk.Occasion == holders.AtFailure || e.Walk.Occasion == holders.AtExit {
		l.verify() // as the failure or the teardown is about to
	}
	// A new walk cuts an earlier one short, and finds the holders for both.
	for _, earlier := range l.walks {
		earlier.number = e.Walk.Number
	}
	w := &walk{
		Census: snapshot.Census{Process: l.process, Time: l.now, Occasion: e.Walk.Occasion},
		number: e.Walk.Number, thread: e.Thread, epoch: l.epoch,
		inUse: map[uint32]snapshot.Amount{}, extents: l.usedExtents(), found: map[int][]snapshot.Share{},
	}
	for _, i := range l.own {
		if a := &l.accounts[i]; a.InUse != (snapshot.Amount{}) && (a.counts[snapshot.Used] || a.Class == event.Preexisting) {
			w.inUse[i] = a.InUse
		}
	}
	l.walks = append(l.walks, w)
}

// usedExtents returns the allocations that are in use on a GPU and have an address, in no particular order.
func (l *ledger) usedExtents() (all []extent) {
	add := func(e extent, _ uint64) {
		// An array's handle is not an address of its memory.
		if a := &l.accounts[e.account]; a.counts[snapshot.Used] && a.Kind != event.Array {
			all = append(all, e)
		}
	}
	for address, c := range l.allocations.all() {
		add(c.at(address))
	}
	listed := map[*physical]bool{} // memory can be mapped at several addresses
	for _, m := range l.mappings {
		if m.memory != nil && m.size == m.memory.size && !listed[m.memory] {
			listed[m.memory] = true
			add(m.extent())
		}
	}
	if l.layer != nil {
		for address, b := range l.layer.blocks.all() {
			add(b.at(address))
		}
	}
	return all
}

// noteGone tells the watch, and the walks that are under way, of an address that has been given up.
func (l *ledger) noteGone(e extent) {
	if l.watch != nil {
		l.watch.noteGone(e.address)
	}
	for _, w := range l.walks {
		w.gone.put(e.address, max(e.size, w.gone.at(e.address)))
	}
}

// findHolders takes what a walk has found so far.
func (l *ledger) findHolders(found *event.Walk) {
	if found.Heap == nil {
		return
	}
	tensors := inOrder(found.Heap.Tensors)
	for _, w := range l.walks {
		if w.number != found.Number {
			continue
		}
		for i, e := range w.extents {
			if _, isGone := w.gone.get(e.address); isGone {
				continue
			}
			// A later look sees more of the heap, so its paths are better, unless it has none.
			if shares := l.divide(e, tensors.in(e)); shares != nil && (w.found[i] == nil || slices.ContainsFunc(shares, hasPath)) {
				w.found[i] = shares
			}
		}
	}
}

func hasPath(s snapshot.Share) bool {
	return s.Path != holders.Changed && s.Path != holders.Unread && s.Path != holders.Native
}

func (l *ledger) endWalk(found *event.Walk) {
	l.findHolders(found)
	l.walks = slices.DeleteFunc(l.walks, func(w *walk) bool {
		if w.number != found.Number {
			return false
		}
		if w.Occasion == holders.AtFailure {
			l.renewFailureReading(w.thread, l.now-w.Time)
		}
		// Python clears its variables during teardown. Only a new allocation shows that the program is still at work.
		isLate := l.teardown == tornDown || l.teardown == tearingDown && w.epoch == l.epoch
		if found.Heap != nil && (!isLate || w.Occasion == holders.AtFailure) {
			w.Shares, w.endedAt = l.sharesOf(w, found), l.now
			w.Pinned = l.pinnedShares(found.Heap.Pinned)
			l.takeCensus(w)
			if l.watch != nil && w.Occasion == holders.OnDemand {
				l.watch.noteWalk(w, unfoundIn(found.Heap))
			}
		}
		return true
	})
}

// unfoundIn returns the path of the memory that a walk has not found.
func unfoundIn(heap *holders.Heap) holders.Path {
	if heap.Partial {
		return holders.Unread
	}
	return holders.Native
}

func (l *ledger) sharesOf(w *walk, found *event.Walk) []snapshot.Share {
	sum := shareSum{}
	for i, e := range w.extents {
		if _, isGone := w.gone.get(e.address); w.found[i] != nil {
			sum.add(w.found[i]...)
		} else if isGone {
			sum.add(unnamed(e.account, snapshot.Amount{Objects: 1, Bytes: int64(e.size)}, holders.Changed))
		}
	}
	listed := sum.byAccount()
	for account, amount := range w.inUse {
		if l.accounts[account].counts[snapshot.Used] {
			sum.add(unnamed(account, amount.Minus(listed[account]), unfoundIn(found.Heap)))
		}
	}
	if l.isAttached() {
		sum.add(l.preexistingShares(w, found)...)
	}
	return sum.list()
}

// explainsWithin is how long after a failure a walk may still be taken for a walk at that failure.
const explainsWithin = 10 * time.Second

// explainLate gives holders to a failure at which the heap was not read. A program that fails very often is not
// walked each time, but if the failure ends it, the exception keeps the variables until the walk at its exit.
func (l *ledger) explainLate(later snapshot.Census) {
	var s *oomFailure
	for _, other := range l.ooms() {
		if other.Process == l.process && (s == nil || other.serial > s.serial) {
			s = other
		}
	}
	if s == nil || s.census != nil || !s.OnDevice() || later.Time < s.Time || later.Time-s.Time > explainsWithin {
		return
	}
	// If an account has had no allocation since the failure, all that it has now was there at the failure.
	sum, now := shareSum{}, shareSum{}
	now.add(later.Shares...)
	inUseNow := now.byAccount()
	for _, share := range later.Shares {
		if i := share.Account; int(i) < len(s.InUse) && l.accounts[i].oomsBefore < s.serial && inUseNow[i].Bytes <= s.InUse[i].Bytes {
			sum.add(share)
		}
	}
	listed := sum.byAccount()
	for _, i := range l.own {
		if int(i) < len(s.InUse) && l.accounts[i].counts[snapshot.Used] {
			sum.add(unnamed(i, s.InUse[i].Minus(listed[i]), holders.Unread))
		}
	}
	l.giveCensus(s, sum.list())
}

package analyzer

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// series is the accounts of one origin.
type series struct {
	origin event.Origin
	sizes  []sized
	sum    *sum
	// plainer is set once it may open no more accounts, and takes what none of them fits.
	plainer *series
}

// sum is how the total of the origins that differ only in labels has moved. A line that leaks a tensor
// in each layer, or one of each shape, grows only in this total.
type sum struct {
	snapshot.Range
	live          snapshot.Amount
	moved, inTick bool
}

type sized struct {
	size    uint64
	account uint32
}

// sumOf is called just before the sum's first account is opened.
func (l *ledger) sumOf(origin event.Origin) *sum {
	if origin.Labels = (event.Labels{}); l.sums[origin] == nil {
		l.sums[origin] = &sum{Range: snapshot.Range{Account: uint32(len(l.accounts))}}
	}
	return l.sums[origin]
}

func (l *ledger) move(s *sum, by snapshot.Amount) {
	s.live.Add(by)
	if !s.moved {
		s.moved = true
		l.moved = append(l.moved, s)
	}
	// The minimum must include the frees before this allocation, although it raises the total again.
	if by.Objects > 0 {
		s.lower(s.live.Minus(by))
	}
}

func (s *sum) lower(to snapshot.Amount) {
	s.Low = snapshot.Amount{Objects: min(s.Low.Objects, to.Objects), Bytes: min(s.Low.Bytes, to.Bytes)}
	if freed := s.Last.Minus(to); freed.Objects > s.Burst.Objects {
		s.Burst = freed
	}
}

// tickShare is the share of its allocations so far after which a process needs
// a tick. So ticks grow with the logarithm of the events, and even a run of a
// millisecond has a timeline.
const tickShare = 40

// advance notes an allocation, and reads the series that have moved since the last.
func (l *ledger) advance() {
	l.progress.Allocations++
	if (l.progress.Allocations-l.ticked.Allocations)*tickShare > l.ticked.Allocations {
		l.due = true
	}
	for _, s := range l.moved {
		s.lower(s.live)
		s.High = snapshot.Amount{Objects: max(s.High.Objects, s.live.Objects), Bytes: max(s.High.Bytes, s.live.Bytes)}
		s.Last, s.moved = s.live, false
		if !s.inTick {
			s.inTick = true
			l.inTick = append(l.inTick, s)
		}
	}
	l.moved = l.moved[:0]
}

// Due reports whether enough has happened for the next Tick.
func (a *Analyzer) Due() bool { return a.due }

// Peek returns what has happened since the last tick.
func (a *Analyzer) Peek() *snapshot.Tick {
	t := &snapshot.Tick{Time: a.now, HostChanges: a.host.peek()}
	t.Changes, t.Ranges = slices.Grow(t.Changes, len(a.changed)), slices.Grow(t.Ranges, len(a.inTick))
	slices.Sort(a.changed)
	for _, number := range a.changed {
		acc := &a.accounts[number]
		if acc.Class == event.Cached && acc.InUse == acc.ticked.InUse {
			continue
		}
		t.Changes = append(t.Changes, snapshot.Change{
			Account: number, Allocated: acc.Allocated.Minus(acc.ticked.Allocated), InUse: acc.InUse.Minus(acc.ticked.InUse),
		})
	}
	slices.SortFunc(a.inTick, func(x, y *sum) int { return cmp.Compare(x.Account, y.Account) })
	for _, s := range a.inTick {
		t.Ranges = append(t.Ranges, s.Range)
	}
	for _, l := range a.working {
		l.progress.Over = l.ended || l.teardown != running || l.teardownFrees != nil
		if l.progress != l.ticked && len(l.own) > 0 {
			t.Progress = append(t.Progress, l.progress)
		}
	}
	return t
}

// Tick is like Peek, and starts the next interval.
func (a *Analyzer) Tick() *snapshot.Tick {
	t := a.Peek()
	for _, number := range a.changed {
		acc := &a.accounts[number]
		acc.changed, acc.ticked = false, snapshot.Change{Allocated: acc.Allocated, InUse: acc.InUse}
	}
	for _, s := range a.inTick {
		s.Low, s.High, s.Burst, s.inTick = s.Last, s.Last, snapshot.Amount{}, false
	}
	a.working = slices.DeleteFunc(a.working, func(l *ledger) bool {
		if len(l.own) > 0 {
			l.ticked = l.progress
		}
		return l.ended
	})
	clear(a.host.changes)
	a.changed, a.inTick, a.due = a.changed[:0], a.inTick[:0], false
	return t
}

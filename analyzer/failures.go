package analyzer

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// tally counts failed calls by place and error.
type tally struct {
	list []snapshot.Failure
	at   map[snapshot.Failure]int
}

func (a *Analyzer) count(t *tally, e *event.Event) snapshot.Failure {
	key := snapshot.Failure{Process: e.Process, Origin: e.Origin, Function: e.Function, Code: e.Code}
	i, known := t.at[key]
	if !known && len(t.list) >= maxTallied {
		a.exceeded[tallyLimit], key.Count, key.Size = true, 1, e.Size
		return key
	}
	if !known {
		if t.at == nil {
			t.at = map[snapshot.Failure]int{}
		}
		i, t.at[key] = len(t.list), len(t.list)
		t.list = append(t.list, key)
	}
	t.list[i].Count++
	t.list[i].Size = e.Size
	return t.list[i]
}

// The times of the first allTimed failures are kept. After that, one is kept in each 1/timedShare of the time so far.
const (
	allTimed   = 200
	timedShare = 50
)

func (a *Analyzer) timeFailure(e *event.Event, at time.Duration) {
	n := len(a.failedCalls)
	if n > 0 {
		at = max(at, a.failedCalls[n-1].Time) // a refused request is entered late
	}
	if n < allTimed || at-a.failedCalls[n-1].Time > at/timedShare {
		a.failedCalls = append(a.failedCalls, snapshot.FailedCall{Process: e.Process, Origin: e.Origin, Time: at, Size: e.Size, Code: e.Code})
	}
}

// oomFailure is an out-of-memory failure. It is withdrawn if its thread's next
// allocation is a retry that succeeds.
type oomFailure struct {
	snapshot.OOM
	thread    uint32
	serial    uint64
	resampled bool
	maps      []snapshot.ArenaMap
	census    *snapshot.Census // nil if its holders are not known
}

func (l *ledger) fail(e *event.Event) {
	walked := l.walkBefore(e.Thread)
	// An arena is not always known as one before it has a block.
	if e.OnDevice() && e.Code == event.OutOfMemory && (e.Arena || e.Allocator == allocators.CUDA) {
		l.denied.put(uint64(e.Thread)+1, e.Size)
	}
	// An allocator that cannot get an arena frees its cache. If that is not
	// enough, it reports a failure of its own.
	if e.Arena {
		l.checkRetry(e)
		if e.OnDevice() {
			l.takeFailureReading(l.deviceOf(e.Device), e.Thread)
		}
		return
	}
	if e.Code != event.OutOfMemory {
		l.refuse(e)
		return
	}
	l.checkRetry(e)
	failure := l.count(&l.failures, e)
	l.timeFailure(e, l.now)
	l.oomCount++
	s := &oomFailure{OOM: snapshot.OOM{Failure: failure, Layouts: l.layouts(), HiddenPool: l.hidesPool()}, thread: e.Thread, serial: l.oomCount}
	if e.Allocator != allocators.CUDA {
		s.Labels = withMiss(s.Labels, l.missOf(e.Origin, e.Size, nil))
		s.ArenaSize = l.denied.at(uint64(e.Thread) + 1)
		l.denied.delete(uint64(e.Thread) + 1)
	}
	s.Time, s.InUse = l.now, make([]snapshot.Amount, len(l.accounts))
	for i := range l.accounts {
		s.InUse[i] = l.accounts[i].InUse
	}
	if s.Others = snapshot.Unknown; e.OnDevice() {
		d := l.deviceOf(e.Device)
		s.Occupancy, s.resampled = l.occupancyAtFailure(d, e.Thread)
		s.Untraced = d.untraced
		s.maps = l.mapsOfFailure(d)
	}
	if walked != nil && l.now-walked.endedAt <= failsWithin {
		l.giveCensus(s, walked.Shares)
	}
	if len(l.open) >= maxOpenOOMs {
		l.confirm(l.open[0])
		l.open = slices.Delete(l.open, 0, 1)
	}
	l.open = append(l.open, s)
}

// checkRetry takes a thread's next request after a failure. It is a retry if it asks
// for as much again, or for less from the same place. A retry that fails takes
// the first failure's place.
func (l *ledger) checkRetry(e *event.Event) {
	if len(l.refused) > 0 {
		l.checkRetryOfRefused(e)
	}
	if len(l.open) == 0 || e.Arena {
		return
	}
	i := slices.IndexFunc(l.open, func(s *oomFailure) bool {
		return s.Process == l.process && s.thread == e.Thread && s.Space == e.Space
	})
	if i < 0 {
		return
	}
	if s := l.open[i]; s.Size != e.Size && (s.Stack != e.Stack || e.Size > s.Size) {
		s.WentOn = true
		l.confirm(s)
	}
	l.open = slices.Delete(l.open, i, i+1)
}

func (a *Analyzer) confirm(s *oomFailure) {
	if a.confirmed == nil || a.confirmed.serial < s.serial {
		a.confirmed = s
	}
}

// closeOOMs makes the failures of a process final, because it will not retry them.
func (l *ledger) closeOOMs() {
	l.keepRefused(func(r *refusedRequest) bool { return r.Process == l.process })
	l.open = slices.DeleteFunc(l.open, func(s *oomFailure) bool {
		if s.Process == l.process {
			l.confirm(s)
		}
		return s.Process == l.process
	})
}

func (a *Analyzer) ooms() []*oomFailure {
	if a.confirmed == nil {
		return a.open
	}
	return append(slices.Clone(a.open), a.confirmed)
}

func (a *Analyzer) latestOOM() (last *oomFailure) {
	for _, s := range a.ooms() {
		if last == nil || s.serial > last.serial {
			last = s
		}
	}
	return last
}

func (a *Analyzer) lastOOM() *snapshot.OOM {
	last := a.latestOOM()
	if last == nil {
		return nil
	}
	return new(last.OOM)
}

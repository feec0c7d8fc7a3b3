package analyzer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const firstContext, largeBuffer = 256 * cardMiB, 3000 * cardMiB

// watched is a process whose card is read on the clock.
type watched struct {
	analyzer.Analyzer
	now time.Duration
}

func newWatched() *watched {
	w := &watched{}
	replay(&w.Analyzer, event.Event{Op: event.Measure, Origin: plain, Timing: event.AtContext, Size: firstContext})
	w.read(1, firstContext)
	return w
}

// read gives NVML's figure for the process some times.
func (w *watched) read(times int, figure int64) (s *snapshot.Snapshot) {
	for range times {
		w.now += readingInterval
		s = replay(&w.Analyzer, clock(w.now), event.Event{Op: event.BeginReading},
			event.Event{Op: event.Measure, Origin: plain, Timing: event.Overlapped, Size: uint64(figure)})
	}
	return s
}

// useBuffer reports an allocation and its free.
func (w *watched) useBuffer(size int64) {
	replay(&w.Analyzer, event.Event{Op: event.Alloc, Origin: plain, Address: 1 << 40, Size: uint64(size)},
		event.Event{Op: event.Free, Address: 1 << 40}, event.Event{Op: event.Done})
}

func wantRemainder(t *testing.T, s *snapshot.Snapshot, wantNow, wantAtPeak int64) {
	t.Helper()
	var now, atPeak int64
	for i, account := range s.Accounts {
		if account.Class == event.Remainder {
			now, atPeak = account.InUse.Bytes, s.Devices[0].Peaks[snapshot.Used].InUse[i].Bytes
		}
	}
	if now != wantNow || atPeak != wantAtPeak {
		t.Fatalf("the context takes %d MiB, and %d at the peak; want %d and %d",
			now/cardMiB, atPeak/cardMiB, wantNow/cardMiB, wantAtPeak/cardMiB)
	}
}

func TestAllocationInFlightIsNoContext(t *testing.T) {
	for name, idleReadings := range map[string]int{"with pauses": 2, "every reading meets a call": 0} {
		t.Run(name, func(t *testing.T) {
			w := newWatched()
			for size := int64(largeBuffer); size < largeBuffer+40*cardMiB; size += 2 * cardMiB {
				w.read(2, firstContext+size)
				w.useBuffer(size)
				w.read(idleReadings, firstContext)
				wantRemainder(t, w.Snapshot(), firstContext, firstContext)
			}
		})
	}
}

// The neighbor's peak is higher and earlier, so only the process's own peak can get its context.
func TestTheContextReachesAnOwnPeak(t *testing.T) {
	const grown = firstContext + 100*cardMiB
	var w watched
	neighbor := &event.Process{PID: 8}
	w.Apply(&event.Event{Op: event.Alloc, Process: neighbor, Origin: plain, Address: 1 << 40, Size: 4 * largeBuffer})
	w.Apply(&event.Event{Op: event.Exit, Process: neighbor})
	want := func(s *snapshot.Snapshot, bytes int64) {
		t.Helper()
		i := slices.IndexFunc(s.Accounts, func(a snapshot.Sample) bool { return a.Class == event.Remainder })
		if got := s.AtProcessPeaks[i].Bytes; got != bytes {
			t.Fatalf("the context takes %d MiB at the peak, want %d", got/cardMiB, bytes/cardMiB)
		}
	}
	w.useBuffer(largeBuffer)
	want(replay(&w.Analyzer, event.Event{Op: event.Measure, Origin: plain, Size: firstContext}), firstContext)
	w.read(1, grown)
	w.useBuffer(2 * largeBuffer)
	want(w.read(10, grown), grown)
	want(w.read(1, firstContext), grown)
}

func TestConfirmedGrowthReachesThePeak(t *testing.T) {
	const grown = firstContext + 100*cardMiB
	t.Run("before the peak", func(t *testing.T) {
		w := newWatched()
		w.read(1, grown)
		w.useBuffer(largeBuffer)
		wantRemainder(t, w.read(10, grown), grown, grown)
		wantRemainder(t, w.read(1, firstContext), firstContext, grown)
	})
	t.Run("after the peak", func(t *testing.T) {
		w := newWatched()
		w.useBuffer(largeBuffer)
		wantRemainder(t, w.read(11, grown), grown, firstContext)
	})
	t.Run("at the exit", func(t *testing.T) {
		w := newWatched()
		w.read(1, grown)
		w.useBuffer(largeBuffer)
		wantRemainder(t, replay(&w.Analyzer, event.Event{Op: event.Measure, Origin: plain, Size: grown}), grown, grown)
	})
}

func TestFirstFigureCountsAtOnceAndCanBeCorrected(t *testing.T) {
	w := &watched{}
	w.useBuffer(cardMiB)
	wantRemainder(t, w.read(2, firstContext+largeBuffer), firstContext+largeBuffer, firstContext+largeBuffer)
	w.useBuffer(largeBuffer)
	wantRemainder(t, w.read(1, firstContext), firstContext, firstContext)
}

func TestAllocationInFlightIsNoNeighbour(t *testing.T) {
	w := newWatched()
	replay(&w.Analyzer, cardReading(event.Waited, firstContext, 0))
	read := func(unlisted int64) *snapshot.Snapshot {
		w.now += readingInterval
		return replay(&w.Analyzer, clock(w.now), event.Event{Op: event.BeginReading}, cardReading(event.Overlapped, firstContext, unlisted))
	}
	for range 20 {
		if got := read(largeBuffer).Devices[0].Others; got != 0 {
			t.Fatalf("other processes are said to hold %d bytes", got)
		}
		w.useBuffer(largeBuffer)
	}
	// A real neighbour is confirmed, and is the cause of a failure that had no reading of its own.
	s := replay(&w.Analyzer, event.Event{Op: event.Fail, Origin: plain, Code: event.OutOfMemory, Size: 2 * largeBuffer})
	for range 11 {
		s = read(largeBuffer)
	}
	if s.Devices[0].Others != largeBuffer || s.OOM.Others != largeBuffer {
		t.Errorf("other processes hold %d bytes, and %d at the failure; want %d", s.Devices[0].Others, s.OOM.Others, largeBuffer)
	}
}

func TestGrowthShowsBesideAllocationsThatNeverPause(t *testing.T) {
	const grown = firstContext + 100*cardMiB
	w := newWatched()
	var s *snapshot.Snapshot
	for range 20 {
		s = w.read(1, grown)
		// The first could have been unfinished during the reading, but not the second.
		w.useBuffer(cardMiB)
		w.useBuffer(150 * cardMiB)
	}
	wantRemainder(t, s, grown-cardMiB, grown-cardMiB)
}

func TestAllocationsInFlightOnSeveralThreadsAreNoContext(t *testing.T) {
	w := newWatched()
	for range 20 {
		w.read(1, firstContext+200*cardMiB)
		for thread := range uint32(2) {
			replay(&w.Analyzer, event.Event{Op: event.Alloc, Origin: plain, Thread: thread, Address: uint64(thread+1) << 40, Size: 100 * cardMiB})
		}
		for thread := range uint64(2) {
			replay(&w.Analyzer, event.Event{Op: event.Free, Address: (thread + 1) << 40}, event.Event{Op: event.Done})
		}
		wantRemainder(t, w.Snapshot(), firstContext, firstContext)
	}
}

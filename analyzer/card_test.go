package analyzer_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const cardMiB, cardCapacity, cardReserve = 1 << 20, 8192 * cardMiB, 500 * cardMiB

// cardReading is NVML's view of a card on which the trainer is listed, and a neighbour is not.
func cardReading(timing event.Timing, own, neighbour int64) event.Event {
	return event.Event{Op: event.Occupy, Origin: event.Origin{Device: devices[0]}, Timing: timing, Total: cardCapacity, Card: &event.Card{
		Free: cardCapacity - cardReserve - own - neighbour, Reserved: cardReserve, HasReserved: true, Traced: own,
	}}
}

const readingInterval = 50 * time.Millisecond

func clock(now time.Duration) event.Event { return event.Event{Op: event.Clock, Total: uint64(now)} }

// NVML is read at a random moment among the calls, and the context only grows.
func TestOverlappedReadingsNeverInventGrowth(t *testing.T) {
	var a analyzer.Analyzer
	random := rand.New(rand.NewPCG(1, 2))
	context, held, shown := int64(256*cardMiB), int64(0), int64(0)
	for round := range 300 {
		if round%30 == 0 {
			context += 100 * cardMiB
		}
		replay(&a, clock(time.Duration(round)*readingInterval), event.Event{Op: event.BeginReading})
		calls := 1 + random.IntN(6)
		readAt, figure := random.IntN(calls+1), context+held
		for call := 1; call <= calls; call++ {
			if held == 0 {
				held = int64(1+random.IntN(8)) * cardMiB
				replay(&a, event.Event{Op: event.Alloc, Origin: plain, Address: 1 << 40, Size: uint64(held)})
			} else {
				held = 0
				replay(&a, event.Event{Op: event.Free, Address: 1 << 40}, event.Event{Op: event.Done})
			}
			if call == readAt {
				figure = context + held
			}
		}
		s := replay(&a, event.Event{Op: event.Measure, Origin: plain, Timing: event.Overlapped, Size: uint64(figure)})
		for _, account := range s.Accounts {
			if account.Class == event.Remainder {
				shown = account.InUse.Bytes
			}
		}
		if isConfirmed := round%30 >= 10; shown > context || isConfirmed && shown < context-8*cardMiB {
			t.Fatalf("in round %d the context takes %d bytes, and is said to take %d", round, context, shown)
		}
	}
	if shown != context {
		t.Errorf("the figure settled at %d bytes, want %d", shown, context)
	}
}

func TestFreeMemoryIsExactOnlyWithTheFailuresOwnReading(t *testing.T) {
	type events = []event.Event
	const neighbour = 7000 * cardMiB
	read, free := cardReading(event.AtFailure, 0, neighbour), new(int64(cardCapacity-cardReserve-neighbour))
	fail := event.Event{Op: event.Fail, Origin: plain, Code: event.OutOfMemory, Size: 1000 * cardMiB}
	failForArena, failElsewhere := fail, fail
	failForArena.Origin, failElsewhere.Thread = torchPool, 9
	for name, c := range map[string]struct {
		events events
		want   *int64
	}{
		"its own":                 {events{read, fail}, free},
		"before a slow walk":      {events{read, beginWalk(1, holders.AtFailure), clock(time.Minute), endWalk(1), fail}, free},
		"long before a walk":      {events{read, clock(time.Minute), beginWalk(1, holders.AtFailure), endWalk(1), fail}, nil},
		"on the clock":            {events{cardReading(event.Overlapped, 0, neighbour), fail}, nil},
		"of the failure before":   {events{read, fail, fail}, nil},
		"of an attempt for arena": {events{read, failForArena, fail}, nil},
		"of another thread":       {events{read, failElsewhere}, nil},
		"long ago":                {events{read, clock(time.Minute), fail}, nil},
		"before an allocation":    {events{read, {Op: event.Alloc, Origin: plain, Thread: 9, Address: 1 << 40, Size: cardMiB}, fail}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			want := snapshot.Occupancy{Capacity: cardCapacity, Reserved: cardReserve, Others: neighbour, Free: c.want}
			if diff := cmp.Diff(want, replay(&analyzer.Analyzer{}, c.events...).OOM.Occupancy); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// The driver drops a process from its list first, and frees its memory afterwards.
func TestMemoryOfAnEndedProcessIsNoNeighbours(t *testing.T) {
	const held = 3000 * cardMiB
	var a analyzer.Analyzer
	replay(&a, event.Event{Op: event.Alloc, Origin: plain, Address: 1 << 40, Size: held}, cardReading(event.Waited, held, 0))
	lingering := cardReading(event.Waited, 0, held)
	dying := cardReading(event.Waited, 0, held)
	dying.Card.Ending = []*event.Process{trainer}
	for _, step := range []struct {
		name   string
		events []event.Event
		want   int64
	}{
		{"before the news of its end", []event.Event{dying}, 0},
		{"after it", []event.Event{{Op: event.Exit}, clock(time.Second), lingering}, 0},
		{"much later", []event.Event{clock(time.Minute), lingering}, held},
	} {
		if got := replay(&a, step.events...).Devices[0].Others; got != step.want {
			t.Errorf("%s, other processes hold %d bytes, want %d", step.name, got, step.want)
		}
	}
}

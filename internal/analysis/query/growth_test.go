package query_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// leaking records a process that keeps size more bytes each second. Then the last event happens, and a second passes.
func leaking(t *testing.T, size uint64, seconds int, last event.Event) *recording.Recording {
	var a analyzer.Analyzer
	var ticks []*snapshot.Tick
	process, device, set := &event.Process{PID: uint32(size)}, &event.Device{}, stacks.NewSet()
	set.Add(stacks.Whole{})
	for second := 1; second <= seconds+1; second++ {
		e := event.Event{Op: event.Alloc, Address: uint64(second) << 20, Size: size}
		if second > seconds {
			e = last
		}
		e.Process, e.Device = process, device
		a.Apply(&event.Event{Op: event.Clock, Total: uint64(time.Duration(second) * time.Second)})
		a.Apply(&e)
		ticks = append(ticks, a.Tick())
	}
	w := recording.NewWriter(recording.Run{})
	if _, err := w.Encode(recording.Update{Ticks: ticks, Snapshot: a.Snapshot(), Stacks: set, Final: true}); err != nil {
		t.Fatal(err)
	}
	return w.Freeze()()
}

func TestGrowthOfProcessesThatEndAtDifferentTimes(t *testing.T) {
	exit, failure := event.Event{Op: event.Exit}, event.Event{Op: event.Fail, Code: event.OutOfMemory, Size: 1 << 40}
	j := query.Merge(leaking(t, 10_000, 3, exit), leaking(t, 100, 20, exit), leaking(t, 1, 9, failure))
	for _, c := range []struct {
		name  string
		since time.Duration
		at    query.Moment
		want  int64
	}{
		{"all are running at the start", 2 * time.Second, query.End, 1*10_000 + 18*100 + 7},
		{"one has ended before the start", 5 * time.Second, query.End, 15*100 + 4},
		{"one ends between two times", 2 * time.Second, query.Moment(5 * time.Second), -2*10_000 + 3*100 + 3},
		{"only one has a failure", 2 * time.Second, query.OOM, 7},
	} {
		p, err := j.Export(query.Selection{At: c.at, Since: &c.since})
		if err != nil {
			t.Fatal(err)
		}
		var got int64
		for _, s := range p.Sample {
			got += s.Value[3]
		}
		if got != c.want {
			t.Errorf("%s: the growth is %d bytes, want %d", c.name, got, c.want)
		}
	}
}

// After an attach, a leak can grow inside an arena that only NVML's figure shows.
func TestMemoryFromBeforeAnAttachDoesNotHideGrowth(t *testing.T) {
	var a analyzer.Analyzer
	process, device, set := &event.Process{}, &event.Device{}, stacks.NewSet()
	set.Add(stacks.Whole{})
	after := func(events ...event.Event) query.View {
		for _, e := range events {
			e.Process, e.Device = process, device
			a.Apply(&e)
		}
		return query.ViewOf(a.Snapshot().Accounts, snapshot.Used, set)
	}
	earlier := after(event.Event{Op: event.Attach}, event.Event{Op: event.Measure, Size: 1000})
	later := after(event.Event{Op: event.AllocBlock, Address: 4096, Size: 100, Origin: event.Origin{Allocator: allocators.PyTorch}})
	if total, growth := later.Totals().Bytes(), later.Since(earlier).Totals().Bytes(); total != 1000 || growth != 100 {
		t.Errorf("the total is %d and the growth is %d, want 1000 and 100", total, growth)
	}
}

func TestOtherProcessesAreUnknownOnlyOnASharedDevice(t *testing.T) {
	on := func(host string) *recording.Recording {
		r := leaking(t, 1, 1, event.Event{Op: event.Occupy, Total: 1000, Size: 7})
		r.Run.Host = host
		return r
	}
	j := query.Merge(on("a"), on("b"), on("b"), on("c"))
	var got []int64
	for _, d := range j.Devices {
		got = append(got, d.Others)
	}
	if want := []int64{7, snapshot.Unknown, 7}; !slices.Equal(got, want) {
		t.Errorf("other processes have %v, want %v", got, want)
	}
}

func TestFirstFigureOfAContextIsNoGrowth(t *testing.T) {
	const size, context = 100, 5000
	j := query.Merge(leaking(t, size, 3, event.Event{Op: event.Measure, Size: 3*size + context}))
	for since, want := range map[time.Duration]int64{0: 3*size + context, time.Second: 2 * size} {
		if got := j.At(query.End).Since(j.At(query.Moment(since))).Totals().Bytes(); got != want {
			t.Errorf("the growth since %v is %d, want %d", since, got, want)
		}
	}
}

package analyzer_test

import (
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// The events are mostly those that go on while a program is idle.
func TestAReusedSnapshotIsUpToDate(t *testing.T) {
	pinned := event.Origin{Device: devices[0], Stack: 4, Space: event.PinnedSpace}
	choices := []event.Event{
		{Op: event.Clock}, {Op: event.BeginReading}, {Op: event.Resident}, {Op: event.EstimateContext, Origin: plain},
		{Op: event.Measure, Origin: plain, Timing: event.Overlapped}, {Op: event.Measure, Origin: plain, Timing: event.AtContext},
		{Op: event.Occupy, Origin: plain, Total: 1 << 40}, {Op: event.Occupy, Origin: event.Origin{Device: devices[1]}},
		{Op: event.SortPinned, Origin: event.Origin{Allocator: allocators.PyTorch}},
		{Op: event.Alloc, Origin: plain, Address: 1 << 40}, {Op: event.Free, Address: 1 << 40}, {Op: event.Done},
		{Op: event.Alloc, Origin: torchPool, Address: 2 << 40}, {Op: event.Alloc, Origin: pinned, Address: 3 << 40},
		{Op: event.Fail, Origin: plain, Code: event.OutOfMemory},
		{Op: event.Fail, Origin: event.Origin{Device: devices[0], Kind: event.VMM}, Code: 800, Function: "cuMemCreate"},
	}
	rapid.Check(t, func(t *rapid.T) {
		var reusing, fresh analyzer.Analyzer
		var now time.Duration
		for range 60 {
			e := rapid.SampledFrom(choices).Draw(t, "event")
			e.Size = rapid.SampledFrom([]uint64{1 << 20, 1 << 30, 1 << 33}).Draw(t, "size")
			switch e.Op {
			case event.Clock:
				now += rapid.SampledFrom([]time.Duration{time.Second, time.Minute}).Draw(t, "time")
				e.Total = uint64(now)
			case event.SortPinned:
				e.Pinned = []event.PinnedBlock{{Address: 3 << 40, Size: e.Size, InUse: rapid.Bool().Draw(t, "in use")}}
			}
			fresh.ForgetSnapshot()
			if got, want := replay(&reusing, e), replay(&fresh, e); !reflect.DeepEqual(got, want) {
				t.Fatal(cmp.Diff(want, got))
			}
		}
	})
}

func TestReadingsOfAnIdleProgramKeepTheRevision(t *testing.T) {
	w := newWatched()
	w.useBuffer(largeBuffer)
	before := w.read(100, firstContext)
	revision := w.Revision()
	if after := w.read(100, firstContext); w.Revision() != revision || &after.Accounts[0] != &before.Accounts[0] {
		t.Error("the accounts were copied again")
	}
}

func TestEstimatesOfAnIdleProgramKeepTheRevision(t *testing.T) {
	var a analyzer.Analyzer
	estimate := event.Event{Op: event.EstimateContext, Origin: plain, Size: 1 << 28}
	replay(&a, event.Event{Op: event.Alloc, Origin: plain, Address: 1 << 40, Size: 1 << 20}, estimate)
	revision := a.Revision()
	if replay(&a, estimate); a.Revision() != revision {
		t.Error("the same estimate again is a change")
	}
}

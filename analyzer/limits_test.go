package analyzer

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestPastALimit(t *testing.T) {
	const most = 10
	held := func(a *Analyzer) int { return int(a.liveCount) }
	handles := func(a *Analyzer) int {
		l := a.latest
		return len(l.imports) + len(l.handles) + len(l.mappings) + len(l.exported) + len(l.pools)
	}
	for _, c := range []struct {
		limit *int
		ops   []event.Op
		size  func(*Analyzer) int
		words string
	}{
		{&maxLive, []event.Op{event.Alloc, event.AllocBlock, event.Create, event.AddObject}, held, "10 live blocks"},
		{&maxAccounts, []event.Op{event.Alloc, event.Create, event.AddObject}, func(a *Analyzer) int { return len(a.accounts) }, "10 combinations"},
		{&maxHandles, []event.Op{event.Import, event.Create, event.Map, event.Retain, event.Export, event.Reimport, event.PoolTrim}, handles, "10 handles"},
		{&maxTallied, []event.Op{event.Fail}, func(a *Analyzer) int { return len(a.failures.list) }, "10 distinct failures"},
	} {
		usual := *c.limit
		*c.limit = most
		for _, op := range c.ops {
			var a Analyzer
			p, origin := &event.Process{}, event.Origin{Device: &event.Device{}}
			a.Apply(&event.Event{Op: event.Alloc, Process: p, Origin: origin, Address: 1, Size: 1 << 30})
			for i := range uint64(3 * most) {
				if i == most-1 && a.Exceeded() != nil {
					t.Errorf("op %d: %q came within the limit", op, a.Exceeded())
				}
				e := event.Event{Op: op, Process: p, Origin: origin, Address: (i + 1) << 8, Handle: i + 1, Size: 1}
				if e.Stack = event.StackID(i + 1); op == event.PoolTrim {
					e.Pool = uint32(i)
				} else if op == event.AllocBlock {
					e.Allocator = allocators.PyTorch
				}
				a.Apply(&e)
			}
			if reasons := a.Exceeded(); c.size(&a) != most || len(reasons) != 1 || !strings.Contains(reasons[0], c.words) {
				t.Errorf("op %d: %d were kept, with the reasons %q; want %s", op, c.size(&a), reasons, c.words)
			}
			if a.Apply(&event.Event{Op: event.Exit, Process: p}); a.liveCount != 0 {
				t.Errorf("op %d: %d blocks outlive their process", op, a.liveCount)
			}
		}
		*c.limit = usual
	}
}

func TestAFullAnalyzerGoesOnWithWhatItKnows(t *testing.T) {
	defer func(live, accounts int) { maxLive, maxAccounts = live, accounts }(maxLive, maxAccounts)
	maxLive, maxAccounts = 2, 1
	var a Analyzer
	p, origin := &event.Process{}, event.Origin{Device: &event.Device{}}
	apply := func(op event.Op, addresses ...uint64) {
		for _, address := range addresses {
			a.Apply(&event.Event{Op: op, Process: p, Origin: origin, Address: address, Size: 1})
		}
	}
	apply(event.Alloc, 1, 2, 3)
	apply(event.Free, 1, 2, 3)
	apply(event.Alloc, 4)
	if s := a.Snapshot().Accounts[0]; s.InUse.Objects != 1 || s.Allocated.Objects != 3 {
		t.Errorf("got %+v", s)
	}
}

func TestFailuresThatAreNeverRetriedDoNotPileUp(t *testing.T) {
	var a Analyzer
	p, origin := &event.Process{}, event.Origin{Device: &event.Device{}}
	for thread := range uint32(2 * maxOpenOOMs) {
		a.Apply(&event.Event{Op: event.Fail, Process: p, Origin: origin, Thread: thread, Size: uint64(thread), Code: event.OutOfMemory})
	}
	if last := a.Snapshot().OOM; len(a.open) != maxOpenOOMs || last.Size != 2*maxOpenOOMs-1 {
		t.Errorf("%d are open, and the last is of %d bytes", len(a.open), last.Size)
	}
}

// Labels multiply the accounts of a stack by the layers that run it, but must not cost a run its numbers.
func TestLabelsGiveWayBeforeAllocationsDo(t *testing.T) {
	defer func(shapes, modules, all int) { maxWithShapes, maxWithModules, maxAccounts = shapes, modules, all }(maxWithShapes, maxWithModules, maxAccounts)
	maxWithShapes, maxWithModules, maxAccounts = 10, 30, 50
	const layers, lengths = 40, 5
	var a Analyzer
	var want int64
	p, device := &event.Process{}, &event.Device{}
	for i := range uint64(layers * lengths) {
		size := 1000 + i/layers
		labels := event.Labels{}.With(event.ModuleLabel, fmt.Sprint(i%layers)).With(event.ShapeLabel, fmt.Sprint(size))
		a.Apply(&event.Event{Op: event.Alloc, Process: p, Origin: event.Origin{Device: device, Labels: labels}, Address: (i + 1) << 20, Size: size})
		if want += int64(size); a.HasLostLabels() != (i >= 10) {
			t.Fatalf("after %d allocations, HasLostLabels is %v", i+1, a.HasLostLabels())
		}
	}
	var bytes int64
	has := map[string]int{}
	for _, s := range a.Snapshot().Accounts {
		bytes += s.InUse.Bytes
		for name := range s.Labels.All() {
			has[name]++
		}
	}
	if bytes != want || a.Exceeded() != nil || has[event.ShapeLabel] != 10 || has[event.ModuleLabel] != 30 {
		t.Errorf("%d of %d bytes are counted, the accounts have the labels %v, and the limits say %q", bytes, want, has, a.Exceeded())
	}

	maxAccounts = len(a.accounts)
	late := event.Origin{Device: device, Labels: event.Labels{}.With(event.ModuleLabel, "late")}
	if a.Apply(&event.Event{Op: event.Alloc, Process: p, Origin: late, Address: 1, Size: 1000}); a.Exceeded() != nil || len(a.accounts) != maxAccounts {
		t.Errorf("a full analyzer has %d accounts, and says %q", len(a.accounts), a.Exceeded())
	}
}

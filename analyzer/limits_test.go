package analyzer

import (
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

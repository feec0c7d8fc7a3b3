package analyzer_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

var (
	trainer   = &event.Process{PID: 7}
	plain     = event.Origin{Device: devices[0], Stack: 1}
	torch     = event.Origin{Stack: 2, Allocator: allocators.PyTorch}
	cupy      = event.Origin{Stack: 3, Allocator: allocators.CuPy}
	torchPool = event.Origin{Device: devices[0], Stack: 1, Allocator: allocators.PyTorch, Arena: true}
)

func replay(a *analyzer.Analyzer, events ...event.Event) *snapshot.Snapshot {
	for _, e := range events {
		e.Process = trainer
		a.Apply(&e)
	}
	return a.Snapshot()
}

type outcome struct{ Used, Cached, Drift, Exported int64 }

func TestSequences(t *testing.T) {
	type events = []event.Event
	arena := event.Event{Op: event.Alloc, Origin: torchPool, Address: 1000, Size: 100, Context: 1}
	block := func(address, size, total uint64) event.Event {
		return event.Event{Op: event.AllocBlock, Origin: torch, Address: address, Size: size, Handle: 1, Total: total}
	}
	freeBlock := func(address, total uint64) event.Event {
		return event.Event{Op: event.FreeBlock, Origin: torch, Address: address, Handle: 1, Total: total}
	}
	create := func(handle uint64) event.Event {
		return event.Event{Op: event.Create, Origin: plain, Handle: handle, Size: 100}
	}
	mapAt := func(address, handle uint64) event.Event {
		return event.Event{Op: event.Map, Address: address, Size: 100, Handle: handle}
	}
	alloc := event.Event{Op: event.Alloc, Origin: plain, Address: 1000, Size: 100}
	free, done := event.Event{Op: event.Free, Address: 1000}, event.Event{Op: event.Done}
	export := event.Event{Op: event.Export, Handle: 1, Address: 9}
	release := event.Event{Op: event.Release, Handle: 1}
	reimport := event.Event{Op: event.Reimport, Handle: 2, Address: 9}

	for _, c := range []struct {
		name   string
		events events
		want   outcome
	}{
		{"an arena is cached before its first block", events{arena}, outcome{Cached: 100}},
		{"the allocator agrees", events{arena, block(1000, 10, 10), block(1010, 20, 30), freeBlock(1000, 20)},
			outcome{Used: 20, Cached: 80}},
		{"a block was lost", events{arena, block(1010, 20, 30)}, outcome{Used: 20, Cached: 80, Drift: 10}},
		{"the largest drift stays", events{arena, block(1000, 30, 30), block(1050, 5, 5), block(1060, 1, 35)},
			outcome{Used: 36, Cached: 64, Drift: -30}},
		{"a block in no arena", events{{Op: event.AllocBlock, Origin: cupy, Address: 5, Size: 8}}, outcome{Drift: 8}},
		{"a block just past an arena", events{arena, {Op: event.AllocBlock, Origin: cupy, Address: 1100, Size: 8}},
			outcome{Cached: 100, Drift: 8}},
		{"one allocator draws on another", events{
			arena, block(1000, 50, 50),
			{Op: event.AllocBlock, Origin: cupy, Address: 1000, Size: 8}, {Op: event.FreeBlock, Origin: cupy, Address: 1000},
		}, outcome{Used: 50, Cached: 50}},
		{"a block spans mappings", events{
			create(1), mapAt(1000, 1), create(2), mapAt(1100, 2), create(3), mapAt(1200, 3), block(1050, 150, 150),
		}, outcome{Used: 250, Cached: 50}},
		{"a free was lost", events{alloc, alloc}, outcome{Used: 100}},
		{"a free was jumped out of", events{alloc, free, alloc, free, done}, outcome{}},
		{"a release was lost", events{create(1), create(1)}, outcome{Used: 100}},
		{"exported and released", events{create(1), export, release, done}, outcome{Exported: 100}},
		{"and imported again", events{create(1), export, release, done, reimport}, outcome{Used: 100}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := replay(&analyzer.Analyzer{}, c.events...)
			got := outcome{Exported: s.ExportedBytes}
			for _, sample := range samples(s) {
				if sample.Arena {
					got.Cached += sample.InUse.Bytes
				} else {
					got.Used += sample.InUse.Bytes
				}
			}
			for _, d := range s.Drifts {
				got.Drift += d.Bytes
			}
			if got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestManySizesFromOneStack(t *testing.T) {
	const sizes = 10_000
	var events []event.Event
	for size := uint64(1); size <= sizes; size++ {
		events = append(events, event.Event{Op: event.Alloc, Origin: plain, Address: size << 20, Size: size})
	}
	s := replay(&analyzer.Analyzer{}, events...)
	want := snapshot.Amount{Objects: sizes, Bytes: sizes * (sizes + 1) / 2}
	if got := shown(s)[place{trainer, plain}]; got != (totals{want, want}) || len(samples(s)) > 100 {
		t.Errorf("got %+v in %d samples, want %+v in a few", got, len(samples(s)), want)
	}
	for _, sample := range samples(s) {
		if least := int64(sample.Size) * sample.InUse.Objects; sample.InUse.Bytes < least || sample.InUse.Bytes >= 2*least {
			t.Errorf("%+v is labelled with the size %d", sample.InUse, sample.Size)
		}
	}
}

func TestFailuresAreGroupedAndSnapshotsStayStill(t *testing.T) {
	fail := func(code uint32, size uint64) event.Event {
		return event.Event{Op: event.Fail, Origin: plain, Function: "cudaMalloc", Code: code, Size: size}
	}
	var a analyzer.Analyzer
	s := replay(&a, fail(2, 10), fail(1, 20), fail(2, 30))
	replay(&a, fail(2, 40))
	want := []snapshot.Failure{
		{Process: trainer, Origin: plain, Function: "cudaMalloc", Code: 2, Count: 2, Size: 30},
		{Process: trainer, Origin: plain, Function: "cudaMalloc", Code: 1, Count: 1, Size: 20},
	}
	if diff := cmp.Diff(want, s.Failures); diff != "" {
		t.Error(diff)
	}
}

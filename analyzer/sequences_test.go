package analyzer_test

import (
	"slices"
	"testing"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestASequenceHasTheFirstMovesAndThenStopsGrowing(t *testing.T) {
	const base = 1 << 30
	var a analyzer.Analyzer
	process, block := &event.Process{PID: 1}, event.Origin{Allocator: allocators.PyTorch, Stack: 1}
	arena := event.Origin{Device: devices[0], Allocator: allocators.PyTorch, Arena: true}
	a.Apply(&event.Event{Op: event.Alloc, Process: process, Origin: event.Origin{Space: event.PinnedSpace}, Address: 1, Size: 1})
	a.Apply(&event.Event{Op: event.Alloc, Process: process, Origin: arena, Address: base, Size: 1 << 20})
	lengthAfter := func(pairs uint64) int {
		for i := range pairs {
			for _, op := range []event.Op{event.AllocBlock, event.FreeBlock} {
				a.Apply(&event.Event{Op: op, Process: process, Origin: block, Address: base + i%8*512, Size: 512})
			}
		}
		return len(a.Snapshot().Sequences[0].Moves)
	}

	lengthAfter(2)
	s := a.Snapshot()
	var got [][2]int64
	for _, m := range s.Sequences[0].Moves {
		got = append(got, [2]int64{int64(m.Address - base), map[bool]int64{false: 1, true: -1}[m.IsFree] * int64(m.Size)})
	}
	if want := [][2]int64{{0, 1 << 20}, {0, 512}, {0, -512}, {512, 512}, {512, -512}}; !slices.Equal(got, want) || s.Sequences[0].IsCut {
		t.Errorf("the offsets and sizes are %v, want %v", got, want)
	}
	if first, later := lengthAfter(10_000), lengthAfter(10_000); first != later || first >= 20_000 || !a.Snapshot().Sequences[0].IsCut {
		t.Errorf("the sequence has %d moves, and later %d", first, later)
	}
}

func TestASequenceGoesOnWhileMemoryRises(t *testing.T) {
	const tokens = 30_000
	var a analyzer.Analyzer
	process := &event.Process{PID: 1}
	for i := range uint64(tokens) {
		for _, op := range []event.Op{event.Alloc, event.Free} {
			a.Apply(&event.Event{Op: op, Process: process, Origin: event.Origin{Device: devices[0]}, Address: 1 << 30, Size: 512 * (i + 1)})
		}
	}
	if s := a.Snapshot().Sequences[0]; len(s.Moves) != 2*tokens || s.IsCut {
		t.Errorf("the sequence has %d moves, want %d", len(s.Moves), 2*tokens)
	}
}

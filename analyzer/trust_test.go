package analyzer_test

import (
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

func TestHooksAreBelievedOnlyWhileTheyMakeSense(t *testing.T) {
	type events = []event.Event
	arena := event.Event{Op: event.Alloc, Origin: torchPool, Address: 1000, Size: 100}
	second := event.Event{Op: event.Alloc, Origin: torchPool, Address: 2000, Size: 50}
	block := func(address, size uint64) event.Event {
		return event.Event{Op: event.AllocBlock, Origin: torch, Address: address, Size: size}
	}
	free := func(address uint64) event.Event {
		return event.Event{Op: event.FreeBlock, Origin: torch, Address: address}
	}
	later := event.Event{Op: event.Clock, Total: uint64(time.Minute)}
	release := func(address uint64) event.Event { return event.Event{Op: event.Free, Address: address} }
	other, done := event.Event{Op: event.Alloc, Origin: plain, Address: 3000, Size: 1}, event.Event{Op: event.Done}
	end, lose := event.Event{Op: event.BeginTeardown}, event.Event{Op: event.Lose}

	for _, c := range []struct {
		name                string
		events              events
		fault               snapshot.Fault
		blocks, plain, peak int64
	}{
		{"all is well", events{arena, block(1000, 10), block(1010, 90), free(1000), later, end}, "", 90, 0, 100},
		{"no block comes", events{arena, later, second}, snapshot.NoBlock, 0, 150, 150},
		{"no block comes before the end", events{arena, end}, snapshot.NoBlock, 0, 100, 100},
		{"the first block is only late", events{arena, later, block(1000, 10)}, "", 10, 0, 10},
		{"it is too late for a peak", events{arena, other, later, release(3000), done, block(1000, 10)}, snapshot.NoBlock, 0, 100, 101},
		{"the arena goes before any block", events{arena, release(1000), done}, snapshot.NoBlock, 0, 0, 100},
		{"a free names no block", events{arena, block(1000, 10), free(1004)}, snapshot.StrayFree, 0, 100, 100},
		{"a block comes twice", events{arena, block(1000, 10), block(1000, 10)}, snapshot.Overlap, 0, 100, 100},
		{"a block begins in another", events{arena, block(1000, 10), block(1005, 10), end}, snapshot.Overlap, 0, 100, 100},
		{"a block ends past its arena", events{arena, block(1090, 11)}, snapshot.OverReserved, 0, 100, 100},
		{"blocks exceed their arena", events{arena, block(1000, 60), block(1001, 60)}, snapshot.OverReserved, 0, 100, 100},
		{"a fault is for good", events{arena, block(1090, 11), second, block(2000, 10)}, snapshot.OverReserved, 0, 150, 150},
		{"a lost event explains a stray free", events{arena, block(1000, 10), lose, free(1050)}, "", 10, 0, 10},
		{"a lost event explains an overlap", events{arena, block(1000, 10), lose, block(1000, 20), end}, "", 20, 0, 20},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := replay(&analyzer.Analyzer{}, c.events...)
			var blocks, plain int64
			for _, sample := range samples(s) {
				if sample.Allocator == allocators.CUDA {
					plain += sample.InUse.Bytes
				} else if !sample.Arena {
					blocks += sample.InUse.Bytes
				}
			}
			if blocks != c.blocks || plain != c.plain {
				t.Errorf("blocks hold %d bytes and plain allocations %d, want %d and %d", blocks, plain, c.blocks, c.plain)
			}
			if got := s.Devices[0].Peaks[snapshot.Used].Bytes; got != c.peak {
				t.Errorf("the peak is %d bytes, want %d", got, c.peak)
			}
			var want []snapshot.Fallback
			if c.fault != "" {
				want = append(want, snapshot.Fallback{Process: trainer, Allocator: allocators.PyTorch, Fault: c.fault})
			}
			if !slices.Equal(s.Fallbacks, want) {
				t.Errorf("the fallbacks are %+v, want %+v", s.Fallbacks, want)
			}
		})
	}
}

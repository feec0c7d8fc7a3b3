package analyzer_test

import (
	"testing"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// BenchmarkBlock times one event of a training loop, which allocates 1,000 blocks from 100 stacks and then frees them.
func BenchmarkBlock(b *testing.B) {
	const arenas, perArena, arenaBytes, base = 250, 4, 20 << 20, 1 << 40
	for name, kind := range map[string]event.Kind{"arenas": event.Linear, "expandable": event.VMM} {
		b.Run(name, func(b *testing.B) {
			var a analyzer.Analyzer
			process := &event.Process{PID: 1}
			var allocs, frees []event.Event
			for i := range uint64(arenas) {
				e := event.Event{Op: event.Alloc, Process: process, Address: base + i*arenaBytes, Size: arenaBytes, Handle: i + 1}
				e.Origin = event.Origin{Device: devices[0], Stack: event.StackID(i % 50), Kind: kind, Allocator: allocators.PyTorch, Arena: true}
				if kind == event.VMM {
					e.Op = event.Create
					a.Apply(&e)
					e.Op = event.Map
				}
				a.Apply(&e)
				for n := range uint64(perArena) {
					block := event.Event{Op: event.AllocBlock, Process: process, Address: e.Address + n*arenaBytes/perArena, Size: arenaBytes / perArena}
					if block.Origin = (event.Origin{Stack: event.StackID(len(allocs) % 100), Allocator: allocators.PyTorch}); kind == event.VMM && i > 0 {
						block.Address -= 1 << 20 // so that some lie in two mappings
					} else if kind == event.VMM {
						block.Size = 1 << 20
					}
					allocs = append(allocs, block)
					block.Op = event.FreeBlock
					frees = append(frees, block)
				}
			}
			step := append(allocs, frees...) //nolint:gocritic // allocs is not used again
			for i := 0; b.Loop(); i++ {
				a.Apply(&step[i%len(step)])
			}
			if fallbacks := a.Snapshot().Fallbacks; len(fallbacks) > 0 {
				b.Fatal(fallbacks)
			}
		})
	}
}

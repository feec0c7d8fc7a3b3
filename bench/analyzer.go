package main

import (
	"fmt"
	"log"
	"math/rand/v2"
	"runtime"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// load is made-up work for the analyzer: each step frees a block at random, and allocates another.
type load struct {
	live, stacks, steps int
	tensors             bool
}

// cost is what a load took.
type cost struct {
	seconds             float64
	events, allocations int // the Go heap's, during the steps
	bytes               int // that the analyzer holds
}

func heapNow() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func (l load) run() cost {
	const size, base = 512, 1 << 40
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	random := rand.New(rand.NewPCG(1, 2))
	process, device := &event.Process{}, &event.Device{}
	// Each block alternates between two places. The steps are drawn ahead, and read in order as a ring is.
	at := make([]int, l.live)
	for i := range at {
		at[i] = 2 * i
	}
	steps := make([]int, l.live+l.steps)
	for s := range steps {
		i := random.IntN(l.live)
		steps[s], at[i] = at[i], at[i]^1
	}
	empty := heapNow()
	var a analyzer.Analyzer
	var c cost
	var e event.Event
	apply := func(op event.Op, place int) {
		e.Op, e.Process, e.Address = op, process, base+uint64(place)*size
		a.Apply(&e)
		c.events++
	}
	alloc, free := event.Alloc, event.Free
	if l.tensors {
		alloc, free = event.AllocBlock, event.FreeBlock
		a.Apply(&event.Event{Op: event.Alloc, Process: process, Address: base, Size: base, Origin: event.Origin{Device: device, Allocator: allocators.PyTorch, Arena: true}})
		e.Allocator = allocators.PyTorch
	}
	e.Device, e.Size = device, size
	step := func(place int) {
		if apply(free, place); !l.tensors {
			apply(event.Done, place)
		}
		e.Stack = event.StackID(place / 2 % l.stacks)
		apply(alloc, place^1)
	}
	for i := range l.live {
		e.Stack = event.StackID(i % l.stacks)
		apply(alloc, 2*i)
	}
	for _, place := range steps[:l.live] {
		step(place)
	}
	before, began := heapNow(), time.Now()
	c.events = 0
	for _, place := range steps[l.live:] {
		step(place)
	}
	c.seconds = time.Since(began).Seconds()
	after := heapNow()
	runtime.KeepAlive(steps)
	c.allocations, c.bytes = int(after.Mallocs-before.Mallocs), int(after.HeapAlloc-empty.HeapAlloc)

	var held snapshot.Amount
	for _, s := range a.Snapshot().Accounts {
		if s.State() == snapshot.StateUsed {
			held.Add(s.InUse)
		}
	}
	if want := (snapshot.Amount{Objects: int64(l.live), Bytes: int64(l.live) * size}); held != want {
		log.Fatalf("bench: the analyzer has %v, want %v", held, want)
	}
	return c
}

func (l load) measure() cost {
	var all []cost
	for range *rounds {
		all = append(all, l.run())
	}
	c := all[0]
	c.seconds = median(all, func(c cost) float64 { return c.seconds })
	return c
}

func analyzerAlone() {
	heading("The analyzer on one core, with a million live blocks that are freed at random. The targets are 5, 0 and 100.",
		"Blocks", "Stacks", "Million events a second", "Heap allocations an event", "Bytes a block")
	for _, tensors := range []bool{false, true} {
		for _, stacks := range []int{1, 1000} {
			l := load{live: 1_000_000, stacks: stacks, steps: 2_000_000, tensors: tensors}
			c := l.measure()
			row(1, map[bool]string{false: "CUDA's", true: "Tensors"}[tensors], stacks, fmt.Sprintf("%.1f", float64(c.events)/c.seconds/1e6),
				fmt.Sprintf("%.4f", float64(c.allocations)/float64(c.events)), c.bytes/l.live)
		}
	}
}

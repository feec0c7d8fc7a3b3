package findings_test

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// simulation does what a session's pump does, on a clock that a scenario moves.
type simulation struct {
	*rand.Rand
	length, now time.Duration
	analyzer    analyzer.Analyzer
	pace        recording.Pace
	ticks       []*snapshot.Tick
	status      snapshot.Status
	device      *event.Device
	stacks      *stacks.Set
	stackIDs    map[string]event.StackID
	programs    []*program
	// load is nil on an idle machine. It does not change the random numbers of a scenario.
	load *load
}

func (s *simulation) apply(e event.Event) {
	s.analyzer.Apply(&e)
	s.load.stall(s)
	if s.analyzer.Due() && s.pace.Due(s.now, true) {
		s.tick()
	}
}

func (s *simulation) tick() {
	t := s.analyzer.Tick()
	s.pace.Spend(t)
	s.ticks = append(s.ticks, t)
}

// wait lets a share of the run's length pass. Its polls grow apart, since all
// but the first ticks of a pause are empty.
func (s *simulation) wait(share float64) {
	until := s.now + time.Duration(share*float64(s.length)*s.load.slowdown())
	for gap := 10 * time.Millisecond; s.now < until; gap *= 10 {
		if gap > time.Second {
			gap = s.length
		}
		s.now = min(s.now+gap, until)
		s.analyzer.Apply(&event.Event{Op: event.Clock, Total: uint64(s.now)})
		if s.pace.Due(s.now, false) {
			s.tick()
		}
	}
}

// loop spreads steps over a share of the run's length.
func (s *simulation) loop(steps int, share float64, step func(i int)) {
	for i := range steps {
		step(i)
		s.wait(share / float64(steps))
	}
}

// stack returns a stack of one function.
func (s *simulation) stack(function string) event.StackID {
	if _, known := s.stackIDs[function]; !known {
		s.stackIDs[function] = event.StackID(s.stacks.Len())
		s.stacks.Add(stacks.Whole{Locations: []*stacks.Location{{
			File: &stacks.File{Path: "/bin/scenario", IsProgram: true}, Address: uint64(s.stacks.Len() + 1),
			Frames: []stacks.Frame{{Function: function, File: "scenario.c", Line: 1}},
		}}})
	}
	return s.stackIDs[function]
}

// record runs a scenario, and reads its recording back from the bytes.
func record(t testing.TB, length time.Duration, seed uint64, run func(*program)) *recording.Recording {
	t.Helper()
	return recordUnder(t, nil, length, seed, run)
}

func recordUnder(t testing.TB, l *load, length time.Duration, seed uint64, run func(*program)) *recording.Recording {
	t.Helper()
	s := &simulation{
		load: l,
		Rand: rand.New(rand.NewPCG(seed, 1)), length: length, status: snapshot.Status{SawLibrary: true, SawCall: true},
		device: &event.Device{Name: "GPU"}, stacks: stacks.NewSet(), stackIDs: map[string]event.StackID{},
	}
	run(s.start("main"))
	for _, p := range s.programs {
		p.emit(event.Event{Op: event.Exit})
	}
	s.tick()
	data, err := recording.NewWriter(recording.Run{}).Encode(recording.Update{
		Ticks: s.ticks, Snapshot: s.analyzer.Snapshot(), Status: s.status, Stacks: s.stacks, Final: true,
	})
	if err != nil {
		t.Fatal(err)
	}
	r, err := recording.Read(bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// program is one process of a simulation.
type program struct {
	*simulation
	process *event.Process
	next    uint64 // address
}

func (s *simulation) start(name string) *program {
	p := &program{s, &event.Process{PID: uint32(len(s.programs) + 1), Name: name}, gib}
	s.programs = append(s.programs, p)
	return p
}

func (p *program) emit(e event.Event) {
	e.Process, e.Device = p.process, p.device
	p.apply(e)
}

func (p *program) allocAs(origin event.Origin, function string, size int) uint64 {
	address := p.next
	p.next += uint64(size) + kib
	origin.Stack = p.stack(function)
	p.emit(event.Event{Op: event.Alloc, Origin: origin, Address: address, Size: uint64(size)})
	return address
}

func (p *program) alloc(function string, size int) uint64 {
	return p.allocAs(event.Origin{}, function, size)
}

func (p *program) allocMany(function string, count, size int) (all []uint64) {
	for range count {
		all = append(all, p.alloc(function, size))
	}
	return all
}

// free skips the address 0, as CUDA does.
func (p *program) free(addresses ...uint64) {
	for _, address := range addresses {
		if address != 0 {
			p.emit(event.Event{Op: event.Free, Address: address})
			p.emit(event.Event{Op: event.Done})
		}
	}
}

// work is a step's temporaries.
func (p *program) work() { p.free(p.alloc("input", 4*mib), p.alloc("scratch", 16*mib)) }

// train is a loop that works, and does something more on each step.
func (p *program) train(steps int, share float64, more func(i int)) {
	p.loop(steps, share, func(i int) {
		p.work()
		more(i)
	})
}

func nothing(int) {}

func (p *program) create(class event.Class, function string) uint64 {
	p.next++
	p.emit(event.Event{Op: event.AddObject, Handle: p.next, Origin: event.Origin{Class: class, Stack: p.stack(function)}})
	return p.next
}

func (p *program) destroy(class event.Class, handle uint64) {
	p.emit(event.Event{Op: event.DropObject, Handle: handle, Origin: event.Origin{Class: class}})
}

func (p *program) resident(size int) { p.emit(event.Event{Op: event.Resident, Size: uint64(size)}) }

// measure gives NVML's figure for the process.
func (p *program) measure(size int) { p.emit(event.Event{Op: event.Measure, Size: uint64(size)}) }

// occupy gives NVML's figures for a device of 8 GiB.
func (p *program) occupy(others int) {
	p.apply(event.Event{Op: event.Occupy, Origin: event.Origin{Device: p.device}, Total: 8 * gib, Size: uint64(others)})
}

func (p *program) fail(allocator allocators.ID, function string, size int) {
	p.emit(event.Event{
		Op: event.Fail, Origin: event.Origin{Allocator: allocator, Stack: p.stack(function)}, Size: uint64(size), Code: event.OutOfMemory,
	})
}

// arena takes an arena for PyTorch, and puts one block at its start.
func (p *program) arena(size int, function string, block int) {
	address := p.allocAs(event.Origin{Allocator: allocators.PyTorch, Arena: true}, "grow", size)
	p.emit(event.Event{
		Op: event.AllocBlock, Origin: event.Origin{Allocator: allocators.PyTorch, Stack: p.stack(function)}, Address: address, Size: uint64(block),
	})
}

package page

import (
	"bytes"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const mib, gib = 1 << 20, 1 << 30

// studio records made-up events through the real analyzer.
type studio struct {
	t        testing.TB
	analyzer analyzer.Analyzer
	stacks   *stacks.Set
	status   snapshot.Status
	run      recording.Run
	// suffix ends all text that a program can choose.
	suffix string

	now      time.Duration
	ticks    []*snapshot.Tick
	censuses []snapshot.Census
	process  *event.Process
	device   *event.Device
}

func newStudio(t testing.TB, suffix string) *studio {
	s := &studio{
		t: t, stacks: stacks.NewSet(), status: snapshot.Status{SawCall: true}, suffix: suffix,
		run: recording.Run{Host: "node" + suffix, Command: []string{"python", "train.py" + suffix}, Source: "shim"},
	}
	s.stacks.Add(stacks.Whole{})
	s.process, s.device = s.newProcess(100, "0"), s.newDevice(0)
	return s
}

func (s *studio) newProcess(pid uint32, rank string) *event.Process {
	return &event.Process{PID: pid, Name: "python" + s.suffix, Rank: rank + s.suffix}
}

func (s *studio) newDevice(index int) *event.Device {
	return &event.Device{Index: index, Name: "A GPU" + s.suffix}
}

var (
	libcuda   = &stacks.File{Path: "/lib/libcuda.so.1"}
	cuMalloc  = &stacks.Location{File: libcuda, Frames: []stacks.Frame{{Function: "cuMemAlloc_v2"}}}
	optimizer = "/site-packages/torch/optim/adam.py"
)

func (s *studio) python(function, file string, line int) *stacks.Location {
	return &stacks.Location{Language: stacks.Python, Frames: []stacks.Frame{{Function: function + s.suffix, File: file + s.suffix, Line: line}}}
}

// stack returns one that goes from the script's top level through a function of
// its own and some of a library's into CUDA.
func (s *studio) stack(function string, line int, library ...*stacks.Location) event.StackID {
	locations := append([]*stacks.Location{cuMalloc}, library...)
	s.stacks.Add(stacks.Whole{Locations: append(locations, s.python(function, "/src/train.py", line), s.python("<module>", "/src/train.py", 99))})
	return event.StackID(s.stacks.Len() - 1)
}

func (s *studio) apply(e event.Event) {
	e.Process, e.Device = s.process, s.device
	s.analyzer.Apply(&e)
}

func (s *studio) alloc(address, size uint64, o event.Origin) {
	s.apply(event.Event{Op: event.Alloc, Address: address, Size: size, Origin: o})
}

func (s *studio) free(address uint64) {
	s.apply(event.Event{Op: event.Free, Address: address})
	s.apply(event.Event{Op: event.Done})
}

func (s *studio) block(address, size uint64, stack event.StackID) {
	s.apply(event.Event{Op: event.AllocBlock, Address: address, Size: size, Origin: event.Origin{Stack: stack, Allocator: allocators.PyTorch}})
}

func (s *studio) freeBlock(address uint64) {
	s.apply(event.Event{Op: event.FreeBlock, Address: address, Origin: event.Origin{Allocator: allocators.PyTorch}})
}

func (s *studio) pass(d time.Duration) {
	s.now += d
	s.analyzer.Apply(&event.Event{Op: event.Clock, Total: uint64(s.now)})
	s.ticks = append(s.ticks, s.analyzer.Tick())
}

func (s *studio) encode(final bool) (*recording.Writer, []byte) {
	w := recording.NewWriter(s.run)
	last := s.analyzer.Snapshot()
	last.Censuses = s.censuses
	data, err := w.Encode(recording.Update{Ticks: s.ticks, Snapshot: last, Status: s.status, Stacks: s.stacks, Final: final})
	must(s.t, err)
	return w, data
}

// recording ends the run, and reads it back.
func (s *studio) recording() *recording.Recording {
	s.pass(time.Second)
	_, data := s.encode(true)
	r, err := recording.Read(bytes.NewReader(data))
	must(s.t, err)
	return r
}

func (s *studio) report() *report.Report { return report.New(query.Merge(s.recording())) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	capacity = 8 * gib
	stranger = 100 * mib
	steps    = 60
)

// job has something of everything. For a minute, rank 0 leaks 3 MiB a second on
// device 0, and rank 1 has a sawtooth on device 1. Then rank 0 fills six arenas
// of 1 GiB, keeps 4 MiB of each, and fails to get 2 GiB.
func job(t testing.TB, suffix string) *studio {
	s := newStudio(t, suffix)
	ranks := []*event.Process{s.process, s.newProcess(101, "1")}
	devices := []*event.Device{s.device, s.newDevice(1)}
	on := func(rank, device int) { s.process, s.device = ranks[rank], devices[device] }
	arena := event.Origin{Stack: s.stack("grow", 5), Allocator: allocators.PyTorch, Arena: true}
	weights, moments := s.stack("load", 10), s.stack("update", 20, s.python("step", optimizer, 7))
	leak, batch := s.stack("remember", 30), s.stack("forward", 3)
	shard, result := s.stack("read_shard", 40), s.stack("keep_result", 41)

	for rank := range ranks {
		on(rank, rank)
		s.apply(event.Event{Op: event.Occupy, Total: capacity, Size: stranger})
		s.alloc(1*gib, 500*mib, event.Origin{Stack: weights})
		s.alloc(2*gib, 512*mib, arena)
		s.block(2*gib, 100*mib, moments)
		s.block(2*gib+100*mib, 60*mib, moments)
		s.apply(event.Event{Op: event.Measure, Size: (500 + 512 + 300) * mib})
	}
	on(1, 0)
	s.apply(event.Event{Op: event.AddObject, Handle: 1, Origin: event.Origin{Stack: weights, Class: event.Context}})
	s.apply(event.Event{Op: event.Measure, Size: 250 * mib})
	s.alloc(3*gib, 64*mib, event.Origin{Stack: batch, Space: event.PinnedSpace})
	for step := range uint64(steps) {
		s.pass(time.Second)
		on(0, 0)
		s.block(2*gib+200*mib+step*3*mib, 3*mib, leak)
		s.block(2*gib+400*mib, mib, batch)
		s.freeBlock(2*gib + 400*mib)
		s.apply(event.Event{Op: event.Resident, Size: 2 * gib})
		s.apply(event.Event{Op: event.AllocHost, Address: 16, Handle: 1, Total: 300 * mib, Origin: event.Origin{Stack: batch}})
		on(1, 1)
		s.alloc(4*gib+step%10*64*mib, 40*mib, event.Origin{Stack: batch})
		for i := uint64(0); step%10 == 9 && i < 10; i++ {
			s.free(4*gib + i*64*mib)
		}
	}
	on(0, 0)
	for i := range uint64(6) {
		s.alloc((10+i)*gib, gib, arena)
		s.block((10+i)*gib, 1020*mib, shard)
		s.block((10+i)*gib+1020*mib, 4*mib, result)
	}
	for i := range uint64(6) {
		s.freeBlock((10 + i) * gib)
	}
	s.pass(time.Second)
	s.apply(event.Event{
		Op: event.Fail, Size: 2 * gib, Code: event.OutOfMemory, Function: "malloc" + suffix,
		Origin: event.Origin{Stack: s.stack("merge", 50), Allocator: allocators.PyTorch},
	})
	s.pass(time.Second)
	s.freeBlock(2 * gib)
	return s
}

package recording_test

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// studio records made-up events on a made-up clock, as a session does real ones.
type studio struct {
	t        testing.TB
	analyzer analyzer.Analyzer
	stacks   *stacks.Set
	writer   *recording.Writer
	pace     recording.Pace
	ticks    []*snapshot.Tick
	now      time.Duration
	process  *event.Process
	device   *event.Device

	file   bytes.Buffer
	pieces []int // where each ends
}

func newStudio(t testing.TB, stackCount int) *studio {
	s := &studio{
		t: t, stacks: stacks.NewSet(), writer: recording.NewWriter(recording.Run{Host: "node", Command: []string{"app", "\xff"}}),
		process: &event.Process{PID: 7, Name: "app", Rank: "1", Host: "node"},
		device:  &event.Device{Index: 1, Ordinal: event.UnknownIndex, UUID: "GPU-1", Name: "A GPU"},
	}
	file := &stacks.File{Path: "/bin/app", BuildID: "01ab", IsProgram: true}
	main := &stacks.Location{File: file, Address: 1, Frames: []stacks.Frame{{Function: "main", File: "app.c", Line: 3}}}
	for i := range stackCount {
		leaf := &stacks.Location{File: file, Address: uint64(100 + i), Frames: []stacks.Frame{{Function: fmt.Sprint("f", i), File: "app.c", Line: 10 + i}}}
		s.stacks.Add(stacks.Whole{Locations: []*stacks.Location{leaf, main}})
	}
	return s
}

func (s *studio) apply(e event.Event) {
	e.Process, e.Device = s.process, s.device
	s.analyzer.Apply(&e)
	if s.analyzer.Due() && s.pace.Due(s.now, true) {
		s.tick()
	}
}

func (s *studio) alloc(address, size uint64, stack int) {
	s.apply(event.Event{Op: event.Alloc, Address: address, Size: size, Origin: event.Origin{Stack: event.StackID(stack)}})
}

func (s *studio) free(address uint64) {
	s.apply(event.Event{Op: event.Free, Address: address})
	s.apply(event.Event{Op: event.Done})
}

func (s *studio) tick() {
	t := s.analyzer.Tick()
	s.pace.Spend(t)
	s.ticks = append(s.ticks, t)
}

// pass lets time go by, and writes what is due.
func (s *studio) pass(d time.Duration) {
	s.now += d
	s.analyzer.Apply(&event.Event{Op: event.Clock, Total: uint64(s.now)})
	s.pace.Reckon(int64(s.file.Len()))
	if s.pace.Due(s.now, true) || len(s.ticks) > 0 {
		s.write(false)
	}
}

func (s *studio) write(final bool) {
	s.tick()
	data, err := s.writer.Encode(recording.Update{
		Ticks: s.ticks, Snapshot: s.analyzer.Snapshot(), Status: snapshot.Status{SawCall: true}, Stacks: s.stacks, Final: final,
	})
	if err != nil {
		s.t.Fatal(err)
	}
	s.file.Write(data)
	s.ticks, s.pieces = nil, append(s.pieces, s.file.Len())
}

func (s *studio) read() *recording.Recording {
	r, err := recording.Read(bytes.NewReader(s.file.Bytes()))
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

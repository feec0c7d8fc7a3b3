package recording_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// sample is one block of host memory, which stands for some objects and bytes.
func (s *studio) sample(address, objects, size uint64, stack int, allocator string) {
	origin := event.Origin{Stack: event.StackID(stack), Labels: event.Labels{}.With("allocator", allocator)}
	s.apply(event.Event{Op: event.AllocHost, Address: address, Handle: objects, Total: size, Origin: origin})
}

// sampled has host memory that changes in three pieces of a file, and grows with the PID.
func sampled(t *testing.T, pid uint32) *recording.Recording {
	s := newStudio(t, 2)
	s.process.PID = pid
	s.sample(16, 10, 1000*uint64(pid), 0, "malloc")
	s.sample(32, 2, 500, 0, "malloc")
	s.pass(time.Second)
	s.apply(event.Event{Op: event.FreeHost, Address: 32})
	s.sample(48, 1, 4096, 1, "mmap")
	s.pass(time.Second)
	s.apply(event.Event{Op: event.Exit})
	s.pass(time.Second)
	s.write(true)
	return s.read()
}

func TestMergedRecordingsHaveHostMemoryAtEachMoment(t *testing.T) {
	type row struct {
		PID                 uint32
		Function, Allocator string
		Objects, Bytes      int64
	}
	// The end has what each process held before its exit.
	last := []row{{1, "f0", "malloc", 10, 1000}, {1, "f1", "mmap", 1, 4096}, {2, "f0", "malloc", 10, 2000}, {2, "f1", "mmap", 1, 4096}}
	j := query.Merge(sampled(t, 1), sampled(t, 2))
	for at, want := range map[query.Moment][]row{
		query.Moment(time.Second):     {{1, "f0", "malloc", 12, 1500}, {2, "f0", "malloc", 12, 2500}},
		query.Moment(2 * time.Second): last,
		query.End:                     last,
	} {
		var got []row
		for _, e := range j.HostAt(at) {
			got = append(got, row{e.Process.PID, e.Path.Frames()[0].Function, e.Labels.Get("allocator"), e.InUse.Objects, e.InUse.Bytes})
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("at %v (-want +got):\n%s", at, diff)
		}
	}
	if len(j.Accounts) > 0 {
		t.Errorf("host memory is among the accounts of the GPU: %+v", j.Accounts)
	}
}

func TestEachInventoryIsReadOnce(t *testing.T) {
	s := newStudio(t, 1)
	s.alloc(1<<20, 1024, 0)
	want := []snapshot.Inventory{
		{Process: s.process, Time: time.Second, Resident: 100 << 20, Containers: []holders.Container{{Path: "history", Bytes: 5000, Objects: 50}}},
		{Process: s.process, Time: 2 * time.Second, Resident: 200 << 20, Containers: []holders.Container{{Path: "\xff", Bytes: 1}, {Path: "total", Nodes: 7}}},
	}
	for _, i := range want {
		s.pass(time.Second)
		s.apply(event.Event{Op: event.Resident, Size: uint64(i.Resident)})
		s.apply(event.Event{Op: event.BeginWalk, Walk: &event.Walk{Occasion: holders.OnGrowth}})
		s.apply(event.Event{Op: event.EndWalk, Walk: &event.Walk{Heap: &holders.Heap{Containers: i.Containers}}})
	}
	draft, err := s.writer.Draft(recording.Update{Snapshot: s.analyzer.Snapshot(), Stacks: s.stacks})
	if err != nil {
		t.Fatal(err)
	}
	drafted, err := recording.Read(bytes.NewReader(append(bytes.Clone(s.file.Bytes()), draft...)))
	if err != nil {
		t.Fatal(err)
	}
	s.write(true)
	for _, r := range []*recording.Recording{drafted, s.read(), s.writer.Freeze()()} {
		if diff := cmp.Diff(want, r.HostMemory.Inventories); diff != "" {
			t.Errorf("-want +got:\n%s", diff)
		}
	}
}

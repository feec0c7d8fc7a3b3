package recording_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
)

// walk finds a tensor in each of the first blocks, which are a MiB apart.
func (s *studio) walk(occasion holders.Occasion, blocks int, holding func(block int) holders.Holding) {
	heap := &holders.Heap{}
	for i := range blocks {
		heap.Tensors = append(heap.Tensors, holders.Tensor{Address: uint64(1+i) << 20, Bytes: 1000, Holding: holding(i)})
	}
	s.apply(event.Event{Op: event.BeginWalk, Walk: &event.Walk{Occasion: occasion}})
	s.apply(event.Event{Op: event.EndWalk, Walk: &event.Walk{Heap: heap}})
}

func weight(layer int) holders.Holding {
	return holders.Holding{
		Path: holders.Path("model").Join(".layers").Join("[*]").Join(".\xff"), FreedBy: 5, DType: "float32", Shape: "250", ViewBytes: 4,
		Category: "parameters", Module: fmt.Sprint("layers.", layer), ModuleClass: "Linear", Trainable: true, Eval: layer%2 == 1,
	}
}

func TestADraftHasTheCensusAndDoesNotDisturbTheFile(t *testing.T) {
	s := newStudio(t, 1)
	s.alloc(1<<20, 1024, 0)
	s.pass(time.Second)
	s.walk(holders.OnGrowth, 1, weight)
	now := s.analyzer.Snapshot()
	draft, err := s.writer.Draft(recording.Update{Snapshot: now, Stacks: s.stacks})
	if err != nil {
		t.Fatal(err)
	}
	drafted, err := recording.Read(bytes.NewReader(append(bytes.Clone(s.file.Bytes()), draft...)))
	if err != nil {
		t.Fatal(err)
	}
	s.pass(time.Second)
	for _, r := range []*recording.Recording{drafted, s.read(), s.writer.Freeze()()} {
		if diff := cmp.Diff(now.Censuses, r.Censuses); diff != "" || len(r.Censuses) != 1 {
			t.Errorf("-analyzer +file:\n%s", diff)
		}
	}
}

func TestMergedRecordingsKeepTheirCensuses(t *testing.T) {
	var all []*recording.Recording
	for pid := range uint32(3) {
		s := newStudio(t, 1)
		s.process.PID = pid
		s.alloc(1<<20, 1024+uint64(pid), 0)
		s.walk(holders.AtExit, 1, weight)
		s.write(true)
		all = append(all, s.read())
	}
	j := query.Merge(all...)
	for pid, r := range all {
		site := query.Site{Process: r.Accounts[0].Process, Device: j.Recordings[pid].Accounts[0].Device, Stack: j.Stacks.Of(j.Recordings[pid].Accounts[0].Origin)}
		_, c := j.HoldersOf(site, query.Latest)
		if account := j.Accounts[c.Shares[0].Account]; account.Process.PID != uint32(pid) || account.InUse != c.Shares[0].Amount {
			t.Errorf("the census of process %d refers to %+v", pid, account)
		}
	}
	if len(j.Censuses) != 3 || all[2].Censuses[0].Shares[0].Account != 0 {
		t.Errorf("the job has %+v, and the last recording %+v", j.Censuses, all[2].Censuses)
	}
}

func TestCensusesOfAWeekStaySmall(t *testing.T) {
	const blocks, week = 200, 7 * 24 * time.Hour
	s, random := newStudio(t, 1), rand.New(rand.NewPCG(1, 2))
	for i := range blocks {
		s.alloc(uint64(1+i)<<20, 1024, 0)
	}
	// No path is ever seen twice, and none packs well.
	name := make([]byte, 500)
	for s.now < week {
		s.walk(holders.OnDemand, blocks, func(int) holders.Holding {
			for i := range name {
				name[i] = 'A' + byte(random.IntN(58))
			}
			return holders.Holding{Path: holders.Path(name)}
		})
		s.pass(30 * time.Minute)
	}
	s.write(true)
	if diff := cmp.Diff(s.analyzer.Snapshot().Censuses, s.read().Censuses); diff != "" || s.file.Len() > 26<<20 {
		t.Errorf("the file has %d bytes; -analyzer +file:\n%s", s.file.Len(), diff)
	}
}

func TestTwoTensorsInOneAllocationKeepTheirHolders(t *testing.T) {
	s := newStudio(t, 1)
	s.alloc(1<<20, 1<<20+1000, 0)
	s.apply(event.Event{Op: event.BeginWalk, Walk: &event.Walk{Occasion: holders.AtExit}})
	s.apply(event.Event{Op: event.EndWalk, Walk: &event.Walk{Heap: &holders.Heap{Tensors: []holders.Tensor{
		{Address: 1 << 20, Bytes: 1 << 20, Holding: holders.Holding{Path: "large"}},
		{Address: 2 << 20, Bytes: 1000, Holding: holders.Holding{Path: "small"}},
	}}}})
	s.apply(event.Event{Op: event.Exit})
	s.write(true)
	got := map[holders.Path]int64{}
	for _, e := range query.Merge(s.read()).HoldersAt(query.End).View {
		got[e.Holding.Path] += e.InUse.Bytes
	}
	if diff := cmp.Diff(map[holders.Path]int64{"large": 1 << 20, "small": 1000}, got); diff != "" {
		t.Error(diff)
	}
}

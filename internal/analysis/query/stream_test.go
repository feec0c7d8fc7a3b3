package query_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// packedRanks returns a job of ranks that share a device. The heap of the last was never read.
func packedRanks(t *testing.T, count uint64) *query.Job {
	var shelf recording.Shelf
	var all []*recording.Recording
	for rank := range count {
		s := newStage(t)
		s.process.PID = uint32(rank)
		weight := heldBy("model .weight")
		weight.Category, weight.Module = stacks.Parameters, "fc"
		s.alloc(s.site(inScript), 10+rank, weight)
		batch := s.alloc(s.site(inScript), 100+rank, heldBy("batch"))
		if rank < count-1 {
			s.walk(holders.OnGrowth)
		}
		s.free(batch)
		r := s.job().Recordings[0]
		shelf.Pack(r)
		all = append(all, r)
	}
	return query.Merge(all...)
}

func entriesInUse(v query.View) (all []string) {
	for _, e := range v {
		if e.InUse != (snapshot.Amount{}) {
			all = append(all, fmt.Sprint(e.Process.PID, e.Origin, e.InUse, e.Path.Frames(), e.Path.Category, e.Holding))
		}
	}
	return all
}

func TestRecordingsOneAtATimeGiveTheViewsOfTheWholeJob(t *testing.T) {
	j := packedRanks(t, 3)
	for m, used := range map[query.Moment]int64{query.End: 33 * mib, query.Peak: 336 * mib} {
		whole := j.At(m)
		if got := whole.Totals().Used.Bytes; got != used {
			t.Errorf("moment %d has %d bytes in use, want %d", m, got, used)
		}
		if diff := cmp.Diff(entriesInUse(whole), entriesInUse(j.InUseAt(m))); diff != "" {
			t.Errorf("moment %d (-whole +streamed):\n%s", m, diff)
		}
		d := j.Devices[0]
		if diff := cmp.Diff(whole.Split(d.Device, nil, d.Occupancy), j.SumsAt(m).Split(d.Device, nil, d.Occupancy)); diff != "" {
			t.Errorf("the sums of moment %d (-whole +streamed):\n%s", m, diff)
		}
		byHolder, notes := j.Select(query.Selection{At: m, By: query.ByHolder})
		held := j.HoldersAt(m)
		if diff := cmp.Diff(entriesInUse(byHolder), entriesInUse(held.Framed(query.ByHolder))); diff != "" || !cmp.Equal(notes, held.Notes) {
			t.Errorf("the holders of moment %d (-whole +streamed):\n%s\nnotes: %v and %v", m, diff, notes, held.Notes)
		}
	}
}

// A server forgets what ended processes held.
func TestSumsOfAJobWithoutItsEndedProcesses(t *testing.T) {
	var all []*recording.Recording
	for range 2 {
		s := newStage(t)
		s.free(s.alloc(s.site(inScript), 1, holders.Holding{}))
		r := s.job().Recordings[0]
		block := slices.IndexFunc(r.Accounts, func(a snapshot.Sample) bool { return a.Size == mib })
		r.Ended = map[uint32]snapshot.Amount{uint32(block): {Objects: 1, Bytes: mib}}
		all = append(all, r)
	}
	if used := query.Merge(all...).SumsAt(query.End).Totals().Used; used.Objects != 2 {
		t.Errorf("the ended processes held %v", used)
	}
	j := query.Merge(all...)
	clear(j.Ended)
	if used := j.SumsAt(query.End).Totals().Used; used.Objects != 0 {
		t.Errorf("the present has %v", used)
	}
}

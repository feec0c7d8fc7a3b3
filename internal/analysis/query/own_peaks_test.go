package query_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// twoRanks has process 7 peak with 35 MiB at 3s, and process 8 with 50 MiB at 6s. The device peaks then too, with 60 MiB.
func twoRanks(t *testing.T) *stage {
	s := newStage(t)
	s.pass()
	s.alloc(s.site(inScript), 10, heldBy("model"))
	batch := s.alloc(s.site(inScript), 20, heldBy("batch"))
	s.walk(holders.OnGrowth)
	temporary := s.alloc(s.site(inScript), 5, heldBy("temporary"))
	s.pass()
	s.apply(event.Event{Op: event.Resident, Size: 1})
	s.pass()
	s.free(batch, temporary)
	s.pass()
	s.process, s.live = &event.Process{PID: 8}, nil
	s.apply(event.Event{Op: event.Alloc, Address: s.next, Size: 1 << 30, Origin: event.Origin{Allocator: allocators.PyTorch, Arena: true}})
	logits := s.alloc(s.site(inScript), 50, heldBy("logits"))
	s.walk(holders.NearPeak)
	s.free(logits)
	return s
}

func pid(e *query.Entry) string { return fmt.Sprint(e.Process.PID) }

func wantOwnPeaks(t *testing.T, j *query.Job, last time.Duration, want ...string) {
	t.Helper()
	var got []string
	for _, p := range j.OwnPeaks() {
		if got = append(got, fmt.Sprint(p.Process.PID, " ", p.Bytes/mib, " ", p.Time)); p.Device != j.Devices[0].Device {
			t.Errorf("the device of %+v is not the job's", p)
		}
	}
	if at, err := j.TimeOf(query.OwnPeak, snapshot.Used); !slices.Equal(got, want) || at != last || err != nil {
		t.Errorf("got %q, the last at %v (%v); want %q and %v", got, at, err, want, last)
	}
}

func TestProcessesThatShareADeviceHaveTheirOwnPeaks(t *testing.T) {
	s := twoRanks(t)
	j := s.job()
	wantOwnPeaks(t, j, 6*time.Second, "7 35 3s", "8 50 6s")
	s.want(j.At(query.Peak), pid, sums{"7": 10, "8": 50})
	s.want(j.At(query.OwnPeak), pid, sums{"7": 35, "8": 50})
	if got := j.At(query.OwnPeak).Totals().Cached; got != 1<<34+1<<30-85*mib {
		t.Errorf("%d bytes are cached", got)
	}
	held := j.HoldersAt(query.OwnPeak)
	// The walk of process 7 came before its peak, and the batch was freed only between that peak and the device's.
	s.want(held.View, holder, sums{"model": 10, "batch": 20, "[not alive when the heap was read]": 5, "logits": 50})
	if len(held.Notes) != 2 {
		t.Errorf("the notes are %v", held.Notes)
	}
	if _, err := j.Export(query.Selection{At: query.OwnPeak, By: query.ByHolder}); err != nil {
		t.Error(err)
	}
	if _, err := j.Export(query.Selection{At: query.OwnPeak, Space: event.PinnedSpace}); err == nil {
		t.Error("pinned memory has a peak")
	}
}

func TestOwnPeaksOfMergedRecordings(t *testing.T) {
	s := newStage(t)
	s.process.PID = 6
	s.free(s.alloc(s.site(inScript), 5, heldBy("x")))
	alone := s.job().Recordings[0]
	if alone.ProcessPeaks != nil {
		t.Errorf("a device with one process has stored %v", alone.ProcessPeaks)
	}
	j := query.Merge(alone, twoRanks(t).job().Recordings[0])
	wantOwnPeaks(t, j, 6*time.Second, "6 5 0s", "7 35 3s", "8 50 6s")
	s.want(j.At(query.OwnPeak), pid, sums{"6": 5, "7": 35, "8": 50})
}

func TestAnOlderRecordingFallsBackToTheDevicesPeak(t *testing.T) {
	s := twoRanks(t)
	r := s.job().Recordings[0]
	r.ProcessPeaks, r.AtProcessPeaks = nil, nil
	j := query.Merge(r)
	wantOwnPeaks(t, j, 6*time.Second)
	s.want(j.At(query.OwnPeak), pid, sums{"7": 10, "8": 50})

	for _, format := range []string{"format-1", "format-2"} {
		j, err := query.Open([]string{"../../../testdata/recordings/" + format})
		if err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(j.AccountsAt(query.OwnPeak, snapshot.Used), j.AccountsAt(query.Peak, snapshot.Used)) {
			t.Errorf("%s: the accounts are not those of the devices' peaks", format)
		}
	}
}

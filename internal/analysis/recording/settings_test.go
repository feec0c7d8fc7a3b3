package recording_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestMergedRecordingsHaveEachProcesssLatestSettings(t *testing.T) {
	// Settings that are empty differ from those that were not read.
	want := []allocators.Settings{{"expandable_segments": "True", "a": "\xff"}, {}, nil}
	var all []*recording.Recording
	for _, last := range want {
		s := newStudio(t, 1)
		s.alloc(1<<20, 1024, 0)
		if last != nil {
			s.apply(event.Event{Op: event.Configure, Settings: allocators.Settings{"max_split_size_mb": "128"}})
			s.pass(time.Second)
			s.write(false)
			s.apply(event.Event{Op: event.Configure, Settings: last})
		}
		s.apply(event.Event{Op: event.Exit})
		s.write(true)
		all = append(all, s.read())
	}
	j := query.Merge(all...)
	for i, account := range j.Accounts {
		if diff := cmp.Diff(want[i], j.Settings[account.Process]); diff != "" || len(j.Accounts) != len(want) {
			t.Errorf("recording %d (-want +got):\n%s", i, diff)
		}
	}
}

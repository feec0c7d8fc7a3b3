package recording_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/holders"
)

func timelineOf(r *recording.Recording) (ticks []string) {
	for tick := range r.Ticks(recording.WithRanges) {
		ticks = append(ticks, fmt.Sprint(*tick))
	}
	return ticks
}

func TestAPackedRecordingKeepsItsTimelineAndCensuses(t *testing.T) {
	var shelf recording.Shelf
	for blocks := 2; blocks <= 3; blocks++ {
		s := newStudio(t, 1)
		for block := range uint64(blocks) {
			s.alloc((1+block)<<20, 1024, 0)
			s.pass(time.Second)
		}
		s.walk(holders.AtExit, blocks, weight)
		s.write(true)
		r := s.read()
		want := timelineOf(r)
		shelf.Pack(r)
		if diff := cmp.Diff(s.read().Censuses, r.Unpacked().Censuses); diff != "" {
			t.Errorf("the censuses (-read +unpacked):\n%s", diff)
		}
		if len(r.Censuses) != 1 || r.Censuses[0].Shares != nil {
			t.Errorf("the packed recording has the censuses %v", r.Censuses)
		}
		for _, r := range []*recording.Recording{r, r.Unpacked()} {
			if diff := cmp.Diff(want, timelineOf(r)); diff != "" || len(want) < blocks {
				t.Errorf("the %d ticks (-read +packed):\n%s", len(want), diff)
			}
		}
	}
}

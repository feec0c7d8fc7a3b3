package findings_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// In a program without debug information, only the address tells two calls in one function apart.
func TestCallsWithoutLinesStayApart(t *testing.T) {
	const weights, leak = 0, 1
	var a analyzer.Analyzer
	var ticks []*snapshot.Tick
	process, device, file, set := &event.Process{}, &event.Device{}, &stacks.File{}, stacks.NewSet()
	for address := range uint64(2) {
		set.Add(stacks.Whole{Locations: []*stacks.Location{{File: file, Address: address, Frames: []stacks.Frame{{Function: "main"}}}}})
	}
	for step := range uint64(101) {
		e := event.Event{Op: event.Alloc, Process: process, Address: (step + 1) << 40, Size: mib, Origin: event.Origin{Device: device, Stack: leak}}
		if step == 0 {
			e.Size, e.Stack = 2*gib, weights
		}
		a.Apply(&event.Event{Op: event.Clock, Total: step * uint64(time.Second)})
		a.Apply(&e)
		ticks = append(ticks, a.Tick())
	}
	w := recording.NewWriter(recording.Run{})
	if _, err := w.Encode(recording.Update{Ticks: ticks, Snapshot: a.Snapshot(), Stacks: set, Final: true}); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, f := range findings.Find(w.Freeze()()) {
		got = append(got, fmt.Sprint(f.Kind, " ", f.Bytes/mib))
	}
	if want := []string{"held_at_exit 2048", "leak 100"}; !slices.Equal(got, want) {
		t.Errorf("the findings are %q, want %q", got, want)
	}
}

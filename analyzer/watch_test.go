package analyzer_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/event"
)

// The oracle keeps a list of the blocks. Blocks from before the watch, or from a pause, have the same accounts.
func TestWatchAgainstAListOfBlocks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var a analyzer.Analyzer
		p := &event.Process{PID: 1}
		live, counted := map[uint64]bool{}, map[uint64]int64{}
		var level, peak int64
		start, paused := rapid.Uint64Range(0, 10).Draw(t, "start"), false
		for i := range start + rapid.Uint64Range(1, 60).Draw(t, "steps") {
			if i == start {
				a.Watch(p)
			}
			switch address := (i + 1) << 20; {
			case i >= start && oneIn(t, 8, "pause"):
				paused = !paused
				a.PauseWatch(p, paused)
			case len(live) > 0 && oneIn(t, 2, "free"):
				address = pick(t, slices.Sorted(maps.Keys(live)))
				a.Apply(&event.Event{Op: event.Free, Process: p, Address: address})
				a.Apply(&event.Event{Op: event.Done, Process: p})
				level -= counted[address]
				delete(live, address)
			default:
				size, origin := pick(t, []uint64{512, 1024, 4096}), event.Origin{Device: pick(t, devices)}
				if live[address] = true; i >= start && !paused {
					counted[address], level = int64(size), level+int64(size)
				}
				a.Apply(&event.Event{Op: event.Alloc, Process: p, Origin: origin, Address: address, Size: size})
			}
			peak = max(peak, level)
		}
		watched := a.Watched(p, 0)
		var left int64
		for _, l := range watched.Left {
			left += l.InUse.Bytes
		}
		if highest := slices.Max(append(watched.Highs, 0)); left != level || highest != peak {
			t.Fatalf("%d bytes are left and the peak is %d, want %d and %d", left, highest, level, peak)
		}
		if a.EndWatch(p); a.Watched(p, 0) != nil {
			t.Fatal("the watch goes on after its end")
		}
	})
}

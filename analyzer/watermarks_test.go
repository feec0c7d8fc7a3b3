package analyzer_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// The oracle keeps every allocation, and looks at them all at the end.
func TestWatermarksAgainstAListOfAllocations(t *testing.T) {
	type where struct {
		process *event.Process
		device  *event.Device
	}
	type tensor struct {
		account      snapshot.Sample
		address      uint64
		bytes, after int64
		freed        bool
	}
	rapid.Check(t, func(t *rapid.T) {
		var a analyzer.Analyzer
		processes, made := []*event.Process{{PID: 1}, {PID: 2}}, map[where][]*tensor{}
		for i := range rapid.Uint64Range(1, 60).Draw(t, "steps") {
			at := where{pick(t, processes), pick(t, devices)}
			if len(made[at]) > 0 && oneIn(t, 3, "free") {
				if old := pick(t, made[at]); !old.freed {
					old.freed = true
					a.Apply(&event.Event{Op: event.Free, Process: at.process, Address: old.address})
					a.Apply(&event.Event{Op: event.Done, Process: at.process})
				}
				continue
			}
			rows := rapid.IntRange(1, 2).Draw(t, "rows")
			next := &tensor{address: (i + 1) << 20, bytes: 512}
			next.account = snapshot.Sample{Process: at.process, Origin: event.Origin{Device: at.device}, Size: 512}
			switch labels := (event.Labels{}).With(event.DTypeLabel, "bfloat16"); pick(t, []string{"none", "exact", "varied"}) {
			case "exact":
				next.account.Labels, next.bytes = labels.With(event.ShapeLabel, fmt.Sprint(rows, "x100")), int64(rows*200)
			case "varied":
				next.account.Labels = labels.With(event.ShapeLabel, "*x100")
			}
			made[at] = append(made[at], next)
			for _, other := range made[at] {
				if !other.freed {
					next.after += other.bytes
				}
			}
			a.Apply(&event.Event{Op: event.Alloc, Process: at.process, Origin: next.account.Origin, Address: next.address, Size: 512})
		}
		s := a.Snapshot()
		for i, account := range s.Accounts {
			var want int64
			for _, one := range made[where{account.Process, account.Device}] {
				if one.account.Origin == account.Origin {
					want = max(want, one.after)
				}
			}
			if s.Watermarks[i] != want {
				t.Fatalf("account %d has %d, want %d", i, s.Watermarks[i], want)
			}
		}
	})
}

package findings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/output/summary"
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
	for _, f := range findings.Find(w.Freeze()(), findings.All) {
		got = append(got, fmt.Sprint(f.Kind, " ", f.Bytes/mib))
	}
	if want := []string{"held_at_exit 2048", "leak 100"}; !slices.Equal(got, want) {
		t.Errorf("the findings are %q, want %q", got, want)
	}
}

func TestLabelsDoNotChangeFindings(t *testing.T) {
	found := func(label string, values int) (all []string) {
		for _, f := range findings.Find(record(t, time.Minute, 1, func(p *program) {
			p.train(96, 1, func(i int) {
				p.allocAs(event.Origin{Labels: event.Labels{}.With(label, fmt.Sprint(i%values))}, "remember", mib)
			})
		}), findings.All) {
			all = append(all, fmt.Sprint(f.Kind, " ", f.Bytes/mib, " ", f.Message()))
		}
		return all
	}
	want := found(event.ModuleLabel, 1)
	if len(want) != 1 || !strings.HasPrefix(want[0], "leak 96 ") {
		t.Fatalf("the findings are %q, want one leak of 96 MiB", want)
	}
	for label, values := range map[string]int{event.ModuleLabel: 32, event.ShapeLabel: 96} {
		if got := found(label, values); !slices.Equal(got, want) {
			t.Errorf("with %d values of %s, the findings are %q, want %q", values, label, got, want)
		}
	}
}

func TestRunWithTooFewStepsSaysSo(t *testing.T) {
	for steps, want := range map[int]string{0: "", 1: "in 1 step ", 2: "in 2 steps ", 3: ""} {
		r := runScript(t, time.Minute, func(s *script) { s.build("model", 64*mib).trainFor(steps, 8*mib) })
		if got := findings.TooFewSteps([]*recording.Recording{r}); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("after %d steps, the remark is %q", steps, got)
		}
	}
}

// The time for each stack must not grow with their number.
func BenchmarkFindAmongManyStacks(b *testing.B) {
	for _, count := range []int{2_000, 32_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			r := record(b, time.Minute, 0, func(p *program) {
				p.train(12, 1, func(int) {
					for i := range count {
						p.alloc(fmt.Sprint("keep", i), kib)
					}
				})
			})
			for b.Loop() {
				summary.Brief(report.New(query.Merge(r)))
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/stack")
		})
	}
}

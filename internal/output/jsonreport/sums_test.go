package jsonreport_test

import (
	"bytes"
	"encoding/json"
	"io"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
)

const steps = 20

// manyFindings has so many stacks that hold one block, and as many that leak one in each step. The blocks of the nth have n bytes.
func manyFindings(t *testing.T, count int) *report.Report {
	var a analyzer.Analyzer
	var ticks []*snapshot.Tick
	process, device, set, address := &event.Process{}, &event.Device{}, stacks.NewSet(), uint64(0)
	for _, name := range []string{"held", "leaked"} {
		for n := 1; n <= count; n++ {
			set.Add(stacks.Whole{Locations: []*stacks.Location{{Frames: []stacks.Frame{{Function: name + strconv.Itoa(n)}}}}})
		}
	}
	for step := range steps + 1 {
		a.Apply(&event.Event{Op: event.Clock, Total: uint64(step) * uint64(time.Second)})
		for i := range count {
			address += 1 << 20
			origin := event.Origin{Device: device, Stack: event.StackID(min(step, 1)*count + i)}
			a.Apply(&event.Event{Op: event.Alloc, Process: process, Address: address, Size: uint64(i + 1), Origin: origin})
		}
		ticks = append(ticks, a.Tick())
	}
	w := recording.NewWriter(recording.Run{})
	if _, err := w.Encode(recording.Update{Ticks: ticks, Snapshot: a.Snapshot(), Stacks: set, Final: true, Status: snapshot.Status{SawCall: true}}); err != nil {
		t.Fatal(err)
	}
	return report.New(query.Merge(w.Freeze()()))
}

// tally is the findings of one kind.
type tally struct{ Listed, Summed, Objects, Bytes, SummedBytes int64 }

func talliesOf(t *testing.T, r *report.Report, write func(io.Writer, *report.Report) error) map[string]tally {
	var text bytes.Buffer
	var parsed struct {
		Findings []struct {
			Kind, Message string
			Bytes         int64
			Summed        int64 `json:"summed_findings"`
			Stack         []any
			Evidence      struct{ Objects int64 }
		}
	}
	if err := write(&text, r); err != nil || json.Unmarshal(text.Bytes(), &parsed) != nil {
		t.Fatal(err, &text)
	}
	all := map[string]tally{}
	for i, f := range parsed.Findings {
		if i > 0 && f.Bytes > parsed.Findings[i-1].Bytes || (f.Summed > 0) != (f.Stack == nil) || f.Message == "" {
			t.Errorf("finding %d is %+v", i, f)
		}
		sum := all[f.Kind]
		if sum.Objects, sum.Bytes = sum.Objects+f.Evidence.Objects, sum.Bytes+f.Bytes; f.Summed > 0 {
			sum.Summed, sum.SummedBytes = sum.Summed+f.Summed, sum.SummedBytes+f.Bytes
		} else {
			sum.Listed++
		}
		all[f.Kind] = sum
	}
	return all
}

func TestSmallFindingsAreSummed(t *testing.T) {
	for _, c := range []struct {
		count, summed int64
		write         func(io.Writer, *report.Report) error
	}{{1000, 0, jsonreport.Write}, {1010, 10, jsonreport.Write}, {1010, 0, jsonreport.WriteAll}} {
		all, small := c.count*(c.count+1)/2, c.summed*(c.summed+1)/2
		want := map[string]tally{
			"held_at_exit": {c.count - c.summed, c.summed, c.count, all, small},
			"leak":         {c.count - c.summed, c.summed, steps * c.count, steps * all, steps * small},
		}
		if diff := cmp.Diff(want, talliesOf(t, manyFindings(t, int(c.count)), c.write)); diff != "" {
			t.Errorf("%d stacks of each kind (-want +got):\n%s", c.count, diff)
		}
	}
}

func TestChecksJudgeTheFindingsThatAreSummed(t *testing.T) {
	r := manyFindings(t, 1010)
	talliesOf(t, r, jsonreport.Write)
	allButTheSmallest := regexp.MustCompile(`^leaked([2-9]|\d\d+)$`)
	outcome, results := r.Check(report.Gate{Ignore: []*regexp.Regexp{allButTheSmallest}})
	if outcome != report.Fail || len(results) != 1 || results[0].Finding.Bytes != steps {
		t.Errorf("the check gives %v, with %d results", outcome, len(results))
	}
	if count := len(r.Findings()); count != 2*1010 {
		t.Errorf("there are %d findings in all", count)
	}
}

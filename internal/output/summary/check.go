package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/text"
)

// WriteCheck writes the reasons for the outcome of a check, first those that decided it. Then it writes the
// run's answer, unless that is one of the reasons.
func WriteCheck(w io.Writer, r *report.Report, results []report.Result) {
	outcome := r.OutcomeOf(results)
	writeEndings(w, r, "note: ")
	if r.DiedOfOOM() && outcome != report.Pass {
		fmt.Fprintln(w, "note: the run died of an out-of-memory error")
	}
	results = slices.Clone(results)
	rank := func(result report.Result) int {
		return slices.Index([]report.Outcome{outcome, report.Fail, report.CannotTell, report.Pass}, result.Outcome)
	}
	slices.SortStableFunc(results, func(a, b report.Result) int { return cmp.Compare(rank(a), rank(b)) })
	answer := r.Answer()
	for _, result := range results {
		if f := result.Finding; f != nil {
			if writeFinding(w, r, result.Outcome.String()+": ", f, long); answer != nil && f.Kind == answer.Kind {
				answer = nil
			}
			continue
		}
		fmt.Fprintf(w, "%v: %s\n", result.Outcome, text.Printable(result.Message+result.Remark))
		writePlaces(w, result.Blocks, long.stacks)
	}
	switch {
	case answer != nil:
		if writeFinding(w, r, "note: ", answer, least); answer.Kind == findings.OOM && outcome == report.Pass {
			fmt.Fprintln(w, "note: to fail the check for this, add --no-oom")
		}
	case r.Answer() == nil && slices.ContainsFunc(results, func(result report.Result) bool { return result.IsPeak }):
		if p := r.Peak(); p != nil && p.What != "" {
			fmt.Fprintf(w, "note: about the peak of device %s:\n", p.Device.Label())
			writePeakAnswer(w, p)
		}
	}
}

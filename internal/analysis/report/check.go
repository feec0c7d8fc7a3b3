package report

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Outcome is the result of a check. Its value is the exit status of `vramprof check`.
type Outcome int

// The outcomes.
const (
	Pass Outcome = iota
	Fail
	CannotTell
)

func (o Outcome) String() string {
	return map[Outcome]string{Pass: "PASS", Fail: "FAIL", CannotTell: "CANNOT TELL"}[o]
}

// Gate is the conditions that a run must meet. With none, it is NoLeaks.
type Gate struct {
	NoLeaks, NoUnfreed bool
	MaxPeak            *int64
	// Ignore leaves out the stacks that have a matching function or file.
	Ignore []*regexp.Regexp
}

// Validate refuses a gate that could not fail.
func (g *Gate) Validate() error {
	for _, pattern := range g.Ignore {
		if pattern.MatchString("") {
			return fmt.Errorf("%q matches every stack, so the check could not fail", pattern)
		}
	}
	return nil
}

func (g *Gate) ignores(stack *stacks.Stack) bool {
	return stack != nil && slices.ContainsFunc(g.Ignore, func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(stack.Frames(), func(f stacks.Frame) bool {
			return pattern.MatchString(f.Function) || f.File != "" && pattern.MatchString(f.File)
		})
	})
}

func (g *Gate) counted(v query.View) query.View {
	return v.Blocks().Where(func(e *query.Entry) bool { return !g.ignores(e.Path) })
}

// Result is one reason for the outcome of a check. It has either a Message or a Finding.
type Result struct {
	Outcome Outcome
	Message string
	Finding *findings.Finding
	// Blocks has the memory that made the check fail, if there is no finding.
	Blocks query.View
}

// Check returns whether a run meets the conditions, and why.
func (r *Report) Check(g Gate) (outcome Outcome, results []Result) {
	serious := r.Warnings().Serious()
	if g.NoLeaks || !g.NoUnfreed && g.MaxPeak == nil {
		if results = r.checkLeaks(&g); len(results)+len(serious) == 0 {
			results = []Result{{Outcome: Pass, Message: "no leak found"}}
		}
	}
	if g.NoUnfreed {
		results = append(results, r.checkUnfreed(&g)...)
	}
	if g.MaxPeak != nil {
		results = append(results, r.checkPeaks(&g)...)
	}
	for _, w := range serious {
		results = append(results, Result{Outcome: CannotTell, Message: w.String()})
	}
	for _, result := range results {
		// If calls were missed, what looks like a failure may not be one.
		if result.Outcome == Fail && len(serious) == 0 {
			return Fail, results
		}
		outcome = max(outcome, result.Outcome)
	}
	return outcome, results
}

func (r *Report) checkLeaks(g *Gate) (results []Result) {
	all := r.Findings()
	findings.ByUrgency(all)
	for _, f := range all {
		switch {
		case !f.IsGrowth() && !f.Evidence.Uncertain || g.ignores(f.Stack):
		case f.IsGrowth():
			results = append(results, Result{Outcome: Fail, Finding: &f})
		default:
			results = append(results, Result{Outcome: CannotTell, Finding: &f})
		}
	}
	return results
}

func (r *Report) checkUnfreed(g *Gate) (results []Result) {
	if r.Status.Attached && r.Status.Running > 0 {
		return []Result{{Outcome: CannotTell, Message: "vramprof detached before the exit"}}
	}
	left := g.counted(r.At(query.End))
	for _, group := range query.GroupBy(left, func(e *query.Entry) event.Space { return e.Space }) {
		results = append(results, Result{Outcome: Fail, Blocks: left.In(group.Key), Message: fmt.Sprintf("%v of %v memory was left at exit", group.Used, group.Key)})
	}
	if results == nil {
		return []Result{{Outcome: Pass, Message: "nothing was left at exit"}}
	}
	return results
}

func (r *Report) checkPeaks(g *Gate) (results []Result) {
	atPeak := g.counted(r.At(query.Peak))
	for _, d := range r.UsedDevices() {
		result, relation, doubt := Result{Outcome: Pass}, "within", ""
		blocks := atPeak.On(d.Device)
		bytes := blocks.Totals().Used.Bytes
		if bytes > *g.MaxPeak {
			result, relation = Result{Outcome: Fail, Blocks: blocks}, "above"
		} else if r.Status.Attached {
			result.Outcome, doubt = CannotTell, ", but that leaves out memory from before the attach"
		}
		if len(r.Recordings) > 1 {
			doubt += "; this adds up each recording's own peak, and they may have come at different times"
		}
		result.Message = fmt.Sprintf("device %s peaked at %s (%s bytes), %s the limit of %s bytes%s",
			d.Label(), quantity.Bytes(bytes), humanize.Comma(bytes), relation, humanize.Comma(*g.MaxPeak), doubt)
		results = append(results, result)
	}
	return results
}

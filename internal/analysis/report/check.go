package report

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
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

// Result is one reason for the outcome of a check. It has either a Message or a Finding.
type Result struct {
	Outcome Outcome
	Message string
	// Remark goes on from Message, with what the result leaves out.
	Remark  string
	Finding *findings.Finding
	// Blocks has the memory that made the check fail, if there is no finding.
	Blocks query.View
	// IsPeak marks a peak that is above its limit.
	IsPeak bool
}

// Check returns whether a run meets the conditions, and why.
func (r *Report) Check(g Gate) (outcome Outcome, results []Result) {
	for _, condition := range []struct {
		isSet bool
		check func(*Gate) []Result
	}{
		{g.NoOOM, r.checkOOM},
		{g.checksLeaks(), r.checkLeaks},
		{g.NoUnfreed, r.checkUnfreed},
		{g.MaxPeak != nil, r.checkPeaks},
		{g.MaxReserved != nil, r.checkReserved},
	} {
		if condition.isSet {
			results = append(results, condition.check(&g)...)
		}
	}
	for _, w := range r.Warnings().Serious() {
		results = append(results, Result{Outcome: CannotTell, Message: w.String()})
	}
	if results == nil {
		results = []Result{{Outcome: Pass, Message: "no GPU was used"}}
	}
	mishap := r.mishap()
	for i := range results {
		if results[i].Outcome == Pass && mishap != "" {
			results[i].Remark = ", but " + mishap + results[i].Remark
		}
	}
	return r.OutcomeOf(results), results
}

// OutcomeOf returns the outcome of a whole check.
func (r *Report) OutcomeOf(results []Result) (outcome Outcome) {
	// If calls were missed, what looks like a failure may not be one.
	isComplete := len(r.Warnings().Serious()) == 0
	for _, result := range results {
		if result.Outcome == Fail && isComplete {
			return Fail
		}
		outcome = max(outcome, result.Outcome)
	}
	return outcome
}

// mishap says why a pass may not cover the whole of the program. It is empty for a run that went well.
func (r *Report) mishap() string {
	switch {
	case r.DiedOfOOM():
		return "the run died of an out-of-memory error"
	case len(r.OOMs()) > 0:
		return "the run had an out-of-memory error"
	case slices.ContainsFunc(r.Recordings, hasFailed):
		return "the command did not succeed"
	default:
		return ""
	}
}

func hasFailed(r *recording.Recording) bool { return r.Exit != nil && *r.Exit != recording.Exit{} }

// DiedOfOOM reports whether a command failed, and one of its processes did not go on after it ran out of memory.
func (r *Report) DiedOfOOM() bool {
	return slices.ContainsFunc(r.notable(), func(f findings.Finding) bool { return f.Evidence.Fatal })
}

// passUnlessIncomplete is for a condition that holds because something was not seen, which an incomplete recording cannot show.
func (r *Report) passUnlessIncomplete(results []Result, message, remark string) []Result {
	if len(results)+len(r.Warnings().Serious()) == 0 {
		return []Result{{Outcome: Pass, Message: message, Remark: remark}}
	}
	return results
}

func (r *Report) checkOOM(*Gate) (results []Result) {
	for _, f := range r.Notable() {
		if f.Kind == findings.OOM {
			results = append(results, Result{Outcome: Fail, Finding: &f})
		}
	}
	return r.passUnlessIncomplete(results, "no allocation ran out of memory", "")
}

func (r *Report) checkLeaks(g *Gate) (results []Result) {
	all := r.notable()
	for _, f := range all {
		if !f.IsGrowth() && !f.Evidence.Uncertain {
			continue
		}
		switch rest := g.remainderOf(f); {
		case rest == nil:
		case f.IsGrowth():
			results = append(results, Result{Outcome: Fail, Finding: rest})
		default:
			results = append(results, Result{Outcome: CannotTell, Finding: rest})
		}
	}
	var remark string
	if slices.ContainsFunc(all, func(f findings.Finding) bool { return f.IsGrowth() }) {
		remark = "; that leaves out a leak that is ignored"
	} else if r.TooFewSteps() != "" {
		remark = ". " + r.TooFewSteps()
	}
	return r.passUnlessIncomplete(results, "no leak found", remark)
}

func (r *Report) checkUnfreed(g *Gate) (results []Result) {
	if r.Status.Attached && r.Status.Running > 0 {
		return []Result{{Outcome: CannotTell, Message: "vramprof detached before the exit"}}
	}
	left, note := g.counted(r.InUseAt(query.End))
	for _, group := range query.GroupBy(left, func(e *query.Entry) event.Space { return e.Space }) {
		blocks := left.In(group.Key)
		results = append(results, Result{Outcome: Fail, Blocks: blocks, Message: fmt.Sprintf("%v of %v memory was left at exit%s", group.Used, group.Key, blocks.Summed())})
	}
	if results == nil {
		return []Result{{Outcome: Pass, Message: "nothing was left at exit", Remark: note}}
	}
	return results
}

func (r *Report) checkPeaks(g *Gate) (results []Result) {
	atPeak := r.InUseAt(query.Peak)
	for _, d := range r.UsedDevices() {
		blocks, note := g.counted(atPeak.On(d.Device))
		result := r.checkLimit("device "+d.Label(), blocks.Totals().Used.Bytes, *g.MaxPeak, blocks.Summed())
		if result.Remark = note; result.Outcome == Fail {
			result.Blocks = blocks
		}
		results = append(results, result)
	}
	return results
}

func (r *Report) checkReserved(g *Gate) (results []Result) {
	for _, p := range r.DevicePeaks() {
		result := r.checkLimit("the reserved memory of device "+p.Label(), p.Reserved(), *g.MaxReserved, p.Summed())
		result.Remark = "; at most " + quantity.Bytes(p.MostUsed.Used) + " was in use"
		results = append(results, result)
	}
	return results
}

func (r *Report) checkLimit(subject string, bytes, limit int64, note string) Result {
	outcome, relation := Pass, "within"
	if bytes > limit {
		outcome, relation = Fail, "above"
	} else if r.Status.Attached {
		outcome, note = CannotTell, ", but that leaves out memory from before the attach"+note
	}
	if len(r.Recordings) > 1 {
		note += "; this adds up each recording's own peak, and they may have come at different times"
	}
	return Result{Outcome: outcome, IsPeak: outcome == Fail, Message: fmt.Sprintf("%s peaked at %s (%s bytes), %s the limit of %s bytes%s",
		subject, quantity.Bytes(bytes), humanize.Comma(bytes), relation, humanize.Comma(limit), note)}
}

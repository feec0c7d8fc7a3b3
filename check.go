package vramprof

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/report"
)

// Checks are the conditions of `vramprof check`. If none is set, it checks NoLeaks.
type Checks struct {
	// NoLeaks fails if GPU memory, pinned memory or CUDA objects keep growing.
	NoLeaks bool
	// NoUnfreed fails if any memory is still allocated at exit.
	NoUnfreed bool
	// NoOOM fails if an allocation ran out of memory, unless a retry succeeded.
	NoOOM bool
	// MaxPeak, if it is not nil, fails if more bytes than this were in use on any device.
	MaxPeak *int64
	// MaxReserved is like MaxPeak, for the bytes that were in use or cached.
	MaxReserved *int64
	// Ignore leaves out the stacks that have a matching function or file.
	Ignore []*regexp.Regexp
	// IgnoreCategories leaves out categories, such as "workspace". Nothing is left out of NoOOM and MaxReserved.
	IgnoreCategories []string
}

// Outcome is the result of a check. Its value is the exit status of `vramprof check`.
type Outcome int

// The outcomes.
const (
	Pass Outcome = iota
	Fail
	// CannotTell means that the run was too short, or that its numbers may be wrong.
	CannotTell
)

// String returns PASS, FAIL or CANNOT TELL.
func (o Outcome) String() string { return report.Outcome(o).String() }

// CheckResult says whether a run met the conditions, and why.
type CheckResult struct {
	// Outcome is CannotTell whenever there is a warning that is more than a note, even if a reason is Fail.
	Outcome Outcome
	Reasons []Reason
	// DiedOfOOM says that an out-of-memory error ended the run. Unless NoOOM is set, the Outcome may still be Pass.
	DiedOfOOM bool
}

// Reason is one line of what `vramprof check` prints.
type Reason struct {
	Outcome Outcome
	Message string
	// Finding is nil unless the reason is a finding.
	Finding *Finding
}

// Check tests the run against some conditions. It returns an error if a pattern of Ignore is nil or matches
// every stack, if IgnoreCategories has an unknown category or all of them, or if a limit is negative.
func (r *Report) Check(c Checks) (CheckResult, error) {
	gate := report.Gate{
		NoLeaks: c.NoLeaks, NoUnfreed: c.NoUnfreed, NoOOM: c.NoOOM, MaxPeak: c.MaxPeak, MaxReserved: c.MaxReserved,
		Ignore: c.Ignore, IgnoreCategories: c.IgnoreCategories,
	}
	if slices.Contains(c.Ignore, nil) {
		return CheckResult{Outcome: CannotTell}, errors.New("a pattern to ignore is nil")
	}
	for _, limit := range []*int64{c.MaxPeak, c.MaxReserved} {
		if limit != nil && *limit < 0 {
			return CheckResult{Outcome: CannotTell}, fmt.Errorf("a limit is %d bytes, which is negative", *limit)
		}
	}
	if err := gate.Validate(); err != nil {
		return CheckResult{Outcome: CannotTell}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	outcome, results := r.report.Check(gate)
	result := CheckResult{Outcome: Outcome(outcome), DiedOfOOM: r.report.DiedOfOOM()}
	for _, each := range results {
		reason := Reason{Outcome: Outcome(each.Outcome), Message: each.Message}
		if each.Finding != nil {
			reason.Message, reason.Finding = each.Finding.Message(), new(findingOf(each.Finding))
		}
		result.Reasons = append(result.Reasons, reason)
	}
	return result, nil
}

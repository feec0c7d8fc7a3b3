// Package report puts a job's numbers and findings together, and checks them against limits.
package report

import (
	"slices"
	"sync"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// Report is a job with the conclusions that are drawn from it.
type Report struct {
	*query.Job
	// found has the findings of each recording, with so many harmless ones as listed says. It is nil until it is needed.
	found  [][]findings.Finding
	listed int
	// ended has the processes whose findings are left out.
	ended map[*event.Process]time.Duration
	peak  func() *findings.Peak
	// notable has the most urgent first.
	notable func() []findings.Finding
	// Steps returns those of each process that has any.
	Steps func() []findings.Steps
	// TooFewSteps returns a sentence if the run was too short to show a leak.
	TooFewSteps func() string
}

// New returns the report of a job.
func New(j *query.Job) *Report {
	r := &Report{Job: j}
	r.notable = sync.OnceValue(func() (all []findings.Finding) {
		for _, found := range r.find(0) {
			for i := range found {
				if !found[i].IsHarmless() {
					all = append(all, found[i])
				}
			}
		}
		all = r.joined(all)
		findings.ByUrgency(all)
		return all
	})
	r.peak = sync.OnceValue(func() *findings.Peak { return findings.ExplainPeak(j) })
	r.Steps = sync.OnceValue(func() (all []findings.Steps) {
		for _, recording := range j.Recordings {
			all = append(all, findings.StepsOf(recording)...)
		}
		return all
	})
	r.TooFewSteps = sync.OnceValue(func() string { return findings.TooFewSteps(j.Recordings) })
	return r
}

// OfRunning returns the report of a live job as it is now. The processes that have ended, such as a notebook's kernel
// before a restart, are still in its timeline and its peak. Their findings and their memory are left out.
func OfRunning(j *query.Job) *Report {
	clear(j.Ended)
	r := New(j)
	if r.ended = j.Ends(); len(r.ended) > 0 {
		j.Status.Warnings.Add(warnings.Other.New("the findings of processes that have ended are left out, but the peak may be theirs"))
	}
	return r
}

// Open reads recordings, as query.Open does.
func Open(paths []string) (*Report, error) { return opened(query.Open(paths)) }

// OpenWhole reads recordings, as query.OpenWhole does.
func OpenWhole(paths []string) (*Report, error) { return opened(query.OpenWhole(paths)) }

func opened(j *query.Job, err error) (*Report, error) {
	if err != nil {
		return nil, err
	}
	return New(j), nil
}

// find reads the timelines again only if more harmless findings are wanted than before. Most outputs want none.
func (r *Report) find(harmless int) [][]findings.Finding {
	if r.found == nil || harmless > 0 && harmless != r.listed {
		r.found, r.listed = make([][]findings.Finding, len(r.Recordings)), harmless
		for n, recording := range r.Recordings {
			r.found[n] = findings.Find(recording, harmless)
		}
	}
	return r.found
}

// joined makes the findings of the job from those of its recordings. It reuses the list.
func (r *Report) joined(all []findings.Finding) []findings.Finding {
	return slices.DeleteFunc(findings.Join(all), func(f findings.Finding) bool { _, hasEnded := r.ended[f.Process]; return hasEnded })
}

// Findings returns those of all recordings, the largest first.
func (r *Report) Findings() []findings.Finding { return r.LargestFindings(findings.All) }

// LargestFindings is Findings with at most so many of one kind from each recording, and with sums in place of the others.
// The limit must be positive.
func (r *Report) LargestFindings(limit int) []findings.Finding {
	var lists [][]findings.Finding
	for _, found := range r.find(limit) {
		lists = append(lists, findings.SumSmall(found, limit))
	}
	all := r.joined(slices.Concat(lists...))
	findings.BySize(all)
	return all
}

// Notable returns the findings that the user should look at, the most urgent first.
func (r *Report) Notable() []findings.Finding { return slices.Clone(r.notable()) }

// Answer returns the finding to lead with, or nil if nothing is wrong.
func (r *Report) Answer() *findings.Finding {
	if all := r.Notable(); len(all) > 0 {
		return &all[0]
	}
	return nil
}

// Peak explains the highest peak. It returns nil if there was no GPU memory.
func (r *Report) Peak() *findings.Peak { return r.peak() }

// Verdict is what to say if nothing is Notable. It is empty if no CUDA call was seen, because a warning says that.
func (r *Report) Verdict() string {
	switch {
	case !r.Status.SawCall:
		return ""
	case !r.HasMemory():
		return "the program called CUDA, but allocated no memory"
	case len(r.Warnings().Serious()) > 0:
		return "no leak found, but the profile is incomplete: see below"
	default:
		return "no leak found"
	}
}

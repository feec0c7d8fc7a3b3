// Package report merges recordings, and answers the commands that read them:
// report, export, diff and check.
package report

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/decode"
	"github.com/vramprof/vramprof/internal/event"
	"github.com/vramprof/vramprof/internal/findings"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/stacks"
	"github.com/vramprof/vramprof/internal/summary"
)

// Report is several recordings as one: the ranks or nodes of a job.
type Report struct {
	snapshot.Snapshot
	Status decode.Status
	Stacks *stacks.Set

	parts   []part
	devices map[deviceKey]*event.Device
	// found reads the timelines once, though both the page and the summary ask.
	found func() []findings.Finding
}

// Findings returns those of all recordings, in no particular order.
func (r *Report) Findings() []findings.Finding {
	return slices.Clone(r.found())
}

func (r *Report) find() (all []findings.Finding) {
	for _, p := range r.parts {
		all = append(all, findings.Find(p.Recording)...)
	}
	return all
}

// Duration returns that of the longest recording.
func (r *Report) Duration() (longest time.Duration) {
	for _, p := range r.parts {
		longest = max(longest, p.Duration)
	}
	return longest
}

// Summary returns what there is to say in words.
func (r *Report) Summary() *summary.Run {
	atFailure, _, _ := r.moment("oom", snapshot.Used) // fails only if there was none
	return &summary.Run{Snapshot: &r.Snapshot, Status: r.Status, Stacks: r.Stacks, Findings: r.Findings(), AtFailure: atFailure, Endings: r.endings()}
}

func (r *Report) endings() []string {
	var commands []summary.Command
	for _, p := range r.parts {
		commands = append(commands, summary.Command{Name: p.Path, Exit: p.Exit})
	}
	return summary.Endings(commands)
}

// Warnings returns the reasons not to trust the numbers.
func (r *Report) Warnings() []string { return summary.Warnings(&r.Snapshot, r.Status) }

// Package vramprof reads the recordings that the vramprof command writes.
//
// It gives the same answers as `vramprof report`, `vramprof export` and `vramprof check`.
// It needs no cgo, no GPU, and none of the recorded program's files.
package vramprof

import (
	"sync"

	"github.com/vramprof/vramprof/internal/analysis/report"
)

// Report is one or more recordings taken as one, such as the ranks of a training job.
// It is safe for concurrent use, and does not need to be closed.
type Report struct {
	mu     sync.Mutex
	report *report.Report
}

// Open reads recordings. Each path is a folder that vramprof wrote, the run.vram in
// such a folder, or a parent of such folders.
//
// A recording that is cut short or still being written is read as far as it goes, and
// gets a warning. Open returns an error if no path is given, if a path has no recording,
// if a recording is damaged or has a newer format, or if one recording is named twice.
func Open(paths ...string) (*Report, error) {
	r, err := report.Open(paths)
	if err != nil {
		return nil, err
	}
	return &Report{report: r}, nil
}

// Level says how much a warning matters.
type Level string

// The levels.
const (
	// Incomplete means that the numbers may be wrong.
	Incomplete Level = "incomplete"
	// Suspect means that the numbers may not be of the work that you meant to profile.
	Suspect Level = "warning"
	// Note is anything else that is worth knowing.
	Note Level = "note"
)

// Warning is something that you must know in order to read the numbers correctly.
type Warning struct {
	Level Level
	// Code names the reason, such as "lost_events". The manual lists the codes. Later versions may add more.
	Code string
	// Message says what happened, and Fix says what to do about it. Fix may be empty.
	// Their words may change in later versions.
	Message, Fix string
}

// Warnings returns all warnings and notes, the most serious first.
func (r *Report) Warnings() (all []Warning) {
	for _, w := range r.report.Warnings() {
		all = append(all, Warning{Level(w.Level), string(w.Code), w.Message, w.Fix})
	}
	return all
}

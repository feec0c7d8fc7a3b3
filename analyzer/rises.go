package analyzer

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
)

// confirmedAfter is how long a rise must last. It is far longer than an allocation takes.
const confirmedAfter = 500 * time.Millisecond

// rises delays the growth of a figure that is NVML's minus the ledger's. An
// allocation is reported at its return, and NVML can count it before that. So a
// reading that the process did not wait for may show a rise that is only an unfinished call.
type rises struct{ pending []rise }

// rise is a reading above the figure, and what has happened since.
type rise struct {
	bytes int64 // the least that the reading showed
	most  int64 // the most that it and all later readings allow
	time  time.Duration
	// peaks has the numbers of the latest peaks that ended before the reading.
	peaks peakNumbers

	level, highest int64 // of the ledger, from the level that bytes assumes
	// fitting sums the later allocations of up to limit bytes. A larger one cannot be the rise.
	limit, fitting int64
	// Only the next allocation of each thread can have been unfinished. These threads have made theirs.
	finished []caller
}

// caller is a thread.
type caller struct {
	process *event.Process
	thread  uint32
}

// maxFinished bounds the work for each allocation. All allocations of further threads count as unfinished.
const maxFinished = 16

// sure returns the figure without the allocations that may have been unfinished.
func (r *rise) sure() int64 { return min(r.bytes-min(r.highest, r.fitting), r.most) }

// move takes a change of the bytes in the ledger.
func (r *rises) move(by caller, bytes int64) {
	for i := range r.pending {
		p := &r.pending[i]
		p.level += bytes
		p.highest = max(p.highest, p.level)
		if bytes <= 0 || slices.Contains(p.finished, by) {
			continue
		}
		if bytes <= p.limit {
			p.fitting += bytes
		}
		if len(p.finished) < maxFinished {
			p.finished = append(p.finished, by)
		}
	}
}

// maxRises bounds the work for each allocation, however often NVML is read.
const maxRises = 16

// add takes a reading, which puts a figure between low and high. With the ledger as it is now, it would be exact.
func (r *rises) add(figure, low, exact, high int64, now time.Duration, peaks peakNumbers) {
	if low > figure && len(r.pending) < maxRises {
		// The limit is generous, since the driver may have taken only a part of an allocation so far.
		r.pending = append(r.pending, rise{bytes: low, most: high, time: now, peaks: peaks, level: low - exact, limit: 2 * (high - figure)})
	}
}

// confirm takes the most that a new reading allows, and returns the rises that
// began by some time.
func (r *rises) confirm(high int64, by time.Duration) []rise {
	due := 0
	for i := range r.pending {
		p := &r.pending[i]
		if p.most = min(p.most, high); p.time <= by {
			due = i + 1
		}
	}
	confirmed := r.pending[:due]
	r.pending = r.pending[due:]
	return confirmed
}

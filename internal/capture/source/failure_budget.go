package source

import "time"

// A program can catch thousands of out-of-memory errors, and each walk keeps it waiting. So only the first
// freeFailureWalks are certain. After those, the pause between two walks doubles from the first to the longest.
const (
	freeFailureWalks    = 3
	firstFailurePause   = 10 * time.Second
	longestFailurePause = 10 * time.Minute
)

// failureBudget decides at which of a process's failures its heap is walked.
type failureBudget struct {
	walks     int
	pause     time.Duration
	notBefore time.Time
}

func (b *failureBudget) allows(now time.Time) bool { return !now.Before(b.notBefore) }

// spend is called at the end of a walk.
func (b *failureBudget) spend(now time.Time) {
	if b.walks++; b.walks >= freeFailureWalks {
		b.pause = min(max(2*b.pause, firstFailurePause), longestFailurePause)
		b.notBefore = now.Add(b.pause)
	}
}

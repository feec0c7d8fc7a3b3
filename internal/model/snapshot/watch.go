package snapshot

import "github.com/vramprof/vramprof/internal/model/holders"

// Watched is what a process has done to GPU memory in one stretch of its run, such as a test.
// It counts only the blocks that the stretch itself allocated, so it does not depend on what ran before.
type Watched struct {
	// Left has those that are still in use.
	Left []Leftover
	// Highs has their bytes each time that those reached a new maximum.
	Highs []int64
	// HidesPool says that the process has a pool whose blocks are not followed, so its cache counts as in use.
	HidesPool bool
	// IsLossy says that events have been lost.
	IsLossy bool
}

// Leftover is the blocks of one account that have one holder.
type Leftover struct {
	Sample
	Holding holders.Holding
	// Since is the position in Highs from which the first of them was there.
	Since int
}

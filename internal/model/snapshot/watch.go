package snapshot

// Watched is what a process has done to GPU memory in one stretch of its run, such as a test.
// It counts only what the stretch itself allocated, so it does not depend on what ran before.
type Watched struct {
	// Left has the accounts that have more in use than at the start.
	Left []Leftover
	// Highs has the bytes in use each time that they reached a new maximum.
	Highs []int64
	// HidesPool says that the process has a pool whose blocks are not followed, so its cache counts as in use.
	HidesPool bool
	// IsLossy says that events have been lost.
	IsLossy bool
}

// Leftover is by how much one account has grown.
type Leftover struct {
	Account uint32
	Amount
	// Since is the position in Highs from which the account has had memory.
	Since int
}

package findings

var rootTitles = map[RootCause]string{
	RootLeak:          "a leak filled the card",
	RootGarbage:       "garbage filled the card",
	RootStale:         "old objects are still held",
	RootNoBackward:    "no backward pass is coming",
	RootModelState:    "the model state is too big",
	RootWorkingSet:    "one step needs too much",
	RootFragmentation: "the cache is fragmented",
	RootOtherProcess:  "used by another process",
	RootLimit:         "the allocator hit its limit",
}

// Title names a root cause in the heading of a failure. It is empty if the cause is not known.
func (c RootCause) Title() string { return rootTitles[c] }

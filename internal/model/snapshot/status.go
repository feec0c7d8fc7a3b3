package snapshot

import "github.com/vramprof/vramprof/internal/model/warnings"

// Status says how well the capture went. A snapshot cannot be read correctly without it.
type Status struct {
	// Lost counts the events that were dropped.
	Lost uint64
	// Warnings has those that arose during the capture. Queries add what follows from the numbers.
	Warnings warnings.List
	// Running counts the processes that have not ended.
	Running int
	// SawLibrary and SawCall say how far any process got with CUDA.
	SawLibrary, SawCall bool
	// Attached says that a process was running before it was traced.
	Attached bool
	// Live says that the run goes on. It is not recorded.
	Live bool
}

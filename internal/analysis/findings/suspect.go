package findings

import (
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// RootCause says why the card was full. Its values are a promise to users.
type RootCause string

// The root causes.
const (
	RootLeak          RootCause = "leak"
	RootGarbage       RootCause = "garbage"
	RootStale         RootCause = "stale"
	RootNoBackward    RootCause = "no_backward"
	RootModelState    RootCause = "model_state"
	RootWorkingSet    RootCause = "working_set"
	RootFragmentation RootCause = "fragmentation"
	RootOtherProcess  RootCause = "other_process"
	RootLimit         RootCause = "limit"
)

// failure is an out-of-memory failure on a device, with all that is known about it.
type failure struct {
	*snapshot.OOM
	recording *recording.Recording
	job       *query.Job // of that recording alone
	split     *query.Split
	// needed is the size of the request, or of the arena that the allocator wanted for it.
	needed int64
	// others has the recording's other findings.
	others []Finding
	cache  *cache // see largestCache
}

// suspect is a part of the card that may be the root cause of a failure.
type suspect struct {
	root  RootCause
	bytes int64
	// what says in whole sentences what that memory is.
	what string
	Origin
	advice []Advice
}

// Origin says where the memory of a root cause comes from. Its Stack and Holders may be missing, and all is if the Process is nil.
type Origin struct {
	Process *event.Process
	Stack   *stacks.Stack
	Holders []query.Holder
	// Allocated is how much of it was in use, which leaves out what did not fit.
	Allocated int64
	// Blocks has that memory with its holders, if the cause is a part of the process's own.
	Blocks query.View
}

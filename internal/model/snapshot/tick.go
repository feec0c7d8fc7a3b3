package snapshot

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Tick is what happened in one interval of a run.
type Tick struct {
	Time     time.Duration // of its end
	Changes  []Change      // by account
	Ranges   []Range       // by account
	Progress []Progress
	// HostChanges is by account of the Host.
	HostChanges []Change
}

// Apply brings accounts from the start of the interval to its end.
func (t *Tick) Apply(accounts []Sample) {
	for _, c := range t.Changes {
		accounts[c.Account].Allocated.Add(c.Allocated)
		accounts[c.Account].InUse.Add(c.InUse)
	}
}

// Emptied returns the accounts as they were before the first tick.
func Emptied(accounts []Sample) []Sample {
	edit(&accounts, func(s *Sample) { s.Allocated, s.InUse = Amount{}, Amount{} })
	return accounts
}

// Change is what one account gained.
type Change struct {
	Account          uint32
	Allocated, InUse Amount
}

// Range is the minimum and maximum of what one origin held, over all its sizes and labels. It is read
// at the process's allocations, so the frees of a clean-up at the end never show.
type Range struct {
	Account         uint32 // the origin's first
	Low, High, Last Amount
	// Burst is the most that was freed with no allocation in between.
	Burst Amount
}

// Progress is how far a process has come.
type Progress struct {
	Process *event.Process
	// Allocations is its clock: unlike time, that stands still while it is idle.
	Allocations, Frees int64
	PreexistingFrees   int64 // of memory from before an attach
	Resident           int64 // host bytes; 0 if not read
	// Over says that it has begun its teardown, or ended.
	Over bool
}

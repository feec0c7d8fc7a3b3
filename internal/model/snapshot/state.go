package snapshot

import "github.com/vramprof/vramprof/internal/model/event"

// State says what memory is doing. It is the value of the label "state".
type State string

// The states.
const (
	// StateUsed is memory that an allocation holds.
	StateUsed State = "used"
	// StateCached is memory that an allocator or a pool keeps for later allocations.
	StateCached State = "cached"
	// StateUnexplained is what NVML reports beyond all allocations. It is mostly the context.
	StateUnexplained State = "unexplained"
	// StatePreexisting is what a process had before vramprof attached to it.
	StatePreexisting State = "preexisting"
)

// State is empty for an object.
func (s *Sample) State() State {
	switch {
	case s.Space == event.ObjectSpace:
		return ""
	case s.Class == event.Remainder:
		return StateUnexplained
	case s.Class == event.Preexisting:
		return StatePreexisting
	case s.Class == event.Allocation && !s.Arena:
		return StateUsed
	default:
		return StateCached
	}
}

// HasAllocator reports whether it is known which allocator and kind of call the memory came from.
func (s *Sample) HasAllocator() bool {
	return s.Space != event.HostSpace && (s.State() == StateUsed || s.State() == StateCached)
}

package snapshot

import (
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// Fault is what showed that an allocator's hook does not work. Recordings store these words.
type Fault string

// The faults.
const (
	NoBlock      Fault = "no_block"      // it took an arena, and reported no block
	StrayFree    Fault = "stray_free"    // a free named no block
	Overlap      Fault = "overlap"       // two blocks had the same memory
	OverReserved Fault = "over_reserved" // blocks did not fit in their arena
)

// Fallback says that an allocator's arenas count as plain allocations, and its blocks do not count.
type Fallback struct {
	Process   *event.Process
	Allocator allocators.ID
	Fault     Fault
}

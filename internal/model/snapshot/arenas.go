package snapshot

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// ArenaMap says where one allocator's blocks lay in its arenas, at a device's
// peak of used bytes or at the failure.
type ArenaMap struct {
	Process   *event.Process
	Device    *event.Device
	Allocator allocators.ID
	AtFailure bool
	Time      time.Duration

	// The totals include the arenas that are too many and too small to list.
	Reserved, Blocks Amount
	LargestGap       int64
	Arenas           []Arena // largest first
}

// Arena is a stretch of memory that one block could fill.
type Arena struct {
	Size   int64
	Pieces []Piece // by offset
}

// Piece is a block. Where there are very many, it is some small neighbors and
// the gaps between them.
type Piece struct {
	Offset, Length int64
	Blocks         Amount
	Stack          event.StackID
	// Mixed says that the blocks have several stacks. Stack is then the first's.
	Mixed bool
}

// FailedCall is one allocation that failed, even if a retry succeeded.
type FailedCall struct {
	Process *event.Process
	event.Origin
	Time time.Duration
	Size uint64
	Code uint32
}

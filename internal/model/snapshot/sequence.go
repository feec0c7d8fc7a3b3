package snapshot

import "github.com/vramprof/vramprof/internal/model/event"

// Sequence has a process's first allocations and frees of GPU memory, in order. Its length is bounded by the number
// of accounts. For a program that repeats itself, that is enough for the first few steps.
type Sequence struct {
	Process *event.Process
	Moves   []Move
	// IsCut says that there were more.
	IsCut bool
}

// Move is one allocation or free, of a block or of an arena.
type Move struct {
	Account uint32
	IsFree  bool
	Size    uint64
	// Address is the one that the call named. That is the block's own if an allocator reported the block.
	Address uint64
}

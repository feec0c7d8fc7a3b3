package event

// PinnedBlock is what an allocator itself says of one of its allocations of pinned host memory.
type PinnedBlock struct {
	Address, Size uint64
	// InUse is false while the allocator only keeps it for reuse.
	InUse bool
}

package snapshot

import (
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// Watermark has the bytes that a process used on a device just after two of an account's allocations. The peak of a
// run moves to another line as its batch grows, and these tell where the other lines were. They leave out Padding.
type Watermark struct {
	// Highest is the most after any of its allocations.
	Highest int64
	// AfterPause is for the allocation that ended the account's longest pause, counted in the process's allocations on
	// the device. For a line that runs many times in each step, that is the first time in a step. It is 0 if there was one allocation.
	AfterPause int64
}

// Padding returns how much larger each block is than the tensor in it, or 0 if the labels do not tell.
// It depends on which free block the allocator found, so it differs between runs by chance.
func (s *Sample) Padding() int64 {
	bytes := allocators.TorchDTypeNamed(s.Labels.Get(event.DTypeLabel)).Bytes
	if bytes == 0 {
		return 0
	}
	for dimension := range strings.SplitSeq(s.Labels.Get(event.ShapeLabel), "x") {
		size, err := strconv.ParseUint(dimension, 10, 64)
		if err != nil || size == 0 || bytes > s.Size/size {
			return 0
		}
		bytes *= size
	}
	return int64(s.Size - bytes)
}

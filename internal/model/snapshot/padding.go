package snapshot

import (
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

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

package findings

import (
	"fmt"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// unusableCache is the memory that was cached at a failure, and that could not serve the request.
func (f *failure) unusableCache() suspect {
	l := layoutAt(f.OOM)
	if l == nil || l.Reserved == l.Used {
		return suspect{}
	}
	found := fragmentation(f.recording, l)
	return suspect{RootFragmentation, l.Reserved - l.Used, found.What, Origin{Process: l.Process, Stack: found.Stack}, found.Advice}
}

// expandableWillNotHelp returns a sentence if it is certain that PyTorch's own advice, to turn on
// expandable segments, would not have let the request succeed. Otherwise it returns nothing.
func (f *failure) expandableWillNotHelp() string {
	l := layoutAt(f.OOM)
	if l == nil || l.Allocator != allocators.PyTorch || f.Capacity == 0 || l.Used+int64(min(f.Size, 1<<62)) <= f.Capacity {
		return ""
	}
	return "Expandable segments will not help."
}

func layoutAt(o *snapshot.OOM) *snapshot.Layout {
	for i, l := range o.Layouts {
		if l.Device == o.Device && (l.Allocator == o.Allocator || o.Allocator == allocators.CUDA) {
			return &o.Layouts[i]
		}
	}
	return nil
}

// isFragmented reports whether a request would have fit had the cache been
// in one piece. A cache that is mostly one piece is merely too small.
func isFragmented(l *snapshot.Layout, request, arena, free int64) bool {
	cached := l.Reserved - l.Used
	if l.Allocator.Descriptor().KeepsArenas {
		free = 0
	}
	return request > l.LargestGap && arena > free && cached+free >= request && (cached >= request || cached >= 2*l.LargestGap)
}

func fragmentation(r *recording.Recording, l *snapshot.Layout) Finding {
	f := Finding{Kind: Fragmentation, Bytes: l.Stranded, Process: l.Process, Device: l.Device}
	f.Evidence.Cache = &CacheInfo{l.Reserved, l.Used, l.Stranded, l.LargestGap}
	f.What = fmt.Sprintf("%s has %s cached that it cannot give back, in pieces of at most %s.",
		l.Allocator.Name(), quantity.Bytes(l.Stranded), quantity.Bytes(l.LargestGap))
	if len(l.Pins) > 0 {
		pin := l.Pins[0]
		f.Stack, f.Evidence.Objects = r.Stacks.Stack(pin.Stack), pin.Blocks.Objects
		f.What += fmt.Sprintf(" %s of that cannot be released because of %s from this stack, which use only %s.",
			quantity.Bytes(pin.Stranded), quantity.Count(pin.Blocks.Objects, "block"), quantity.Bytes(pin.Blocks.Bytes))
	}
	f.Advice = oldAdvice(strings.TrimSpace(l.Allocator.Descriptor().FragmentationAdvice + " Cached memory may also belong to another stream or a CUDA graph."))
	return f
}

// ofLayouts finds arenas that are mostly holes, where nothing has failed yet.
func ofLayouts(r *recording.Recording) []Finding {
	var all []Finding
	for i, l := range r.Layouts {
		toldAlready := r.OOM != nil && r.OOM.Process == l.Process && r.OOM.Device == l.Device
		if !toldAlready && 2*l.Stranded >= l.Reserved && l.Stranded >= 4*l.LargestGap && l.Stranded > 0 {
			all = append(all, fragmentation(r, &r.Layouts[i]))
		}
	}
	return all
}

package findings

import (
	"fmt"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// largestCache returns the largest that the process had on the device at a failure, or nil. It may be another allocator's.
func (f *failure) largestCache() *cache {
	if f.cache == nil {
		f.cache = f.readCache()
	}
	if f.cache == nil || f.cache.reason == "" {
		return nil
	}
	return f.cache
}

func (f *failure) readCache() *cache {
	var largest *snapshot.Layout
	for i := range f.Layouts {
		if l := &f.Layouts[i]; l.Device == f.Device && (largest == nil || l.Reserved-l.Used > largest.Reserved-largest.Used) {
			largest = l
		}
	}
	if largest == nil {
		return nil
	}
	return newCache(f.recording, largest, f.job.At(query.OOM), f)
}

// unusableCache is the memory that was cached at a failure, and that could not serve the request.
func (f *failure) unusableCache() suspect {
	c := f.largestCache()
	if c == nil {
		return suspect{}
	}
	found := c.fragmentation(f.job)
	return suspect{RootFragmentation, c.entries.Totals().Cached, found.What, Origin{Process: c.Process, Stack: found.Stack, Holders: found.Holders}, found.Advice}
}

// fragmentation is the finding for a failure whose root cause is its unusableCache.
func (f *failure) fragmentation() Finding { return f.largestCache().fragmentation(f.job) }

// exceedsCard reports whether the blocks in use and the request would not fit even if nothing were cached.
func (f *failure) exceedsCard(l *snapshot.Layout) bool {
	return f.Capacity > 0 && l.Used+f.request() > f.usable()
}

// expandableWillNotHelp returns a sentence if it is certain that PyTorch's own advice, to turn on
// expandable segments, would not have let the request succeed. Otherwise it returns nothing.
func (f *failure) expandableWillNotHelp() string {
	l := layoutAt(f.OOM)
	if l == nil || f.Allocator != allocators.PyTorch || !f.exceedsCard(l) || newCache(f.recording, l, nil, f).isExpandable() {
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

// isFragmented reports whether a request would have fit had the cache been in one piece that it could use.
// A cache that is mostly one piece is merely too small.
func (f *failure) isFragmented() bool {
	l, request, free := layoutAt(f.OOM), f.request(), orZero(f.split.Free)
	if l == nil {
		return false
	}
	cached := l.Reserved - l.Used
	if l.Allocator.Descriptor().KeepsArenas {
		free = 0
	}
	// A piece that is large enough may be another stream's or pool's, or its reuse may be deferred.
	if request <= l.LargestGap {
		return f.Allocator == l.Allocator && f.needed > free
	}
	return f.needed > free && cached+free >= request && (cached >= request || cached >= 2*l.LargestGap)
}

// isStarvedByCache reports whether the request would have fit if a cache had been given back: that of another
// allocator of the process, or a large one that blocks in use keep from being released.
func (f *failure) isStarvedByCache() bool {
	c := f.largestCache()
	if c == nil {
		return false
	}
	isStranded := !c.Allocator.Descriptor().KeepsArenas && f.Capacity > 0 && 4*c.Stranded >= f.Capacity
	return (c.has(forOwnUse) || isStranded) && c.bytes()+orZero(f.split.Free) >= f.needed
}

// fragmentation has the stack of the blocks that keep the cache from being released, or else the stack that made it grow.
func (c *cache) fragmentation(j *query.Job) Finding {
	f := Finding{Kind: Fragmentation, Bytes: c.bytes(), What: c.explain(), Advice: c.advice(), Process: c.Process, Device: c.Device, Stack: c.maker()}
	f.Evidence.Cache = c.info()
	if !c.isHeldByBlocks() {
		return f
	}
	pin := c.Pins[0]
	f.Bytes, f.Stack, f.Evidence.Objects = c.Stranded, c.recording.Stacks.Stack(pin.Stack), pin.Blocks.Objects
	blocks := fmt.Sprintf("%s from this line (%s)", quantity.Count(pin.Blocks.Objects, "block"), quantity.Bytes(pin.Blocks.Bytes))
	switch {
	case c.Allocator.Descriptor().KeepsArenas:
		f.What += " It is divided by " + blocks + "."
	case 10*pin.Stranded >= 9*c.bytes():
		f.What += " It cannot be released because of " + blocks + "."
	default:
		f.What += " " + quantity.Bytes(pin.Stranded) + " cannot be released because of " + blocks + "."
	}
	f.setHolders(j.HoldersOf(query.Site{Process: c.Process, Device: c.Device, Stack: f.Stack}, query.Latest))
	return f
}

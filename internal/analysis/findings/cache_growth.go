package findings

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	// leastCacheRises is how many times a cache must grow.
	leastCacheRises = 5
	// PyTorch hands out 32 streams in turn, so a program that keeps asking for new ones stops growing there.
	nearlyAllStreams = 24
	// A finding needs at least leastWaste bytes that were never needed. If the cache has stopped growing,
	// or if small pieces are the reason, as in any loop with varying sizes, it needs largeWaste.
	leastWaste, largeWaste = 256 << 20, 1 << 30
)

type allocatorOn struct {
	process   *event.Process
	device    *event.Device
	allocator allocators.ID
}

// cacheHistory is how an allocator has grown on one device.
type cacheHistory struct {
	reserved, used, mostReserved, mostUsed int64
	// missed is the bytes of the arenas that it has made although enough was cached.
	missed, mostMissed int64
	// rises has the process's clock at each new high of missed.
	rises []int64
	// lastMiss is the clock when missed last rose at all.
	lastMiss, missedBefore int64
	// allocated is the bytes of all its blocks so far.
	allocated int64
}

func readCaches(r *recording.Recording) map[allocatorOn]*cacheHistory {
	all, clocks := map[allocatorOn]*cacheHistory{}, map[*event.Process]int64{}
	byAccount := make([]*cacheHistory, len(r.Accounts))
	for _, l := range r.Layouts {
		all[allocatorOn{l.Process, l.Device, l.Allocator}] = &cacheHistory{}
	}
	for i := range r.Accounts {
		if a := &r.Accounts[i]; a.OnDevice() && a.Class == event.Allocation {
			byAccount[i] = all[allocatorOn{a.Process, a.Device, a.Allocator}]
		}
	}
	for tick := range r.Ticks(recording.WithoutRanges) {
		for _, p := range tick.Progress {
			clocks[p.Process] = p.Allocations
		}
		for _, change := range tick.Changes {
			if h := byAccount[change.Account]; h != nil {
				h.add(&r.Accounts[change.Account], change)
			}
		}
		for _, change := range tick.Changes {
			if h := byAccount[change.Account]; h != nil {
				h.read(clocks[r.Accounts[change.Account].Process])
			}
		}
	}
	return all
}

func (h *cacheHistory) add(a *snapshot.Sample, change snapshot.Change) {
	if !a.Arena {
		h.used, h.allocated = h.used+change.InUse.Bytes, h.allocated+change.Allocated.Bytes
	} else if h.reserved += change.InUse.Bytes; missOf(a.Labels) != "" {
		h.missed += change.InUse.Bytes
	}
}

func (h *cacheHistory) read(clock int64) {
	h.mostReserved, h.mostUsed = max(h.mostReserved, h.reserved), max(h.mostUsed, h.used)
	if h.missed > h.missedBefore {
		h.lastMiss = clock
	}
	if h.missedBefore = h.missed; h.missed > h.mostMissed {
		h.mostMissed, h.rises = h.missed, append(h.rises, clock)
	}
}

// keepsRising reports whether the rises go on from early in the work until near its end.
func (h *cacheHistory) keepsRising(work int64) bool {
	var thirds [3]bool
	first := h.rises[0]
	for _, clock := range h.rises {
		thirds[min(max(3*(clock-first)/max(work-first, 1), 0), 2)] = true
	}
	return thirds == [3]bool{true, true, true} && 3*first <= 2*work
}

// ofCaches finds caches that are much larger than their programs need, where nothing has failed because of them.
func ofCaches(r *recording.Recording, j *query.Job, t *timeline, failed []Finding) (all []Finding) {
	if len(r.Layouts) == 0 {
		return nil
	}
	histories, atEnd, atPeak := readCaches(r), j.At(query.End), j.At(query.Peak)
	atMostReserved := query.ViewOf(j.AccountsAt(query.Peak, snapshot.Driver), snapshot.Used, r.Stacks)
	for i := range r.Layouts {
		l := &r.Layouts[i]
		if slices.ContainsFunc(failed, func(f Finding) bool {
			return f.Process == l.Process && f.Device == l.Device && (f.Kind == Fragmentation || !f.Evidence.Survived)
		}) {
			continue
		}
		h := histories[allocatorOn{l.Process, l.Device, l.Allocator}]
		// The timeline may miss a short peak.
		h.mostUsed = max(h.mostUsed, usedBytes(atPeak.On(l.Device), func(e *query.Entry) bool { return e.Process == l.Process && e.Allocator == l.Allocator }))
		last := newCache(r, l, atEnd, nil)
		largest := last
		if 10*l.Reserved < 9*h.mostReserved {
			largest = newCache(r, &snapshot.Layout{Process: l.Process, Device: l.Device, Allocator: l.Allocator, Reserved: h.mostReserved}, atMostReserved, nil)
			largest.Used = h.mostReserved - largest.entries.Totals().Cached
		}
		switch {
		case largest.isBesideWorkspaces():
		case h.grows(largest, t.lifeOf(l.Process, 0).Allocations):
			all = append(all, h.growth(largest))
		case last.reason != "" && h.wastes(last, largeWaste) && !last.has(inSmallPieces, wasPassedOver):
			all = append(all, h.fragmentation(last, j))
		case h.isRiddled(l):
			last.reason, last.blamed = inSmallPieces, last.entries
			all = append(all, h.fragmentation(last, j))
		}
	}
	return all
}

// The rest of a workspace's arena is a part of that workspace's cost, which the peak explains.
func (c *cache) isBesideWorkspaces() bool {
	beside := c.entries.Where(func(e *query.Entry) bool { return c.stackOf(e).Category == stacks.Workspace })
	return 2*beside.Totals().Cached > c.Reserved-c.Used
}

// wastes reports whether enough of a cache was never needed, for its own reason.
func (h *cacheHistory) wastes(c *cache, least int64) bool {
	waste := min(c.Reserved-h.mostUsed, c.bytes())
	if c.has(inSmallPieces, wasPassedOver) {
		return waste >= max(largeWaste, 2*h.mostUsed)
	}
	return waste >= max(least, h.mostUsed/2)
}

func (h *cacheHistory) grows(c *cache, work int64) bool {
	if c.reason == "" || len(h.rises) < leastCacheRises || !h.wastes(c, leastWaste) {
		return false
	}
	// On a full card the allocator empties its cache, which then grows again, but to no new high.
	wasFull := slices.ContainsFunc(c.recording.Devices, func(d snapshot.Device) bool {
		return d.Device == c.Device && d.Capacity > 0 && 4*h.mostReserved >= 3*d.Capacity
	})
	if streams := len(c.by(event.StreamLabel)); c.has(onOtherStreams) && (streams < leastCacheRises || streams >= nearlyAllStreams) {
		return streams >= nearlyAllStreams
	}
	return h.keepsRising(work) || wasFull && 3*h.lastMiss >= 2*work
}

// isRiddled reports whether the arenas are mostly small holes at the end. A loop that fills them again and again is healthy.
func (h *cacheHistory) isRiddled(l *snapshot.Layout) bool {
	isReused := h.allocated >= 4*l.Reserved && 3*h.mostUsed >= l.Reserved
	return !isReused && l.Stranded >= max(leastWaste, l.Reserved/2, 4*l.LargestGap)
}

func (h *cacheHistory) sizes(c *cache) string {
	return fmt.Sprintf("%s reserved %s, and at most %s was in use.", c.framework(), quantity.Bytes(c.Reserved), quantity.Bytes(h.mostUsed))
}

func (h *cacheHistory) growth(c *cache) Finding {
	f := Finding{Kind: CacheGrowth, Bytes: c.bytes(), Advice: c.advice(), Process: c.Process, Device: c.Device, Stack: c.maker()}
	f.Evidence.Cache, f.Evidence.Steps = c.info(), len(h.rises)
	f.Evidence.Cache.PeakUsed = h.mostUsed
	f.What = "The cache grew step after step: " + h.sizes(c) + " " + c.explain()
	return f
}

func (h *cacheHistory) fragmentation(c *cache, j *query.Job) Finding {
	f := c.fragmentation(j)
	f.What, f.Evidence.Cache.PeakUsed = h.sizes(c)+" "+f.What, h.mostUsed
	return f
}

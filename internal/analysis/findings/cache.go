package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// CacheReason says why cached memory was of no use. Its values are a promise to users.
type CacheReason string

const (
	inSmallPieces  CacheReason = "small_pieces"
	onOtherStreams CacheReason = "streams"
	inGraphPools   CacheReason = "graph_pool"
	inUserPools    CacheReason = "mem_pool"
	inOtherPool    CacheReason = "ordinary_pool" // the request was for a private pool
	isDeferred     CacheReason = "deferred"
	isNotSplit     CacheReason = "split_limit"
	forOwnUse      CacheReason = "other_allocator" // the request was not this allocator's
	// These two say what is not known.
	isDeferredOrNotSplit CacheReason = "deferred_or_split_limit"
	wasPassedOver        CacheReason = "unknown"
)

// CacheInfo is the state of a framework's arenas.
type CacheInfo struct {
	Reserved   int64 `json:"reserved"`
	Used       int64 `json:"used"`
	Stranded   int64 `json:"stranded"`
	LargestGap int64 `json:"largest_gap"`

	// ReasonBytes is how much of the cache has the Reason, on so many Streams and in so many private Pools.
	Reason      CacheReason `json:"reason,omitempty"`
	ReasonBytes int64       `json:"reason_bytes,omitempty"`
	Streams     int         `json:"streams,omitempty"`
	Pools       int         `json:"pools,omitempty"`
	PeakUsed    int64       `json:"peak_used,omitempty"`
}

// cache is what one allocator had cached on one device at one moment.
type cache struct {
	*snapshot.Layout
	recording *recording.Recording
	settings  allocators.Settings
	failure   *failure // nil at any other moment
	entries   query.View

	// reason is the one that has the most bytes, and blamed is the entries that have it.
	reason CacheReason
	blamed query.View
}

func newCache(r *recording.Recording, l *snapshot.Layout, v query.View, f *failure) *cache {
	c := &cache{Layout: l, recording: r, settings: r.Settings[l.Process], failure: f}
	c.entries = v.On(l.Device).Where(func(e *query.Entry) bool { return e.Arena && e.Process == l.Process && e.Allocator == l.Allocator })
	explained := c.entries.Where(func(e *query.Entry) bool { return c.reasonOf(e) != "" })
	if len(explained) == 0 {
		return c
	}
	c.reason = mostCached(query.GroupBy(explained, c.reasonOf)).Key
	c.blamed = explained.Where(func(e *query.Entry) bool { return c.reasonOf(e) == c.reason })
	// The first arenas of a line were needed, but now they are as idle as its later ones.
	if maker := c.maker(); maker != nil {
		place := maker.Place()
		c.blamed = append(c.blamed, c.entries.Where(func(e *query.Entry) bool { return c.reasonOf(e) == "" && c.stackOf(e).Place() == place })...)
	}
	return c
}

func mostCached[K comparable](groups []query.Group[K]) query.Group[K] {
	return slices.MaxFunc(groups, func(a, b query.Group[K]) int { return cmp.Compare(a.Cached, b.Cached) })
}

func (c *cache) stackOf(e *query.Entry) *stacks.Stack { return c.recording.Stacks.Stack(e.Stack) }

// maker returns the stack that made the most of the blamed arenas. Older recordings do not tell.
func (c *cache) maker() *stacks.Stack {
	known := c.blamed.Where(func(e *query.Entry) bool { return e.Class == event.Cached })
	if len(known) == 0 {
		return nil
	}
	return c.stackOf(mostCached(query.GroupBy(known, func(e *query.Entry) stacks.Key { return c.stackOf(e).Place() })).Largest)
}

func missOf(labels event.Labels) event.Miss { return event.Miss(labels.Get(event.MissLabel)) }

// reasonOf returns nothing for cached bytes whose arenas were simply needed, unless a request has failed beside them.
func (c *cache) reasonOf(e *query.Entry) CacheReason {
	pool, grew := e.Labels.Get(event.PoolLabel), c.reasonFor(missOf(e.Labels))
	inPool := inUserPools
	if strings.HasPrefix(pool, event.GraphPool) {
		inPool = inGraphPools
	}
	switch {
	case pool != "" && slices.Contains([]CacheReason{isDeferred, isNotSplit, isDeferredOrNotSplit}, grew):
		return grew
	case c.failure == nil && pool != "" && grew != "":
		return inPool
	case c.failure == nil && grew == inOtherPool:
		return "" // the private pool is to blame, if anything is
	case c.failure == nil:
		return grew
	case pool != "" && pool != c.failure.Labels.Get(event.PoolLabel):
		return inPool
	default:
		return c.reasonAtFailure(e, inPool)
	}
}

// reasonAtFailure is for the ordinary pool and that of the request. An allocator gives its empty arenas
// back before it fails, so it matters less why an arena was made than why it could not serve this request.
func (c *cache) reasonAtFailure(e *query.Entry, inPool CacheReason) CacheReason {
	asked, pool := c.failure.Labels, e.Labels.Get(event.PoolLabel)
	own, other, missed := asked.Get(event.StreamLabel), e.Labels.Get(event.StreamLabel), c.reasonFor(missOf(asked))
	switch isKnown := own != "" && other != ""; {
	case c.failure.Allocator != c.Allocator:
		return forOwnUse
	case !isKnown && c.failure.request() <= c.LargestGap:
		return wasPassedOver
	case !isKnown:
		return inSmallPieces
	case pool != asked.Get(event.PoolLabel):
		return inOtherPool
	case own != other:
		return onOtherStreams
	case missed == isDeferred || missed == isNotSplit || missed == isDeferredOrNotSplit:
		return missed
	case pool != "" && inPool == inGraphPools:
		return inGraphPools
	default:
		return inSmallPieces
	}
}

var missReasons = map[event.Miss]CacheReason{
	event.SmallPieces: inSmallPieces, event.OtherStream: onOtherStreams, event.OtherPool: inOtherPool,
	event.Deferred: isDeferred, event.PassedOver: wasPassedOver,
}

func (c *cache) reasonFor(miss event.Miss) CacheReason {
	switch {
	case miss != event.Oversize:
		return missReasons[miss]
	case c.settings == nil:
		return isDeferredOrNotSplit
	case c.splitLimit() != "":
		return isNotSplit
	default:
		return isDeferred
	}
}

func (c *cache) splitLimit() string { return c.settings["max_split_size_mb"] }

func (c *cache) bytes() int64 { return c.blamed.Totals().Cached }

// by groups the blamed entries that have a label by its value.
func (c *cache) by(label string) []query.Group[string] {
	groups := query.GroupBy(c.blamed, func(e *query.Entry) string { return e.Labels.Get(label) })
	return slices.DeleteFunc(groups, func(g query.Group[string]) bool { return g.Key == "" })
}

// grownBy returns the blamed bytes whose arenas were made after a certain miss.
func (c *cache) grownBy(miss event.Miss) int64 {
	return c.blamed.Where(func(e *query.Entry) bool { return missOf(e.Labels) == miss }).Totals().Cached
}

// hasAccount looks among those of the process and the device.
func (c *cache) hasAccount(test func(*snapshot.Sample) bool) bool {
	for i := range c.recording.Accounts {
		if a := &c.recording.Accounts[i]; a.Process == c.Process && a.Device == c.Device && test(a) {
			return true
		}
	}
	return false
}

// isExpandable reports whether expandable segments are on. Their arenas show that, even if the settings are not known.
func (c *cache) isExpandable() bool {
	return strings.EqualFold(c.settings["expandable_segments"], "true") ||
		c.hasAccount(func(a *snapshot.Sample) bool {
			return a.Allocator == allocators.PyTorch && a.Arena && a.Kind == event.VMM
		})
}

// captures returns how many graphs the process has made.
func (c *cache) captures() (n int64) {
	for i := range c.recording.Accounts {
		if a := &c.recording.Accounts[i]; a.Process == c.Process && a.Class == event.Graph {
			n += a.Allocated.Objects
		}
	}
	return n
}

// framework goes by the stack of an arena.
func (c *cache) framework() string {
	for i := range c.recording.Accounts {
		if a := &c.recording.Accounts[i]; a.Process == c.Process && a.Allocator == c.Allocator && a.Arena {
			return frameworkOf(c.recording.Stacks.Whole(a.Stack), c.Allocator)
		}
	}
	return c.Allocator.Owners()
}

func (c *cache) info() *CacheInfo {
	return &CacheInfo{
		Reserved: c.Reserved, Used: c.Used, Stranded: c.Stranded, LargestGap: c.LargestGap,
		Reason: c.reason, ReasonBytes: c.bytes(), Streams: len(c.by(event.StreamLabel)), Pools: len(c.by(event.PoolLabel)),
	}
}

package findings

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// explanations say what the blamed bytes of a cache are. Each gets their size in words.
var explanations = map[CacheReason]func(c *cache, size string) string{
	inSmallPieces: func(c *cache, size string) string {
		switch {
		case c.failure == nil && 2*c.grownBy(event.SmallPieces) >= c.bytes():
			return size + " is cached in pieces that were too small for later requests."
		case c.failure != nil && c.LargestGap >= c.failure.request(): // that piece is of another stream or pool
			return size + " is cached in pieces that are too small."
		case c.Allocator == allocators.PyTorch && len(c.by(event.StreamLabel)) == 0 && !c.isHeldByBlocks():
			return fmt.Sprintf("%s is cached, in pieces of at most %s. vramprof cannot tell their streams or pools.", size, quantity.Bytes(c.LargestGap))
		default:
			return fmt.Sprintf("%s is cached, in pieces of at most %s.", size, quantity.Bytes(c.LargestGap))
		}
	},
	onOtherStreams: func(c *cache, size string) string {
		where := "another stream"
		if n := len(c.by(event.StreamLabel)); n > 1 {
			where = fmt.Sprintf("%d streams", n)
		}
		return fmt.Sprintf("%s is cached on %s, and a freed block serves only its own stream.", size, where)
	},
	inGraphPools: func(c *cache, size string) string {
		if n := len(c.by(event.PoolLabel)); n > 1 {
			return fmt.Sprintf("The pools of %d CUDA graphs hold %s that nothing else can use, and that empty_cache() cannot release.", n, size)
		}
		return fmt.Sprintf("A CUDA graph's pool holds %s that nothing else can use, and that empty_cache() cannot release.", size)
	},
	inUserPools: func(_ *cache, size string) string {
		return size + " is cached in a private pool, such as a MemPool, which serves no request from outside it."
	},
	inOtherPool: func(_ *cache, size string) string {
		return size + " is cached in the ordinary pool, which serves no request of a graph's capture or a MemPool."
	},
	isDeferred: func(_ *cache, size string) string {
		return size + " from this line was freed, but could not be used again yet: record_stream() defers that."
	},
	isNotSplit: func(c *cache, size string) string {
		return fmt.Sprintf("%s is stranded in large free blocks, which max_split_size_mb:%s keeps from being split.", size, c.splitLimit())
	},
	forOwnUse: func(c *cache, size string) string {
		return fmt.Sprintf("%s keeps %s cached for its own use, and the request came from other code.", c.framework(), size)
	},
	isDeferredOrNotSplit: func(_ *cache, size string) string {
		return size + " was freed but not used again. vramprof cannot tell whether max_split_size_mb is set or record_stream() was called."
	},
	wasPassedOver: func(c *cache, size string) string {
		said := size + " is cached. vramprof cannot tell why a piece that fit was not used"
		if c.Allocator == allocators.PyTorch {
			return said + ", but torch.cuda.memory_snapshot() can."
		}
		return said + "; it may be another stream's."
	},
}

func (c *cache) explain() string { return explanations[c.reason](c, quantity.Bytes(c.bytes())) }

func (c *cache) has(reasons ...CacheReason) bool { return slices.Contains(reasons, c.reason) }

// releasable returns the cached bytes that the allocator would give back if it were asked.
func (c *cache) releasable() int64 {
	switch {
	case c.Allocator != allocators.PyTorch && c.Allocator != allocators.CuPy:
		return 0
	case c.failure != nil && c.failure.Allocator == c.Allocator:
		return 0 // it has tried that itself
	case len(c.by(event.PoolLabel)) > 0:
		return 0
	case c.isExpandable():
		return c.bytes() // it unmaps the gaps too
	default:
		return min(c.bytes(), c.Reserved-c.Used-c.Stranded)
	}
}

// isHeldByBlocks reports whether blocks in use keep most of the blamed arenas from being released.
func (c *cache) isHeldByBlocks() bool {
	// Such an allocator would release nothing anyway, so its blocks matter only because they divide the cache.
	if c.Allocator.Descriptor().KeepsArenas && !c.has(inSmallPieces) {
		return false
	}
	return len(c.Pins) > 0 && 2*c.Stranded >= c.Reserved-c.Used && len(c.by(event.PoolLabel)) == 0 &&
		c.has(inSmallPieces, onOtherStreams, inOtherPool, forOwnUse, wasPassedOver) && !c.isExpandable()
}

// asyncAllocators has, by framework, how to use CUDA's own pool, which can join free pieces.
var asyncAllocators = map[string]string{
	allocators.TensorFlow: "TF_GPU_ALLOCATOR=cuda_malloc_async",
	allocators.JAX:        "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async",
	"CuPy":                "cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)",
}

// onDemand has, by framework, the setting that keeps it from reserving most of the card at its start. The first value is the one to advise.
var onDemand = map[string]struct {
	name   string
	values []string
}{
	allocators.TensorFlow: {"TF_FORCE_GPU_ALLOW_GROWTH", []string{"true"}},
	allocators.JAX:        {"XLA_PYTHON_CLIENT_PREALLOCATE", []string{"false", "0"}},
}

var cacheRemedies = remedies(
	remedy[*cache]{
		code: "reuse_streams",
		when: func(c *cache) bool {
			return c.has(onOtherStreams) || c.has(inGraphPools) && 2*c.grownBy(event.OtherStream) >= c.bytes()
		},
		text: func(c *cache) string {
			if len(c.by(event.StreamLabel)) > 1 {
				return "Create the streams once and reuse them, or allocate these tensors on one stream."
			}
			return "Allocate these tensors on the stream that does the main work."
		},
	},
	remedy[*cache]{
		code: "drop_record_stream",
		when: func(c *cache) bool { return c.has(isDeferred, isDeferredOrNotSplit) },
		text: says[*cache]("Do without record_stream(): make the tensor's own stream wait for the other one before you drop the tensor."),
	},
	remedy[*cache]{
		code: "drop_split_limit",
		when: func(c *cache) bool { return c.has(isNotSplit) },
		text: says[*cache]("Remove max_split_size_mb from the allocator's settings, as in PYTORCH_CUDA_ALLOC_CONF."),
	},
	remedy[*cache]{
		code: "share_graph_pool",
		when: func(c *cache) bool {
			pools := c.by(event.PoolLabel)
			return c.has(inGraphPools) && len(pools) > 1 && 4*mostCached(pools).Cached <= 3*c.bytes()
		},
		text:  says[*cache]("If the graphs never run at the same time, capture them into one pool, the largest first: pass pool= to torch.cuda.graph()."),
		saves: func(c *cache) int64 { return c.bytes() - mostCached(c.by(event.PoolLabel)).Cached },
	},
	remedy[*cache]{
		code: "capture_largest_first",
		when: func(c *cache) bool {
			return c.has(inGraphPools) && c.captures() > int64(len(c.by(event.PoolLabel))) && 2*c.grownBy(event.SmallPieces) >= c.bytes()
		},
		text: says[*cache]("Capture the largest graph first, so that the smaller ones fit in the blocks that it has freed."),
	},
	remedy[*cache]{
		code: "fewer_graphs",
		when: func(c *cache) bool { return c.has(inGraphPools) },
		text: says[*cache]("Capture fewer or smaller graphs, and delete those that you no longer replay."),
	},
	remedy[*cache]{
		code:  "release_mem_pool",
		when:  func(c *cache) bool { return c.has(inUserPools) },
		text:  says[*cache]("Delete the pool and its tensors when their work is done, or allocate the later tensors in that pool too."),
		saves: (*cache).bytes,
	},
	remedy[*cache]{
		code: "reserve_on_demand",
		when: func(c *cache) bool {
			setting, known := onDemand[c.framework()]
			return c.has(forOwnUse) && known && c.settings[setting.name] == "" && c.isOneArena()
		},
		text: func(c *cache) string {
			setting := onDemand[c.framework()]
			return fmt.Sprintf("Set %s=%s, so that %s reserves memory only as it needs it.", setting.name, setting.values[0], c.framework())
		},
	},
	remedy[*cache]{
		code: "expandable_segments",
		when: func(c *cache) bool {
			return c.Allocator == allocators.PyTorch && !c.isExpandable() && (c.has(inSmallPieces) || c.isHeldByBlocks() && !c.has(forOwnUse)) &&
				(c.failure == nil || !c.failure.exceedsCard(c.Layout))
		},
		text: says[*cache]("PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True may help, because PyTorch can then give the gaps back."),
	},
	remedy[*cache]{
		code: "async_allocator",
		when: func(c *cache) bool {
			return c.has(inSmallPieces, wasPassedOver) && asyncAllocators[c.framework()] != ""
		},
		text: func(c *cache) string { return "CUDA's own pool may help: use " + asyncAllocators[c.framework()] + "." },
	},
	remedy[*cache]{
		code: "long_lived_first",
		when: (*cache).isHeldByBlocks,
		text: says[*cache]("Create the arrays that you keep before the large ones that you free, so that they do not land in the same arenas."),
	},
	remedy[*cache]{
		code: "empty_cache",
		when: func(c *cache) bool { return 2*c.releasable() >= c.bytes() },
		text: func(c *cache) string {
			call := "torch.cuda.empty_cache()"
			if c.Allocator == allocators.CuPy {
				call = "cupy.get_default_memory_pool().free_all_blocks()"
			}
			if c.failure != nil {
				return "Call " + call + " before that request."
			}
			return "Call " + call + " after such steps. Each call costs some time."
		},
	},
)

// isOneArena reports whether the allocator has taken nearly all of its memory at once. A setting in the program's code shows in no variable.
func (c *cache) isOneArena() bool {
	return c.hasAccount(func(a *snapshot.Sample) bool {
		return a.Allocator == c.Allocator && a.Arena && 4*int64(a.Size) > 3*c.Reserved
	})
}

func (c *cache) advice() []Advice { return advise(cacheRemedies, c) }

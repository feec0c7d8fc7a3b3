package findings

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// crowding is a failure with the neighbors that are most to blame.
type crowding struct {
	at     *failure
	*crowd // nil if they are not known
	uses   deviceUses
	// own is not nil if the failing process only visits the device.
	own *visit
}

func (c *crowding) advice() []Advice {
	all := advise(neighborRemedies, c)
	switch {
	case c.crowd != nil && c.visit != nil:
		cures := advise(visitRemedies, c.visit)
		cures[0].SavesBytes = c.bytes
		return append(cures, all...)
	case c.own != nil:
		return advise(visitRemedies, c.own)
	case c.crowd != nil && c.loadsLikeRanks():
		return append(advise(visitRemedies[:1], &visit{deviceUse: c.uses.on(c.Process, c.at.Device)}), all...)
	default:
		return all
	}
}

// loadsLikeRanks reports whether the neighbors have done nothing yet but load the checkpoint that the failing process loads too.
func (c *crowding) loadsLikeRanks() bool {
	if !c.Traced {
		return false
	}
	theirs, ours := c.uses.on(c.Process, c.at.Device), c.uses.on(c.at.Process, c.at.Device)
	return theirs.work.Bytes == 0 && theirs.loadedBy != nil && ours.loadedBy != nil && theirs.loadedBy.Place() == ours.loadedBy.Place()
}

// cached returns what the crowd has reserved and does not use.
func (c *crowding) cached() (bytes int64) {
	for _, n := range c.all {
		bytes += *n.Reserved - *n.Used
	}
	return bytes
}

// preallocates reports whether a framework has taken one large arena in advance. A setting
// in the program's code shows in no variable, so this also asks what the arena looks like.
func (c *crowding) preallocates(framework string) bool {
	if setting := onDemand[framework]; c.framework() != framework || slices.Contains(setting.values, strings.ToLower(c.at.recording.Settings[c.Process][setting.name])) {
		return false
	}
	largestBlock := c.uses.on(c.Process, c.at.Device).largest
	return c.arenas.InUse.Objects == 1 && 4*c.arenas.InUse.Bytes > 3**c.Reserved && c.arenas.Size > 2*largestBlock && *c.Reserved > 2**c.Used
}

// releasable returns the cache that the crowd could give back.
func (c *crowding) releasable() int64 {
	if c.framework() == "" || c.arenas.Allocator.Descriptor().KeepsArenas {
		return 0
	}
	bytes := c.cached()
	// Only the last layout of a neighbor is known. It counts if nothing has changed since the failure.
	for _, l := range c.at.recording.Layouts {
		if l.Device == c.at.Device && slices.ContainsFunc(c.all, func(n *neighbor) bool {
			return n.Process == l.Process && *n.Reserved == l.Reserved && *n.Used == l.Used
		}) {
			bytes -= l.Stranded
		}
	}
	return bytes
}

// sharesOneGPU reports whether the neighbors are ranks of the same job, while a GPU has none.
func (c *crowding) sharesOneGPU() bool {
	if c.crowd == nil || !c.Traced || c.visit != nil {
		return false
	}
	isOtherRank := c.Rank != "" && c.at.Process.Rank != "" && c.Rank != c.at.Process.Rank
	isTheirs := func(o event.Origin) bool {
		return c.Stack != nil && c.at.recording.Stacks.Of(o).KeyOfFrames() == c.Stack.KeyOfFrames()
	}
	hasSameCode := isTheirs(c.at.Origin) || slices.ContainsFunc(c.at.recording.Accounts, func(a snapshot.Sample) bool {
		return a.Process == c.at.Process && a.OnDevice() && isTheirs(a.Origin)
	})
	busy := map[*event.Device]bool{c.at.Device: true}
	for _, all := range c.uses {
		busy[all[0].device] = true
	}
	return (isOtherRank || hasSameCode) && len(c.at.recording.Devices) > len(busy)
}

// isStranger is false for the job's own ranks, which cannot be stopped or left behind.
func (c *crowding) isStranger() bool { return c.crowd == nil || c.visit == nil && !c.sharesOneGPU() }

var neighborRemedies = remedies(
	remedy[*crowding]{
		code:  "jax_no_preallocation",
		when:  func(c *crowding) bool { return c.preallocates(allocators.JAX) },
		text:  says[*crowding]("Start that process with XLA_PYTHON_CLIENT_PREALLOCATE=false. By default JAX reserves 75% of the GPU."),
		saves: (*crowding).cached,
	},
	remedy[*crowding]{
		code:  "tensorflow_memory_growth",
		when:  func(c *crowding) bool { return c.preallocates(allocators.TensorFlow) },
		text:  says[*crowding]("Start that process with TF_FORCE_GPU_ALLOW_GROWTH=true. By default TensorFlow reserves nearly all of the GPU."),
		saves: (*crowding).cached,
	},
	remedy[*crowding]{
		code: "one_gpu_per_rank",
		when: (*crowding).sharesOneGPU,
		text: says[*crowding]("These processes share one GPU. Give each its own, as with torch.cuda.set_device(local_rank) or CUDA_VISIBLE_DEVICES."),
	},
	remedy[*crowding]{
		code: "empty_other_cache",
		when: func(c *crowding) bool {
			bytes := c.releasable()
			return bytes > 0 && 4*bytes >= c.bytes && bytes >= c.at.needed-orZero(c.at.split.Free)
		},
		text: func(c *crowding) string {
			if c.arenas.Allocator == allocators.CuPy {
				return "Call cupy.get_default_memory_pool().free_all_blocks() in that process, after its largest work."
			}
			return "Call torch.cuda.empty_cache() in that process, after its largest work."
		},
		saves: (*crowding).releasable,
	},
	remedy[*crowding]{
		code: "choose_another_gpu",
		when: func(c *crowding) bool { return c.isStranger() && len(c.at.recording.Devices) > 1 },
		text: says[*crowding]("Choose another GPU with CUDA_VISIBLE_DEVICES."),
	},
	remedy[*crowding]{
		code: "stop_other_process",
		when: (*crowding).isStranger,
		text: func(c *crowding) string {
			if c.crowd == nil {
				return "Find those processes with nvidia-smi on the host, and stop them or wait until they have ended."
			}
			return "Stop that process, or wait until it has ended."
		},
	},
)

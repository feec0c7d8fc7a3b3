package findings

import (
	"fmt"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// The causes of running out of memory.
const (
	causeCapacity      = "capacity"
	causeFragmentation = "fragmentation"
	causeOtherProcess  = "other_process"
)

// nearlyFull is the share of a card, as a divisor, that a process's own context
// and code may well take. So much memory of doubtful owner does not change the cause.
const nearlyFull = 10

func ofOOM(r *recording.Recording, j *query.Job) []Finding {
	o := r.OOM
	if o == nil {
		return nil
	}
	f := Finding{Kind: OOM, Bytes: int64(min(o.Size, 1<<62)), Process: o.Process, Stack: r.Stacks.Stack(o.Stack)}
	f.Evidence = Evidence{Cause: causeCapacity, Count: o.Count, Pinned: o.Space == event.PinnedSpace}
	f.What = fmt.Sprintf("A request for %s failed: out of memory.", quantity.Bytes(f.Bytes))
	if o.Size == 0 {
		f.What = "CUDA could not create a context: out of memory."
	}
	if f.Evidence.Pinned {
		f.Advice = oldAdvice("It was for pinned host memory: see pinned.pb.gz for what holds that, and check `ulimit -l`.")
		return []Finding{f}
	}
	split := j.At(query.OOM).Split(o.Device, o.Process, o.Occupancy)
	f.Device, f.Evidence.Split = o.Device, split
	f.What += fmt.Sprintf(" The device had %v.", split)
	if f.Evidence.Approximate = split.Free != nil && o.Free == nil; f.Evidence.Approximate {
		f.What += " NVML was not read at this failure, so the free memory is approximate."
	}

	if o.Size == 0 {
		blameForContext(&f, split)
		return []Finding{f}
	}

	// An allocator takes memory in arenas, so it may need more room than the request.
	needed := max(f.Bytes, int64(min(o.ArenaSize, 1<<62)))
	if needed > f.Bytes && f.Bytes <= orZero(split.Free) {
		f.What += fmt.Sprintf(" To serve it, %s asked CUDA for an arena of %s.", o.Allocator.Name(), quantity.Bytes(needed))
	}

	layout := layoutAt(o)
	room := orZero(split.Capacity) - o.Reserved - split.Used - split.Cached - split.Preexisting - orZero(split.Context) + split.OwnManaged
	others := split.OthersForCertain - split.OthersManaged
	// Where NVML does not list a process, some memory may be its own or another's.
	doubtful := split.UnknownOwner
	room -= doubtful
	doubtDecides := doubtful > 0 && needed <= room+doubtful && needed > room-others
	switch {
	case layout != nil && isFragmented(layout, f.Bytes, needed, orZero(split.Free)):
		f.Evidence.Cause = causeFragmentation
		f.What += fmt.Sprintf(" The cause is fragmentation: the largest cached piece was %s.", quantity.Bytes(layout.LargestGap))
		f.Advice = oldAdvice(layout.Allocator.Descriptor().FragmentationAdvice)
		return []Finding{f, fragmentation(r, layout)}
	case others > 0 && !hitOwnLimit(o) && (split.Capacity == nil && needed <= others || needed <= room && needed > room-others):
		f.Evidence.Cause = causeOtherProcess
		f.What += " The cause is another process: without it, the request would have fit."
		f.Advice = oldAdvice(otherProcessAdvice)
	case r.Status.Attached && o.Allocator != allocators.CUDA && (split.Preexisting > 0 || split.Context == nil):
		f.Evidence.Cause = ""
		f.What += " vramprof cannot see how much is cached in the arenas from before the attach, so the cause may be capacity or fragmentation."
		f.Advice = oldAdvice("Start the program with `vramprof run` to find out which it is.")
	case doubtDecides && doubtful*nearlyFull > o.Capacity:
		f.Evidence.Cause = ""
		f.What += fmt.Sprintf(" NVML does not list this process, so vramprof cannot tell whether %s is its own or another's.", quantity.Bytes(doubtful))
		f.Advice = oldAdvice(unseenAdvice)
	case split.Capacity != nil && needed <= room && split.Free == nil:
		f.Evidence.Cause = ""
		f.What += " That leaves room for it, so something that vramprof cannot see took the rest."
		f.Advice = oldAdvice(unseenAdvice)
	case o.HiddenPool && (split.Free == nil || f.Bytes <= split.Used+split.Cached+*split.Free):
		f.Evidence.Cause = ""
		f.What += " The process has a pool that vramprof did not follow, and all of it counts as used, " +
			"so the cause may be capacity or fragmentation."
		f.Advice = oldAdvice("Compare the pool's size with the library's own count of bytes in use.")
	default:
		f.What += " The cause is capacity, not fragmentation."
		if doubtDecides {
			f.What += fmt.Sprintf(" NVML does not list this process, so the owner of %s is not certain.", quantity.Bytes(doubtful))
		}
		if hitOwnLimit(o) || split.Free != nil && f.Bytes <= *split.Free && o.Allocator != allocators.CUDA && o.ArenaSize == 0 {
			f.What += fmt.Sprintf(" %s reached its own limit, which a setting such as a memory fraction can raise.", o.Allocator.Name())
		}
		f.Advice = oldAdvice("Reduce the batch size or the size of this request, or free some of the memory that oom.pb.gz shows.")
	}
	return []Finding{f}
}

const (
	otherProcessAdvice = "Stop that process, or choose another GPU with CUDA_VISIBLE_DEVICES."
	unseenAdvice       = "Check nvidia-smi on the host for another process."
)

// blameForContext names what has most of the card, since no call tells how much room a context needs.
func blameForContext(f *Finding, split *query.Split) {
	switch half := orZero(split.Capacity) / 2; {
	case half > 0 && split.OthersForCertain > half:
		f.Evidence.Cause = causeOtherProcess
		f.What += " The cause is another process, which has most of the card."
		f.Advice = oldAdvice(otherProcessAdvice)
	case half > 0 && split.Used+split.Cached > half:
		f.Advice = oldAdvice("Free some of the memory that oom.pb.gz shows, or create the context earlier.")
	default:
		f.Evidence.Cause = ""
		f.Advice = oldAdvice(unseenAdvice)
	}
}

// hitOwnLimit reports whether an allocator gave up without asking CUDA, so that
// more room on the card would not have helped. TensorFlow takes its limit from
// what is free when it starts, and then leaves the card nearly full. Only
// recordings that have the free memory at a failure also tell of refused arenas.
func hitOwnLimit(o *snapshot.OOM) bool {
	if o.Allocator == allocators.CUDA || o.ArenaSize > 0 || o.Free == nil {
		return false
	}
	return !o.Allocator.Descriptor().FillsDevice || *o.Free*nearlyFull > o.Capacity
}

func orZero(bytes *int64) int64 {
	if bytes == nil {
		return 0
	}
	return *bytes
}

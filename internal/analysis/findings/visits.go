package findings

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// A process hardly uses a device if it only ever had scalars there, or a few small blocks.
// It must also have allocated homeTimes as much on another device.
const (
	scalarBytes    = 4 << 10
	fewBlocks      = 8
	fewBlocksBytes = 16 << 20
	homeTimes      = 32
)

// deviceUse is what one process did on one device, in the whole run.
type deviceUse struct {
	process *event.Process
	device  *event.Device
	// contexts has the accounts of its contexts, in the order of their creation.
	contexts []int
	// work is all that it asked for, except what a checkpoint put there.
	work       snapshot.Amount
	largest    uint64
	checkpoint int64
	// loadedBy is a stack that loaded a checkpoint there.
	loadedBy *stacks.Stack
	// hasUnseenWork says that it may work there on memory that it was not seen to allocate.
	hasUnseenWork bool
}

// deviceUses has each process's devices, the most used first.
type deviceUses map[*event.Process][]*deviceUse

func usesOf(r *recording.Recording) deviceUses {
	uses, loads := deviceUses{}, map[event.StackID]bool{}
	add := func(u *deviceUse, stack event.StackID, a snapshot.Amount, size uint64) {
		if _, known := loads[stack]; !known {
			loads[stack] = hasFrame(r.Stacks.Whole(stack), loadsCheckpoint)
		}
		if loads[stack] {
			u.checkpoint, u.loadedBy = u.checkpoint+a.Bytes, cmp.Or(u.loadedBy, r.Stacks.Stack(stack))
		} else {
			u.work.Add(a)
			u.largest = max(u.largest, size)
		}
	}
	// Kernels on any device can work on managed memory, and memory on an unknown device may be on any.
	anywhere := map[*event.Process]bool{}
	for i := range r.Accounts {
		a := &r.Accounts[i]
		if a.Space == event.PinnedSpace || a.Allocated.Objects == 0 && a.Class != event.Preexisting {
			continue
		}
		switch u := uses.on(a.Process, a.Device); {
		case a.Class == event.Context:
			u.contexts = append(u.contexts, i)
		case a.Class == event.Preexisting || a.Class == event.Mapping || a.Class == event.Graph:
			u.hasUnseenWork = true
		case a.State() == snapshot.StateUsed:
			add(u, a.Stack, a.Allocated, a.Size)
			anywhere[a.Process] = anywhere[a.Process] || a.Kind == event.Managed || a.Device.Index == event.UnknownIndex
		}
	}
	for _, f := range r.Failures {
		if size := min(f.Size, 1<<50); f.OnDevice() {
			add(uses.on(f.Process, f.Device), f.Stack, snapshot.Amount{Objects: 1, Bytes: int64(size)}, size)
		}
	}
	for p, all := range uses {
		slices.SortStableFunc(all, func(a, b *deviceUse) int { return cmp.Compare(b.work.Bytes, a.work.Bytes) })
		for _, u := range all {
			u.hasUnseenWork = u.hasUnseenWork || anywhere[p] || r.Status.Lost > 0
		}
	}
	return uses
}

func (uses deviceUses) on(p *event.Process, d *event.Device) *deviceUse {
	i := slices.IndexFunc(uses[p], func(u *deviceUse) bool { return u.device == d })
	if i < 0 {
		i, uses[p] = len(uses[p]), append(uses[p], &deviceUse{process: p, device: d})
	}
	return uses[p][i]
}

// visit is a process's presence on a device that it hardly uses, while it has another.
type visit struct {
	*deviceUse
	home *deviceUse
	// stack made the context, or failed to.
	stack *stacks.Stack
	// isFirst says that the context is older than the one at home, and inThread that the main thread did not make it.
	isFirst, inThread bool
	// isEverywhere says that the same code has made a context on another GPU too. If isByDesign, a framework always does.
	isEverywhere, isByDesign bool
}

// visitOf returns nil unless the process only visits the device.
func (uses deviceUses) visitOf(r *recording.Recording, p *event.Process, d *event.Device) *visit {
	u := uses.on(p, d)
	i := slices.IndexFunc(uses[p], func(other *deviceUse) bool { return other != u && len(other.contexts) > 0 })
	if i < 0 || u.hasUnseenWork {
		return nil
	}
	home := uses[p][i]
	isLittle := u.largest <= scalarBytes || u.work.Objects <= fewBlocks && u.work.Bytes <= fewBlocksBytes
	// A rank may load its checkpoint before it does anything on its own device.
	if !isLittle || u.work.Bytes*homeTimes > home.work.Bytes || home.work.Bytes+home.checkpoint+u.checkpoint == 0 {
		return nil
	}
	v := &visit{deviceUse: u, home: home}
	var id event.StackID
	switch o := r.OOM; {
	case len(u.contexts) > 0:
		id, v.isFirst = r.Accounts[u.contexts[0]].Stack, u.contexts[0] < home.contexts[0]
	case o != nil && o.Process == p && o.Device == d:
		id = o.Stack
	default:
		return nil
	}
	v.stack, v.inThread = r.Stacks.Stack(id), hasFrame(r.Stacks.Whole(id), startsThread)
	v.isEverywhere = slices.ContainsFunc(uses[p], func(other *deviceUse) bool {
		return other != u && len(other.contexts) > 0 && r.Stacks.Stack(r.Accounts[other.contexts[0]].Stack).KeyOfFrames() == v.stack.KeyOfFrames()
	})
	v.isByDesign = hasFrame(r.Stacks.Whole(id), startsAllGPUs) || frameworkIn(r.Stacks.Whole(id), allocators.BFC) != ""
	return v
}

package decode

import (
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/pinned"
)

// torchPinned is what is known of the pinned memory that PyTorch has taken in one process.
type torchPinned struct {
	allocated uint64 // bytes
	isRead    bool
}

// notePinned takes an allocation of pinned memory.
func (p *process) notePinned(e *event.Event) {
	for module := range p.stacks.Native(e.Stack) {
		if pinned.IsAllocatorIn(module.Path) {
			p.torchPinned.allocated += e.Size
			return
		}
	}
}

// PollPinned follows PyTorch's cache of pinned memory in the running processes. It does not wait.
func (d *Decoder) PollPinned() {
	for _, p := range d.inOrder() {
		if p.torchPinned.allocated == 0 || p.started.Pinned == nil || p.started.PIDIsUncertain {
			continue
		}
		if blocks, found := p.started.Pinned.Poll(p.identity.PID, p.space); found {
			d.PinnedBlocks(p.identity.PID, blocks)
		}
	}
}

// PinnedBlocks implements source.Sink.
func (d *Decoder) PinnedBlocks(pid uint32, blocks []event.PinnedBlock) {
	if p := d.processes[pid]; p != nil && p.torchPinned.allocated > 0 {
		p.torchPinned.isRead = true
		p.emit(event.Event{Op: event.SortPinned, Origin: event.Origin{Allocator: allocators.PyTorch}, Pinned: blocks})
	}
}

// warnIfPinnedUnread passes over the few bytes that PyTorch pins in order to read a scalar.
func (p *process) warnIfPinnedUnread() {
	const worthNoting = 1 << 20
	if p.torchPinned.allocated >= worthNoting && !p.torchPinned.isRead && !p.started.ArenasOnly {
		p.warn(warnings.PoolNotFollowed.New("vramprof could not read PyTorch's cache of pinned memory, " +
			"so all of that cache counts as in use").About(p.identity.Name))
	}
}

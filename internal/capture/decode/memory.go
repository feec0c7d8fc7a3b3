package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

const handleTypePosixFile = 1 // CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

var kinds = [...]event.Kind{
	calls.Linear: event.Linear, calls.Pitched: event.Linear, calls.Pinned: event.Linear,
	calls.Managed: event.Managed, calls.Async: event.Async,
	calls.DriverArray: event.Array, calls.RuntimeArray: event.Array,
}

func (p *process) alloc(t *thread, c *wire.Call) {
	ctx := p.current(t)
	e := p.begin(event.Alloc)
	e.Address, e.Context = c.Values[calls.Address], ctx.id
	where := place{ordinal: ctx.ordinal}
	if c.Hook.Shape == calls.Pinned {
		where.space = event.PinnedSpace
	}
	if c.Hook.Shape == calls.Async {
		if c.Result == 0 && p.capturing(t, c) {
			p.warnUncounted("async allocations made during stream capture are not counted: their memory appears when the graph is launched")
			return
		}
		// A pool belongs to its device, and outlives any context.
		where, e.Context = p.asyncPlace(t, c), 0
	}
	var known bool
	if e.Size, known = sizeOf(c); !known && c.Result == 0 {
		p.warnUncounted("an array has a format whose size is not known, and counts as one byte per element")
	}
	p.finishAlloc(t, c, e, kinds[c.Hook.Shape], where)
}

func (p *process) createHandle(t *thread, c *wire.Call) {
	e := p.begin(event.Create)
	e.Handle, e.Size = c.Values[calls.Handle], c.Values[calls.Size]
	p.finishAlloc(t, c, e, event.VMM, p.placeOf(t, c))
}

func (p *process) bindHandle(*thread, *wire.Call) {
	p.warn(warnings.SharedMemory.New("virtual memory was bound to a multicast object, a logical endpoint or an array; " +
		"it stops counting when its handle is released, even if that binding keeps it on the GPU").About(p.identity.Name))
}

func (p *process) finishAlloc(t *thread, c *wire.Call, e *event.Event, kind event.Kind, where place) {
	switch {
	case c.Result != 0:
		e.Op, e.Function, e.Code = event.Fail, c.Hook.Symbol, c.Result
	case e.Size == 0 && kind == event.Array && !c.Unreadable:
		p.apply(p.plain(event.Import, c)) // its memory will be mapped to it, and is counted where it was made
		return
	case e.Size == 0:
		return // such a call may succeed without writing a pointer
	case c.Unreadable:
		p.warnUncounted("the result of " + c.Hook.Symbol + " could not be read, and is not counted")
		return
	}
	if where.managed {
		kind = event.Managed
	}
	e.Stack, e.Kind, e.Space, e.Pool = p.stack(c), kind, where.space, where.pool
	e.Thread, t.lastPlace, t.grew = c.TID, where, true
	p.allocated = true
	if e.Space == event.PinnedSpace && e.Op == event.Alloc {
		p.notePinned(e)
	}
	// Other failures often mean that there is no device.
	if e.Op != event.Fail || e.Code == event.OutOfMemory {
		e.Device = p.device(where.ordinal)
		p.markArena(e)
		p.label(c, e)
		p.describeForMXNet(t, e)
		if e.Arena && e.Allocator == allocators.PyTorch {
			e.Labels = t.growsFor
		}
		p.ranges.label(e)
	}
	p.apply(e)
}

func (p *process) free(t *thread, c *wire.Call) {
	if c.Values[calls.Address] != 0 && (c.Hook.Shape != calls.Async || !p.capturing(t, c)) {
		p.release(event.Free, c)
	}
}

func (p *process) release(op event.Op, c *wire.Call) {
	e := p.plain(op, c)
	if c.Returned && c.Result == 0 {
		e.Op = event.Done
	} else if c.Returned {
		e.Op, e.Stack, e.Function, e.Code = event.Refused, p.stack(c), c.Hook.Symbol, c.Result
	}
	p.apply(e)
}

func (p *process) plain(op event.Op, c *wire.Call) *event.Event {
	e := p.begin(op)
	e.Thread, e.Address, e.Size, e.Handle = c.TID, c.Values[calls.Address], c.Values[calls.Size], c.Values[calls.Handle]
	return e
}

func release(op event.Op) func(*process, *thread, *wire.Call) {
	return func(p *process, _ *thread, c *wire.Call) { p.release(op, c) }
}

func forward(op event.Op) func(*process, *thread, *wire.Call) {
	return func(p *process, _ *thread, c *wire.Call) { p.apply(p.plain(op, c)) }
}

func share(op event.Op) func(*process, *thread, *wire.Call) {
	return func(p *process, _ *thread, c *wire.Call) {
		e := p.plain(op, c)
		if c.Values[calls.Flags] != handleTypePosixFile {
			e.Address = event.NoDescriptor
		}
		p.apply(e)
	}
}

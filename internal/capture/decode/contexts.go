package decode

import (
	"slices"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

type context struct {
	id         uint32
	ordinal    int
	references int
	// formerIDs are the IDs that it had before it was known to be a primary context.
	formerIDs []uint32
}

// thread is a thread's stack of contexts. The last one is current.
type thread struct {
	since    uint64 // the order of its first call
	contexts []*context
	// lastPlace is where its latest CUDA allocation went. grew says that the framework has not allocated a
	// block since then.
	lastPlace place
	grew      bool
	search    search
	// tempBytes is the size of the temporary buffer that it is about to allocate, or 0.
	tempBytes uint64
	// growsFor has the stream and the pool of the request that its framework's cache could not serve, until that request ends.
	growsFor event.Labels
	mxnet    engineThread
}

func (t *thread) pop() {
	if n := len(t.contexts); n > 0 {
		t.contexts = t.contexts[:n-1]
	}
}

// current returns the thread's context. If a call succeeds without one, the runtime has set up the default
// context.
func (p *process) current(t *thread) *context {
	if len(t.contexts) == 0 && p.preexisting != nil {
		return p.primary(event.UnknownIndex) // it may have been chosen before the attach
	}
	if len(t.contexts) == 0 {
		return p.primary(0)
	}
	return t.contexts[len(t.contexts)-1]
}

func (p *process) newContext(ordinal, references int) *context {
	p.contextID++
	return &context{id: p.contextID, ordinal: ordinal, references: references}
}

func (p *process) primary(ordinal int) *context {
	if p.primaries[ordinal] == nil {
		p.primaries[ordinal] = p.newContext(ordinal, 0)
		if p.preexisting != nil {
			p.primaries[ordinal].references++ // for the retains before the attach
		}
	}
	return p.primaries[ordinal]
}

// contextOf returns the context that a call names.
func (p *process) contextOf(c *wire.Call) *context {
	handle := c.Values[calls.Handle]
	if p.contexts[handle] == nil {
		p.contexts[handle] = p.newContext(event.UnknownIndex, 1)
	}
	return p.contexts[handle]
}

func (p *process) emitDestroy(c *context) {
	for _, id := range append(c.formerIDs, c.id) {
		p.emit(event.Event{Op: event.DestroyContext, Context: id})
	}
	c.formerIDs = nil
}

func (p *process) createContext(t *thread, c *wire.Call) {
	p.contexts[c.Values[calls.Handle]] = p.newContext(ordinalOf(c), 1)
	p.pushContext(t, c)
	p.addObject(c, event.Context, c.Values[calls.Handle], p.contextOf(c), true)
}

func (p *process) attachContext(_ *thread, c *wire.Call) { p.contextOf(c).references++ }

func (p *process) detachContext(t *thread, c *wire.Call) {
	ctx := p.contextOf(c)
	if ctx.references--; ctx.references == 0 {
		p.destroyContext(t, c)
	}
}

func (p *process) destroyContext(t *thread, c *wire.Call) {
	ctx := p.contextOf(c)
	p.emitDestroy(ctx)
	if n := len(t.contexts); n > 0 && t.contexts[n-1] == ctx {
		t.pop()
	}
	delete(p.contexts, c.Values[calls.Handle])
}

func (p *process) setContext(t *thread, c *wire.Call) {
	t.pop()
	if c.Values[calls.Handle] != 0 {
		p.pushContext(t, c)
	}
}

func (p *process) pushContext(t *thread, c *wire.Call) {
	if len(t.contexts) >= maxContextDepth {
		p.exceed(maxContextDepth, "contexts pushed on one thread", "the oldest are forgotten")
		t.contexts = slices.Delete(t.contexts, 0, maxContextDepth/2)
	}
	t.contexts = append(t.contexts, p.contextOf(c))
}

func (p *process) popContext(t *thread, _ *wire.Call) { t.pop() }

// retainPrimary may be the first call that shows a context's device. The runtime gets the handle through a
// private interface, and makes it current before this call.
func (p *process) retainPrimary(t *thread, c *wire.Call) {
	if c.Result != 0 {
		// The call returned no handle, for example because the GPU is full. After an attach, an unknown current
		// context could be any preexisting one.
		if p.preexisting == nil && len(t.contexts) > 0 {
			p.adopt(p.current(t), ordinalOf(c))
		}
		return
	}
	p.adopt(p.contexts[c.Values[calls.Handle]], ordinalOf(c))
	ctx := p.primary(ordinalOf(c))
	ctx.references++
	// The attach may have come after the runtime made it current. The thread can have no other.
	if len(t.contexts) == 0 && p.hadNoContextAtAttach(p.creations[c.TID]) {
		t.contexts = append(t.contexts, ctx)
	}
	p.contexts[c.Values[calls.Handle]] = ctx
	p.addObject(c, event.Context, c.Values[calls.Handle], ctx, true)
}

// adopt replaces a context whose device was unknown with a device's primary one.
func (p *process) adopt(unknown *context, ordinal int) {
	if unknown == nil || unknown.ordinal != event.UnknownIndex || ordinal < 0 {
		return
	}
	primary := p.primary(ordinal)
	primary.formerIDs = append(primary.formerIDs, unknown.id)
	for handle, ctx := range p.contexts {
		if ctx == unknown {
			p.contexts[handle] = primary
		}
	}
	for _, t := range p.threads {
		for i, ctx := range t.contexts {
			if ctx == unknown {
				t.contexts[i] = primary
			}
		}
	}
}

func (p *process) releasePrimary(_ *thread, c *wire.Call) { p.dropReference(p.primary(ordinalOf(c))) }

func (p *process) dropReference(ctx *context) {
	if ctx.references = max(ctx.references-1, 0); ctx.references == 0 {
		p.emitDestroy(ctx)
	}
}

func (p *process) resetPrimary(t *thread, c *wire.Call) {
	ordinal := p.current(t).ordinal
	if c.Hook.Has(calls.Device) {
		ordinal = ordinalOf(c)
	}
	p.emitDestroy(p.primary(ordinal))
	if unknown := p.primaries[event.UnknownIndex]; unknown != nil && p.device(ordinal) == p.device(unknown.ordinal) {
		p.emitDestroy(unknown)
	}
	if p.preexisting != nil {
		// NVML may stop listing the process on this device.
		p.preexisting.mayUse = slices.DeleteFunc(slices.Clone(p.preexisting.mayUse), func(d *event.Device) bool { return d == p.device(ordinal) })
	}
}

func (p *process) setDevice(t *thread, c *wire.Call) {
	t.pop()
	t.contexts = append(t.contexts, p.primary(ordinalOf(c)))
}

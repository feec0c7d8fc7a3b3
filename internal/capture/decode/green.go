package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

// createGreen makes the handle one more name of the device's primary context.
// A green context retains that one, and what is allocated in it belongs there.
func (p *process) createGreen(_ *thread, c *wire.Call) {
	ctx := p.primary(ordinalOf(c))
	ctx.references++
	p.contexts[c.Values[calls.Handle]] = ctx
	p.addObject(c, event.Context, c.Values[calls.Handle], ctx, true)
}

func (p *process) convertGreen(_ *thread, c *wire.Call) {
	p.contexts[c.Values[calls.Address]] = p.contextOf(c)
}

func (p *process) destroyGreen(t *thread, c *wire.Call) {
	destroys(event.Context)(p, t, c)
	// Of one that was made before the attach, the primary context is not known.
	if ctx := p.contextOf(c); ctx.ordinal != event.UnknownIndex {
		p.dropReference(ctx)
	}
	delete(p.contexts, c.Values[calls.Handle])
}

package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

// createGreen treats a green context as another handle for the device's primary context. A green context
// retains the primary one, and its allocations belong to that.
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
	// If it was created before the attach, its primary context is not known.
	if ctx := p.contextOf(c); ctx.ordinal != event.UnknownIndex {
		p.dropReference(ctx)
	}
	delete(p.contexts, c.Values[calls.Handle])
}

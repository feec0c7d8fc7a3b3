package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

// addObject reports an object on a context's device. With diesWith, destroying the context destroys the object.
func (p *process) addObject(c *wire.Call, class event.Class, handle uint64, ctx *context, diesWith bool) {
	p.allocated = true
	e := event.Event{Op: event.AddObject, Handle: handle}
	e.Origin = event.Origin{Class: class, Stack: p.withQueuer(p.latestThread, p.stack(c)), Device: p.device(ctx.ordinal)}
	if diesWith {
		e.Context = ctx.id
	}
	p.emit(e)
}

func creates(class event.Class, diesWithContext bool) func(*process, *thread, *wire.Call) {
	return func(p *process, t *thread, c *wire.Call) {
		if handle := c.Values[calls.Handle]; handle != 0 && !c.Unreadable {
			p.addObject(c, class, handle, p.current(t), diesWithContext)
		}
	}
}

func destroys(class event.Class) func(*process, *thread, *wire.Call) {
	return func(p *process, _ *thread, c *wire.Call) {
		p.emit(event.Event{Op: event.DropObject, Handle: c.Values[calls.Handle], Origin: event.Origin{Class: class}})
	}
}

func (p *process) importMemory(t *thread, c *wire.Call) {
	p.apply(p.plain(event.Import, c))
	p.addObject(c, event.Mapping, c.Values[calls.Address], p.current(t), true)
}

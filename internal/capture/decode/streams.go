package decode

import (
	"maps"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

// perThreadStream is CU_STREAM_PER_THREAD.
const perThreadStream = 2

// stream identifies a stream. All per-thread streams have the same handle, so they need the thread too.
type stream struct {
	handle uint64
	thread *thread
}

func streamOf(t *thread, c *wire.Call) stream {
	handle := c.Values[calls.Stream]
	if handle == perThreadStream || handle == 0 && c.Hook.PerThread {
		return stream{perThreadStream, t}
	}
	return stream{handle: handle}
}

func (p *process) createStream(t *thread, c *wire.Call) {
	if c.Hook.Has(calls.Handle) {
		p.streams[c.Values[calls.Stream]] = p.contextOf(c).ordinal
	} else {
		p.streams[c.Values[calls.Stream]] = p.current(t).ordinal
	}
}

// captures maps the streams and events of a graph capture to the stream that began it. Another stream joins the
// capture by waiting for an event that was recorded in it.
type captures struct {
	streams map[stream]stream
	events  map[uint64]stream
}

func (p *process) capturing(t *thread, c *wire.Call) bool {
	_, active := p.capture.streams[streamOf(t, c)]
	return active
}

func (p *process) beginCapture(t *thread, c *wire.Call) {
	p.capture.streams[streamOf(t, c)] = streamOf(t, c)
	p.arenas.bindPool(t, streamOf(t, c))
}

// endCapture also handles a failed call, because that ends a capture that had been invalidated.
func (p *process) endCapture(t *thread, c *wire.Call) {
	const wrongThread = 908 // CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD
	if c.Result == wrongThread {
		return
	}
	if c.Result == 0 {
		creates(event.Graph, false)(p, t, c)
	}
	ended := streamOf(t, c)
	maps.DeleteFunc(p.capture.streams, func(_, origin stream) bool { return origin == ended })
	maps.DeleteFunc(p.capture.events, func(_ uint64, origin stream) bool { return origin == ended })
}

func (p *process) recordEvent(t *thread, c *wire.Call) {
	if origin, active := p.capture.streams[streamOf(t, c)]; active {
		p.capture.events[c.Values[calls.Handle]] = origin
	} else {
		delete(p.capture.events, c.Values[calls.Handle])
	}
}

func (p *process) waitEvent(t *thread, c *wire.Call) {
	if origin, captured := p.capture.events[c.Values[calls.Handle]]; captured {
		p.capture.streams[streamOf(t, c)] = origin
	}
}

func (p *process) addAllocNode(*thread, *wire.Call) {
	p.warnUncounted("a CUDA graph has allocation nodes, whose memory is not counted")
}

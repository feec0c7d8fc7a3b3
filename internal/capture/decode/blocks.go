package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

func allocatorOf(c *wire.Call) allocators.ID { return allocators.FrameworkOf(c.Hook.Library).Allocator }

// block emits e, as AllocBlock if isAlloc and otherwise as FreeBlock.
func (p *process) block(t *thread, c *wire.Call, e *event.Event, isAlloc bool) {
	if !p.frameworks[c.Hook.Library].followed {
		return
	}
	p.frameworks[c.Hook.Library].sawBlock = true
	if p.preexisting != nil {
		e.Device, p.status.SawCall = p.blockDevice(t, c), true
	}
	e.Address, e.Allocator = c.Values[calls.Address], allocatorOf(c)
	if isAlloc {
		e.Op, e.Stack, e.Thread = event.AllocBlock, p.stack(c), c.TID
		p.label(c, e)
		p.describeOp(t, c, e)
		p.describeForMXNet(t, e)
		p.ranges.label(e)
	}
	p.apply(e)
}

func (p *process) reportBlock(t *thread, c *wire.Call) {
	size := int64(c.Values[calls.Size])
	// PyTorch keeps one total per device. The c10::Device identifies it, and is never 0 for CUDA.
	pool := uint64(uint16(c.Values[calls.Device]))
	e := p.begin(event.FreeBlock)
	e.Size, e.Handle, e.Total = uint64(max(size, -size)), pool, c.Values[calls.Total]
	if t.grew && t.lastPlace.ordinal == event.UnknownIndex {
		e.Device = p.device(torchOrdinal(c))
	}
	if t.grew = false; size > 0 {
		t.growsFor = event.Labels{}
	}
	p.block(t, c, e, size > 0)
}

// torchOrdinal reads the index of a c10::Device.
func torchOrdinal(c *wire.Call) int { return int(int8(c.Values[calls.Device] >> 8)) }

func (p *process) traceBlock(t *thread, c *wire.Call) { p.chunk(t, c, c.Values[calls.Size]) }

func (p *process) seekChunk(t *thread, c *wire.Call) {
	t.search = search{allocator: c.Values[calls.Handle], inUse: c.Values[calls.Total]}
}

// takeChunk needs the earlier seekChunk call, which may be missing after an attach or lost records.
func (p *process) takeChunk(t *thread, c *wire.Call) {
	if t.search.allocator == c.Values[calls.Handle] {
		p.chunk(t, c, c.Values[calls.Total]-t.search.inUse)
	}
	t.search = search{}
}

// search is a BFC allocator's search for a free chunk. TensorFlow and JAX use that allocator.
type search struct{ allocator, inUse uint64 }

// chunk handles a BFC allocator's block, which may be on a GPU or on the host.
func (p *process) chunk(t *thread, c *wire.Call, size uint64) {
	// An instance's first block comes straight after its first arena.
	if _, known := p.bfcPlaces[c.Values[calls.Handle]]; !known {
		p.bfcPlaces[c.Values[calls.Handle]] = place{space: event.PinnedSpace}
		if p.preexisting != nil {
			p.bfcPlaces[c.Values[calls.Handle]] = p.placeOfBFC(c.Values[calls.Handle])
		} else if t.grew {
			p.bfcPlaces[c.Values[calls.Handle]] = t.lastPlace
		}
	}
	t.grew = false
	e := p.begin(event.FreeBlock)
	e.Size, e.MayBeHost = size, true
	p.block(t, c, e, c.Values[calls.Flags] == calls.BFCAllocation)
}

func (p *process) poolAlloc(t *thread, c *wire.Call) {
	switch {
	case c.Values[calls.Size] == 0:
	case c.Unreadable || c.Values[calls.Address] == 0:
		p.reportOOM(t, c) // the result is null
	default:
		e := p.begin(event.FreeBlock)
		e.Size = c.Values[calls.Size]
		p.block(t, c, e, true)
	}
}

func (p *process) poolTake(t *thread, c *wire.Call) {
	if c.Unreadable || c.Values[calls.Address] == 0 {
		return // an empty array has no memory
	}
	e := p.begin(event.FreeBlock)
	e.Size = c.Values[calls.Size]
	p.block(t, c, e, true)
}

// reportOOM handles an allocator's report that it has given up on a request.
func (p *process) reportOOM(t *thread, c *wire.Call) {
	where, known := p.bfcPlaces[c.Values[calls.Handle]]
	if c.Hook.Has(calls.Device) {
		where = place{ordinal: torchOrdinal(c)}
	} else if !known {
		where = place{ordinal: p.current(t).ordinal}
	}
	if where.space != event.DeviceSpace {
		return
	}
	p.emitOOM(t, c, where.ordinal, allocatorOf(c), allocatorOf(c).Name(), c.Values[calls.Size])
}

func (p *process) emitOOM(t *thread, c *wire.Call, ordinal int, allocator allocators.ID, function string, size uint64) {
	p.allocated = true
	e := event.Event{
		Op: event.Fail, Thread: c.TID, Size: size, Function: function, Code: event.OutOfMemory,
		Origin: event.Origin{Device: p.device(ordinal), Stack: p.stack(c), Allocator: allocator},
	}
	p.label(c, &e)
	p.describeOp(t, c, &e)
	for name, value := range t.growsFor.All() {
		e.Labels = e.Labels.With(name, value)
	}
	t.growsFor = event.Labels{}
	p.ranges.label(&e)
	p.emit(e)
}

func (p *process) poolFree(t *thread, c *wire.Call) {
	// CuPy frees a block again when it collects the object, which by then has no address.
	if c.Values[calls.Address] == 0 {
		return
	}
	e := p.begin(event.FreeBlock)
	e.MayBeHost = allocatorOf(c).Descriptor().ServesHost
	p.block(t, c, e, false)
}

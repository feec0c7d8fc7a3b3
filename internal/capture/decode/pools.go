package decode

import (
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

const releaseThreshold = 4 // CU_MEMPOOL_ATTR_RELEASE_THRESHOLD

func (p *process) newPool() uint32 {
	p.poolCount++
	return p.poolCount
}

// defaultPool numbers a device's own pool, whose handle a program need never ask for.
func (p *process) defaultPool(ordinal int) uint32 {
	if p.defaultPools[ordinal] == 0 {
		p.defaultPools[ordinal] = p.newPool()
	}
	return p.defaultPools[ordinal]
}

func (p *process) currentPool(ordinal int) place {
	if pool, set := p.chosenPools[ordinal]; set {
		return pool
	}
	return place{ordinal: ordinal, pool: p.defaultPool(ordinal)}
}

func (p *process) namePool(t *thread, c *wire.Call) {
	where := p.placeOf(t, c)
	if known, ok := p.pools[c.Values[calls.Handle]]; ok {
		where.pool = known.pool
	} else if c.Hook.Op == calls.NamePool && namesDeviceMemory(c) {
		where.pool = p.defaultPool(where.ordinal)
	} else {
		where.pool = p.newPool()
	}
	p.pools[c.Values[calls.Handle]] = where
}

func (p *process) createPool(t *thread, c *wire.Call) {
	delete(p.pools, c.Values[calls.Handle])
	p.namePool(t, c)
}

func (p *process) askCurrentPool(_ *thread, c *wire.Call) {
	p.pools[c.Values[calls.Handle]] = p.currentPool(ordinalOf(c))
}

func (p *process) usePool(_ *thread, c *wire.Call) {
	if pool, known := p.pools[c.Values[calls.Handle]]; known && namesDeviceMemory(c) {
		p.chosenPools[ordinalOf(c)] = pool
	}
}

func (p *process) limitPool(op event.Op, c *wire.Call, bytes uint64) {
	if pool, known := p.pools[c.Values[calls.Handle]]; known {
		p.emit(event.Event{Op: op, Origin: event.Origin{Pool: pool.pool}, Size: bytes})
	}
}

func (p *process) setPoolAttribute(_ *thread, c *wire.Call) {
	if c.Values[calls.Flags] == releaseThreshold {
		p.limitPool(event.PoolThreshold, c, c.Values[calls.Size])
	}
}

func (p *process) trimPool(_ *thread, c *wire.Call) {
	p.limitPool(event.PoolTrim, c, c.Values[calls.Size])
}

// destroyPool leaves its allocations alone: CUDA keeps them until they are freed.
func (p *process) destroyPool(_ *thread, c *wire.Call) {
	p.limitPool(event.PoolThreshold, c, 0)
	pool := p.pools[c.Values[calls.Handle]]
	if p.chosenPools[pool.ordinal] == pool {
		delete(p.chosenPools, pool.ordinal)
	}
	delete(p.pools, c.Values[calls.Handle])
}

func (p *process) asyncPlace(t *thread, c *wire.Call) place {
	if c.Hook.Has(calls.Handle) {
		if pool, known := p.pools[c.Values[calls.Handle]]; known {
			return pool
		}
		return place{ordinal: event.UnknownIndex}
	}
	if ordinal, known := p.streams[c.Values[calls.Stream]]; known {
		return p.currentPool(ordinal)
	}
	return p.currentPool(p.current(t).ordinal)
}

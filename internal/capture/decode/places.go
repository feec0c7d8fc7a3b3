package decode

import (
	"fmt"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

// These are the values of CUmemLocationType. Type 5 only describes imported
// memory, so no call allocates there.
const (
	locationNone            = 0 // managed memory that prefers no place
	locationDevice          = 1
	locationHost            = 2
	locationHostNUMA        = 3
	locationHostNUMACurrent = 4
	locationDeviceDomain    = 6 // a part of a device's memory, from CUDA 13.4
)

const allocationManaged = 2 // CU_MEM_ALLOCATION_TYPE_MANAGED

// place is where a pool or a handle has its memory.
type place struct {
	ordinal int
	space   event.Space
	managed bool
	pool    uint32
}

func locationOf(c *wire.Call) uint64 {
	if !c.Hook.Has(calls.Location) {
		return locationDevice
	}
	return c.Values[calls.Location]
}

// namesDeviceMemory reports whether a call is about the plain memory of a whole
// device, which is what an async allocation takes if it names no pool.
func namesDeviceMemory(c *wire.Call) bool {
	return locationOf(c) == locationDevice && c.Values[calls.Flags] != allocationManaged
}

func (p *process) placeOf(t *thread, c *wire.Call) place {
	where := place{managed: c.Values[calls.Flags] == allocationManaged}
	switch location := locationOf(c); location {
	case locationDevice:
		where.ordinal = ordinalOf(c)
	case locationDeviceDomain:
		where.ordinal = int(uint8(c.Values[calls.Device])) // the next byte is the domain
	case locationNone, locationHost, locationHostNUMA, locationHostNUMACurrent:
		if where.ordinal = p.current(t).ordinal; !where.managed {
			where.space = event.PinnedSpace
		}
	default:
		where.ordinal = event.UnknownIndex
		if c.Result == 0 {
			p.warnUncounted(fmt.Sprintf("%s was given location type %d, which this version of vramprof does not know; "+
				"that memory is counted as GPU memory, but it may be somewhere else", c.Hook.Symbol, location))
		}
	}
	return where
}

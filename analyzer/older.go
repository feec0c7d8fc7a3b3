package analyzer

import (
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// older is what a process had on a device before vramprof attached. Only NVML
// can tell how much that is.
type older struct {
	// limit is the most that it can still be, and bytes is what it was at the last reading.
	limit, bytes int64
	readings     int
	// shrinking says that some of it has been freed since the last reading.
	shrinking bool
	// lent is what each allocator has handed out of it since the attach.
	lent [allocators.MaxKnown]int64
}

// olderArena stands for the address of an arena from before the attach.
const olderArena = ^uint64(0)

// settlingReadings decide the limit. The one at the attach cannot wait for a still ledger.
const settlingReadings = 2

func (l *ledger) isLate() bool { return l.older != nil }

func (l *ledger) olderOn(device *event.Device) *older {
	if l.older[device] == nil {
		l.older[device] = &older{}
	}
	return l.older[device]
}

// takeOlder returns how much of what the ledger does not explain is older memory.
func (l *ledger) takeOlder(device *event.Device, rest int64, isExact bool) int64 {
	if !l.isLate() {
		return 0
	}
	o := l.olderOn(device)
	if o.readings == 0 || o.readings < settlingReadings && o.limit > 0 {
		o.limit = rest
	}
	// Without a free, a dip is an older pool's memory in use, which comes back.
	if o.bytes = min(o.limit, rest); o.shrinking {
		o.limit = o.bytes
	}
	if isExact {
		o.readings, o.shrinking = o.readings+1, false
	}
	l.showOlder(device, o)
	return o.bytes
}

func (l *ledger) showOlder(device *event.Device, o *older) {
	rest := o.bytes
	for _, bytes := range o.lent {
		rest -= bytes
	}
	l.standIn(event.Origin{Device: device, Class: event.Preexisting}, max(rest, 0))
}

// allocOlderBlock takes a block that lies in an arena from before the attach.
func (l *ledger) allocOlderBlock(e *event.Event) {
	origin := event.Origin{Device: e.Device, Stack: e.Stack, Labels: e.Labels, Allocator: e.Allocator}
	if l.isFull() && l.refuses(origin, e.Size) {
		return
	}
	c := l.charge(origin, e.Size, 0)
	l.putBlock(e.Address, block{charge: c, arena: olderArena})
	l.lend(c, c.amount())
}

// lend moves older memory into an arena that fits its blocks exactly, or back.
func (l *ledger) lend(c charge, by snapshot.Amount) {
	device, allocator := l.accounts[c.account].Device, l.accounts[c.account].Allocator
	o := l.olderOn(device)
	o.lent[allocator] += by.Bytes
	l.standIn(event.Origin{Device: device, Class: event.Preexisting, Allocator: allocator, Arena: true}, o.lent[allocator])
	l.showOlder(device, o)
}

// freeOlder takes CUDA's word that memory from before the attach is gone.
func (l *ledger) freeOlder() {
	l.progress.PreexistingFrees++
	for _, o := range l.older {
		o.shrinking = true
	}
}

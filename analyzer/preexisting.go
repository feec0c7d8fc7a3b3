package analyzer

import (
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// preexisting is what a process had on a device before vramprof attached. Only NVML
// can tell how much that is.
type preexisting struct {
	// limit is the most that it can still be, and bytes is what it was at the last reading.
	limit, bytes int64
	readings     int
	// shrinking says that some of it has been freed since the last reading.
	shrinking bool
	// handedOut is what each allocator has handed out of it since the attach.
	handedOut [allocators.MaxKnown]int64
}

// preexistingArena stands for the address of an arena from before the attach.
const preexistingArena = ^uint64(0)

// settlingReadings is how many readings decide the limit. The first is taken while the process still allocates.
const settlingReadings = 2

func (l *ledger) isAttached() bool { return l.preexisting != nil }

func (l *ledger) preexistingOn(device *event.Device) *preexisting {
	if l.preexisting[device] == nil {
		l.preexisting[device] = &preexisting{}
	}
	return l.preexisting[device]
}

// takePreexisting returns how much of what the ledger does not explain is preexisting memory.
func (l *ledger) takePreexisting(device *event.Device, rest int64, isExact bool) int64 {
	if !l.isAttached() {
		return 0
	}
	o := l.preexistingOn(device)
	if o.readings == 0 || o.readings < settlingReadings && o.limit > 0 {
		o.limit = rest
	}
	// Without a free, a lower figure means that a preexisting pool has handed out memory, which will come back.
	if o.bytes = min(o.limit, rest); o.shrinking {
		o.limit = o.bytes
	}
	if isExact {
		o.readings, o.shrinking = o.readings+1, false
	}
	l.updatePreexisting(device, o)
	return o.bytes
}

func (l *ledger) updatePreexisting(device *event.Device, o *preexisting) {
	rest := o.bytes
	for _, bytes := range o.handedOut {
		rest -= bytes
	}
	l.setSynthetic(event.Origin{Device: device, Class: event.Preexisting}, max(rest, 0))
}

// allocPreexistingBlock takes a block that lies in an arena from before the attach.
func (l *ledger) allocPreexistingBlock(e *event.Event) {
	origin := event.Origin{Device: e.Device, Stack: e.Stack, Labels: e.Labels, Allocator: e.Allocator}
	if l.isFull() && l.refuses(origin, e.Size) {
		return
	}
	c := l.charge(origin, e.Size, 0)
	l.putBlock(e.Address, block{charge: c, arena: preexistingArena}, 0)
	l.moveIntoArena(c, c.amount())
}

// moveIntoArena moves preexisting memory into an arena that fits its blocks exactly, or back.
func (l *ledger) moveIntoArena(c charge, by snapshot.Amount) {
	device, allocator := l.accounts[c.account].Device, l.accounts[c.account].Allocator
	o := l.preexistingOn(device)
	o.handedOut[allocator] += by.Bytes
	l.setSynthetic(event.Origin{Device: device, Class: event.Preexisting, Allocator: allocator, Arena: true}, o.handedOut[allocator])
	l.updatePreexisting(device, o)
}

// freePreexisting handles a successful free of memory from before the attach.
func (l *ledger) freePreexisting() {
	l.progress.PreexistingFrees++
	for _, o := range l.preexisting {
		o.shrinking = true
	}
}

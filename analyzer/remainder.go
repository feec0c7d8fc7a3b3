package analyzer

import (
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// pool is an estimate of an async pool's reserve, which no call shows. It grows
// with what is in use. It shrinks at a trim, and to its release threshold at a
// synchronization, which we assume follows each free.
type pool struct {
	origin                    event.Origin // of the account for what it keeps
	used, reserved, threshold int64
}

func (l *ledger) poolOf(number uint32) *pool {
	if l.pools[number] == nil {
		l.pools[number] = &pool{}
	}
	return l.pools[number]
}

func (l *ledger) usePool(o event.Origin, bytes int64) {
	// A framework's blocks lie in memory that the pool has already given out.
	if o.Allocator != allocators.CUDA && !o.Arena {
		return
	}
	p := l.poolOf(o.Pool)
	p.origin = event.Origin{Device: o.Device, Kind: o.Kind, Space: o.Space, Pool: o.Pool, Class: event.PoolReserve}
	p.used += bytes
	l.shrinkPool(p, p.threshold)
}

func (l *ledger) shrinkPool(p *pool, limit int64) {
	p.reserved = max(min(p.reserved, limit), p.used)
	if p.origin.Class == event.PoolReserve {
		l.setSynthetic(p.origin, p.reserved-p.used)
	}
}

func (l *ledger) tunePool(e *event.Event) {
	p, bytes := l.poolOf(e.Pool), int64(min(e.Size, 1<<62))
	if e.Op == event.PoolThreshold {
		p.threshold = bytes
	}
	l.shrinkPool(p, bytes)
}

// measure takes NVML's figure for the process. What the ledger does not explain
// of it is the remainder. NVML leaves managed memory out.
func (l *ledger) measure(e *event.Event) {
	rest, before := int64(e.Size), int64(0)
	for _, d := range l.devices {
		switch t := d.byProcess[l.process]; {
		case t == nil:
		case d.Device == e.Device:
			rest, before = rest-t.allocated, t.calculated
		case d.Index == event.UnknownIndex && t.allocated > 0:
			return // it may be on this device, and would count twice
		}
	}
	d := l.deviceOf(e.Device)
	// A new context has not loaded its code yet, so the next reading is backdated too.
	isExact, settles := true, e.Timing != event.AtContext
	var confirmed []rise
	if s := d.minMaxOf(l.process); e.Timing == event.Overlapped {
		read := rest
		rest, confirmed, settles = l.applyOverlapped(d, before, read)
		isExact = s.width() == 0 && rest == read
	} else {
		confirmed = s.rises.confirm(rest, l.now)
	}
	figure := rest
	for _, number := range slices.Sorted(maps.Keys(l.pools)) {
		if p := l.pools[number]; p.origin.Device == e.Device && p.origin.OnDevice() && p.origin.Kind != event.Managed {
			l.shrinkPool(p, p.used+max(rest, 0))
			rest -= p.reserved - p.used
		}
	}
	rest -= l.takePreexisting(e.Device, max(rest, 0), isExact)
	l.setRemainder(d, max(rest, 0), settles)
	for _, r := range confirmed {
		l.raisePeaks(d, r.peaks, max(rest, 0)-max(figure-r.sure(), 0))
	}
}

// applyOverlapped takes a reading for which the process did not wait, and returns the new
// figure. Unless that settles, the next figure is backdated.
func (l *ledger) applyOverlapped(d *device, before, read int64) (figure int64, confirmed []rise, settles bool) {
	// The ledger was somewhere in its range when NVML was read. The last
	// figure stays as long as that can explain the reading.
	s := d.minMaxOf(l.process)
	low, high := read-(s.high-s.now), read+(s.now-s.low)
	figure, confirmed = before, s.rises.confirm(high, l.now-confirmedAfter)
	for _, r := range confirmed {
		figure = max(figure, r.sure())
	}
	figure = min(figure, high)
	s.rises.add(figure, low, read, high, l.now, d.latestPeaks(d.tenantOf(l.process)))
	// A short program may get no other reading, so the first figure counts at once.
	if _, hasFigure := l.remainderOn(d); !hasFigure && before == 0 {
		return max(figure, low), confirmed, false
	}
	// A figure that waits for its first confirmation has not settled.
	return figure, confirmed, len(confirmed) > 0 || len(s.rises.pending) == 0
}

// remainderOn returns the account of the process's remainder, if it has had one.
func (l *ledger) remainderOn(d *device) (number uint32, ok bool) {
	origin := event.Origin{Device: d.Device, Class: event.Remainder}
	if l.origins[origin] == nil {
		return 0, false
	}
	return l.account(origin, 0), true
}

// raisePeaks gives a remainder that has been confirmed to the peaks that ended after it was read.
func (l *ledger) raisePeaks(d *device, earlier peakNumbers, bytes int64) {
	number, ok := l.remainderOn(d)
	if !ok {
		return
	}
	l.revision++
	remainder := &l.accounts[number]
	for kind, latest := range d.latestPeaks(remainder.tenant) {
		if atPeak := &remainder.saved[kind]; latest > earlier[kind] && atPeak.number == latest {
			atPeak.Bytes = max(atPeak.Bytes, bytes)
		}
	}
}

func (l *ledger) estimateContext(e *event.Event) {
	l.setRemainder(l.deviceOf(e.Device), int64(e.Size), true)
}

func (l *ledger) setRemainder(d *device, bytes int64, settles bool) {
	origin := event.Origin{Device: d.Device, Class: event.Remainder}
	isFirst := l.origins[origin] == nil
	l.setSynthetic(origin, bytes)
	if bytes == 0 || l.isAttached() {
		return
	}
	if number := l.account(origin, 0); isFirst || d.unsettled[number] {
		l.backdate(number)
		d.unsettled[number] = !settles
	}
}

// backdate gives the first remainder to the peaks and failures that the process
// was part of before NVML could be asked. Its context already existed then.
func (l *ledger) backdate(number uint32) {
	l.revision++
	first := &l.accounts[number]
	for kind, latest := range first.device.latestPeaks(first.tenant) {
		for _, i := range first.tenant.accounts {
			if i != number && l.accounts[i].atPeak(kind, latest).Objects > 0 {
				first.saved[kind] = saved{first.InUse, latest}
			}
		}
	}
	for _, f := range l.ooms() {
		if f.Process == l.process && f.Device == first.Device && f.Free == nil {
			f.InUse = append(f.InUse[:len(f.InUse):len(f.InUse)], make([]snapshot.Amount, len(l.accounts)-len(f.InUse))...)
			f.InUse[number] = first.InUse
		}
	}
}

package analyzer

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// card is what a device needs in order to reconcile NVML's readings with the ledgers.
type card struct {
	minMaxes  map[*event.Process]*minMax // since BeginReading
	latest    *minMax                    // the one that was looked up last
	unsettled map[uint32]bool            // the remainders that were only measured on a new context

	unlisted int64 // bytes in use that neither NVML's list nor a ledger has
	// unlistedRises delays the growth of unlisted, once there has been a first reading.
	unlistedRises rises
	reconciled    bool
	// certain is what other processes held before a traced process went unlisted, or less.
	certain int64
	failure *failureReading
	// untraced is of the same reading as the device's Occupancy.
	untraced []event.Untraced

	// ended is what the processes that ended last had on the device, and endedAt is when.
	ended   int64
	endedAt time.Duration
}

func newCard() card {
	return card{minMaxes: map[*event.Process]*minMax{}, unsettled: map[uint32]bool{}}
}

// minMax is how far a process's CUDA memory has moved. Blocks inside an arena do not move it.
type minMax struct {
	process        *event.Process
	now, low, high int64
	rises          rises // of the process's remainder; they stay after a reading
}

func (s *minMax) move(bytes int64) {
	s.now += bytes
	s.low, s.high = min(s.low, s.now), max(s.high, s.now)
}

func (s *minMax) width() int64 { return s.high - s.low }

func (c *card) minMaxOf(p *event.Process) *minMax {
	if c.latest != nil && c.latest.process == p {
		return c.latest
	}
	if c.latest = c.minMaxes[p]; c.latest == nil {
		c.latest = &minMax{process: p}
		c.minMaxes[p] = c.latest
	}
	return c.latest
}

func (c *card) move(by caller, bytes int64) {
	s := c.minMaxOf(by.process)
	s.move(bytes)
	s.rises.move(by, bytes)
	c.unlistedRises.move(by, bytes)
}

func (a *Analyzer) beginReading() {
	for _, d := range a.devices {
		d.latest = nil
		for p, s := range d.minMaxes {
			if *s = (minMax{process: p, rises: s.rises}); len(s.rises.pending) == 0 || a.live[p] == nil {
				delete(d.minMaxes, p)
			}
		}
	}
	// A free leaves the ledger when it begins, but may wait long for the GPU.
	for _, l := range a.live {
		for _, r := range l.releasing.all() {
			if !r.open || !r.hasAllocation {
				continue
			}
			if freed := &a.accounts[r.allocation.account]; freed.countsInNVML() {
				freed.device.minMaxOf(l.process).high += int64(r.allocation.size)
			}
		}
	}
}

// freedWithin is how long the driver may take to free the memory of a process
// that has ended. Meanwhile that memory is neither free nor in NVML's list.
const freedWithin = 10 * time.Second

// noteEnd comes before the ledger of a process that has ended is emptied.
func (l *ledger) noteEnd() {
	for _, d := range l.devices {
		if bytes := d.holdingOf(l.process).bytes; bytes > 0 {
			d.ended, d.endedAt = l.beingFreed(d, nil)+bytes, l.now
		}
	}
}

// beingFreed returns the most that the driver may still have to free for traced processes.
func (a *Analyzer) beingFreed(d *device, ending []*event.Process) (bytes int64) {
	if a.now-d.endedAt <= freedWithin {
		bytes = d.ended
	}
	for _, p := range ending {
		bytes += d.holdingOf(p).bytes
	}
	return bytes
}

// countsInNVML reports whether an account is a part of NVML's figure for its process.
func (a *account) countsInNVML() bool {
	return a.OnDevice() && a.Kind != event.Managed && (a.Allocator == allocators.CUDA || a.Arena)
}

// holding is what the ledgers have on a device.
type holding struct {
	bytes, managed int64
	hasContext     bool
}

// holdingOf takes a process, or nil for all.
func (d *device) holdingOf(p *event.Process) (h holding) {
	for _, t := range d.tenants {
		if p == nil || t.process == p {
			h.bytes, h.managed = h.bytes+t.allocated+t.calculated, h.managed+t.managed
			h.hasContext = h.hasContext || t.remainder > 0
		}
	}
	return h
}

// A little memory is in use on every card and belongs to no process. Up to this
// much counts as the driver's: it is less than a context takes. An old driver
// does not tell its reserve, so there the limit must cover that too.
const (
	mostOverhead        = 64 << 20
	mostUnstatedReserve = 1 << 30
)

// applyOccupancy takes NVML's figures for a device.
func (a *Analyzer) applyOccupancy(e *event.Event) {
	d := a.deviceOf(e.Device)
	d.Occupancy = snapshot.Occupancy{Capacity: int64(e.Total), Others: int64(e.Size)}
	if d.untraced = nil; e.Card != nil {
		d.untraced = e.Card.Untraced
		a.reconcile(d, e)
	}
	// A failure with no reading of its own lies between two, and either may show the cause.
	for _, f := range a.ooms() {
		if f.Device == e.Device && !f.resampled {
			// What the reading after it shows may not be confirmed yet.
			pending := d.unlistedRises.pending
			f.resampled = len(pending) == 0 || pending[0].time > f.Time+reportedWithin
			if d.Others > f.Others || f.Capacity == 0 {
				f.Occupancy, f.Untraced = d.Occupancy, d.untraced
			}
		}
	}
}

// reconcile accounts for all memory that NVML says is not free.
func (a *Analyzer) reconcile(d *device, e *event.Event) {
	c, listed, all := e.Card, max(int64(e.Size), 0), d.holdingOf(nil)
	unlisted := d.Capacity - c.Reserved - c.Free - c.Traced - listed
	var lacksContext bool
	for _, p := range c.Unlisted {
		h := d.holdingOf(p)
		unlisted, lacksContext = unlisted-h.bytes, lacksContext || !h.hasContext
	}
	// Managed memory may be on the card, where NVML lists it for nobody.
	unlisted -= min(all.managed, max(unlisted, 0))
	// NVML answers one question after another, and meanwhile the processes that did not wait have kept running.
	var uncertainty int64
	for p, s := range d.minMaxes {
		if p != e.Process {
			uncertainty += s.width()
		}
	}
	least := unlisted - uncertainty
	if e.Timing != event.AtFailure {
		least -= a.beingFreed(d, c.Ending)
	}
	a.setUnlisted(d, e.Timing, least, least+uncertainty, unlisted+uncertainty)

	d.Reserved, d.Others = c.Reserved, snapshot.Unknown
	// NVML's free memory is useless on systems where it does not fall with allocations.
	if e.Timing == event.AtFailure && unlisted+listed+uncertainty >= -mostOverhead {
		d.failure = &failureReading{e.Process, e.Thread, c.Free, d.holdingOf(e.Process).bytes, a.now}
	}
	if lacksContext {
		return
	}
	if len(c.Unlisted) == 0 {
		d.certain = listed
	}
	d.Others = max(listed+d.unlisted, 0)
	overhead := int64(mostOverhead)
	if !c.HasReserved {
		overhead = mostUnstatedReserve
	}
	if beyond := d.Others - d.certain; beyond > 0 && beyond <= overhead {
		d.Reserved, d.Others = d.Reserved+beyond, d.certain
	}
	if len(c.Unlisted) == 0 || d.Others < d.certain {
		d.certain = d.Others
	}
	d.Doubtful = d.Others - d.certain
}

// setUnlisted takes a reading, as rises.add does.
func (a *Analyzer) setUnlisted(d *device, timing event.Timing, low, exact, high int64) {
	if timing != event.Overlapped || !d.reconciled {
		d.unlisted, d.unlistedRises, d.reconciled = min(max(d.unlisted, low), high), rises{}, true
		return
	}
	// A negative figure cannot be real, so a rise up to zero needs no confirmation.
	d.unlisted = max(d.unlisted, min(low, 0))
	for _, r := range d.unlistedRises.confirm(high, a.now-confirmedAfter) {
		d.unlisted = max(d.unlisted, r.sure())
	}
	d.unlisted = min(d.unlisted, high)
	d.unlistedRises.add(d.unlisted, low, exact, high, a.now, peakNumbers{})
}

// failureReading is a reading for which a failing thread waited.
type failureReading struct {
	process    *event.Process
	thread     uint32
	free, held int64
	time       time.Duration
}

// reportedWithin is how soon the failure follows its reading. An older reading
// is of a failure that was not reported, and says nothing of this one.
const reportedWithin = 2 * time.Second

// renewFailureReading keeps the time for which a thread has waited since its reading from counting as the reading's age.
func (l *ledger) renewFailureReading(thread uint32, waited time.Duration) {
	for _, d := range l.devices {
		if r := d.failure; r != nil && r.process == l.process && r.thread == thread {
			r.time += waited
		}
	}
}

// takeFailureReading returns the reading for which a thread waited, or nil. It serves one failure only.
func (l *ledger) takeFailureReading(d *device, thread uint32) *failureReading {
	r := d.failure
	if r == nil || r.process != l.process || r.thread != thread {
		return nil
	}
	d.failure = nil
	if l.now-r.time > reportedWithin || r.held != d.holdingOf(l.process).bytes {
		return nil
	}
	return r
}

// occupancyAtFailure also reports whether that is of this very moment.
func (l *ledger) occupancyAtFailure(d *device, thread uint32) (o snapshot.Occupancy, isFresh bool) {
	o, r := d.Occupancy, l.takeFailureReading(d, thread)
	if r == nil {
		return o, false
	}
	o.Free = &r.free
	if o.Others == snapshot.Unknown || slices.ContainsFunc(l.own, l.isOnUnknownDevice) {
		return o, true
	}
	// The ledgers of other traced processes may be a little behind. The parts must still add up.
	all := d.holdingOf(nil)
	if rest := max(o.Capacity-o.Reserved-r.free-all.bytes, 0); all.managed == 0 {
		o.Others, o.Doubtful = rest, min(o.Doubtful, rest)
	}
	return o, true
}

func (l *ledger) isOnUnknownDevice(number uint32) bool {
	a := &l.accounts[number]
	return a.countsInNVML() && a.Device.Index == event.UnknownIndex && a.InUse.Bytes > 0
}

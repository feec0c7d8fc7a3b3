package analyzer

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// device keeps a GPU's high-water marks at constant cost. Nothing is copied at
// a peak. An account saves its amount when it first changes afterwards.
type device struct {
	*event.Device
	snapshot.Occupancy
	accounts   []uint32
	layers     [snapshot.Layers]mark
	allocators []mark // by ID, as far as the accounts need
	tenants    []*tenant
	byProcess  map[*event.Process]*tenant
	departed   departed
	peakMaps   peakMaps
	card
}

type mark struct {
	bytes, peak  int64
	time, roseAt time.Duration       // of the peak, and of the latest growth
	number       uint64              // of the peak
	maker, riser snapshot.AccountRef // of the peak, and of the latest growth
}

// saved is an account's amount at the peak with some number.
type saved struct {
	snapshot.Amount
	number uint64
}

func (a *Analyzer) deviceOf(d *event.Device) *device {
	for _, known := range a.devices {
		if known.Device == d {
			return known
		}
	}
	a.revision++
	a.devices = append(a.devices, &device{Device: d, Occupancy: snapshot.Occupancy{Others: snapshot.Unknown}, card: newCard()})
	return a.devices[len(a.devices)-1]
}

// notePeaks is called before memory is given up. A peak is only taken then, so
// that memory which turns out to be an arena never makes one.
func (a *account) notePeaks() {
	d := a.device
	if d == nil {
		return
	}
	a.tenant.used.note()
	for i := range d.layers {
		d.layers[i].note()
	}
	for i := range d.allocators {
		d.allocators[i].note()
	}
}

func (m *mark) add(bytes int64, account uint32, now time.Duration) {
	if m.bytes += bytes; bytes > 0 {
		m.roseAt, m.riser = now, snapshot.RefTo(int(account))
	}
}

func (m *mark) note() {
	if m.bytes > m.peak {
		m.peak, m.time, m.maker = m.bytes, m.roseAt, m.riser
		m.number++
	}
}

// save is called before an account changes.
func (d *device) save(a *account) {
	for layer := range snapshot.Layers {
		if number := d.layers[layer].number; a.saved[layer].number != number {
			a.saved[layer] = saved{a.InUse, number}
		}
	}
	if number := a.tenant.used.number; a.saved[ownPeak].number != number {
		a.saved[ownPeak] = saved{a.InUse, number}
	}
}

// atPeak returns the account's amount at the latest peak of some kind, which has this number.
func (a *account) atPeak(kind int, number uint64) snapshot.Amount {
	if a.saved[kind].number == number {
		return a.saved[kind].Amount
	}
	return a.InUse
}

func (d *device) change(a *account, number, thread uint32, bytes int64, now time.Duration) {
	if d == nil {
		return
	}
	d.save(a)
	for layer := range snapshot.Layers {
		if a.counts[layer] {
			d.layers[layer].add(bytes, number, now)
		}
	}
	switch t := a.tenant; {
	case a.counts[snapshot.Driver] && a.Kind == event.Managed:
		t.managed += bytes
	case a.counts[snapshot.Driver]:
		t.allocated += bytes
		d.move(caller{a.Process, thread}, bytes)
	case a.Class != event.Allocation && a.countsInNVML():
		if t.calculated += bytes; a.Class == event.Remainder {
			t.remainder += bytes
		}
	}
	if a.counts[snapshot.Used] {
		d.allocators[a.Allocator].bytes += bytes
		a.tenant.used.add(bytes, number, now)
	}
}

func (d *device) snapshot(accounts []account) snapshot.Device {
	s := snapshot.Device{Device: d.Device, AllocatorPeaks: map[allocators.ID]int64{}}
	for id, m := range d.allocators {
		if peak := max(m.peak, m.bytes); peak > 0 {
			s.AllocatorPeaks[allocators.ID(id)] = peak
		}
	}
	for layer, m := range d.layers {
		// m is a copy, so a peak that is still rising stays open.
		m.note()
		peak := snapshot.Peak{Bytes: m.peak, Maker: m.maker, Moment: snapshot.Moment{Time: m.time, InUse: make([]snapshot.Amount, len(accounts))}}
		for _, i := range d.accounts {
			peak.InUse[i] = accounts[i].atPeak(layer, m.number)
		}
		s.Peaks[layer] = peak
	}
	return s
}

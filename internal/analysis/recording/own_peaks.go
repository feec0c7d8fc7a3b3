package recording

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// ownPeak is the peak of one process on a shared device. With no bytes, it withdraws an earlier one.
type ownPeak struct {
	Process int   `cbor:"process"`
	Device  int   `cbor:"device"`
	Bytes   int64 `cbor:"bytes"`
	moment
}

// tenant is one process on one device.
type tenant struct {
	process *event.Process
	device  *event.Device
}

// tenantOf returns the zero value for an account that is not in a device's memory.
func tenantOf(account *snapshot.Sample) tenant {
	if !account.OnDevice() {
		return tenant{}
	}
	return tenant{account.Process, account.Device}
}

// ownPeakWriter has what a reader knows of the processes' peaks. Its lists are replaced, and never changed.
type ownPeakWriter struct {
	peaks []snapshot.OwnPeak
	inUse []snapshot.Amount
}

// addOwnPeaks writes only the peaks that have changed, so a process that has ended or is steady costs nothing more.
func (w *Writer) addOwnPeaks(s *snapshot.Snapshot) {
	before, changed := map[tenant]snapshot.OwnPeak{}, map[tenant]bool{}
	for _, p := range w.ownPeaks.peaks {
		before[tenant{p.Process, p.Device}] = p
	}
	for i, amount := range s.AtProcessPeaks {
		if amount != amountAt(w.ownPeaks.inUse, i) {
			changed[tenantOf(&s.Accounts[i])] = true
		}
	}
	var due []snapshot.OwnPeak
	tables := map[tenant]*tableWriter{}
	for _, p := range s.ProcessPeaks {
		t := tenant{p.Process, p.Device}
		if changed[t] || p != before[t] {
			due, tables[t] = append(due, p), &tableWriter{}
		}
		delete(before, t)
	}
	// An allocation that made a peak can turn out to be an arena.
	for _, p := range w.ownPeaks.peaks {
		if _, isGone := before[tenant{p.Process, p.Device}]; isGone {
			w.next.OwnPeaks = append(w.next.OwnPeaks, ownPeak{Process: w.process(p.Process), Device: w.device(p.Device)})
		}
	}
	w.ownPeaks = ownPeakWriter{s.ProcessPeaks, s.AtProcessPeaks}
	if len(due) == 0 {
		return
	}
	for i, amount := range s.AtProcessPeaks {
		if d := amount.Minus(s.Accounts[i].InUse); d != (snapshot.Amount{}) {
			if table := tables[tenantOf(&s.Accounts[i])]; table != nil {
				table.row(i, d.Objects, d.Bytes)
			}
		}
	}
	for _, p := range due {
		at := moment{int64(p.Time), tables[tenant{p.Process, p.Device}].data}
		w.next.OwnPeaks = append(w.next.OwnPeaks, ownPeak{w.process(p.Process), w.device(p.Device), p.Bytes, at})
	}
}

func amountAt(amounts []snapshot.Amount, account int) snapshot.Amount {
	if account >= len(amounts) {
		return snapshot.Amount{}
	}
	return amounts[account]
}

// ownPeakKey has positions in the file's lists.
type ownPeakKey struct{ process, device int }

func (b *builder) addOwnPeaks(c *chunk) {
	for _, p := range c.OwnPeaks {
		t := tenant{lookUp(b, b.processes, p.Process), lookUp(b, b.devices, p.Device)}
		if b.check(p.Bytes >= 0 && p.Time >= 0); b.err != nil {
			return
		}
		b.fail(b.eachAccount(p.Difference, amountColumns, func(i int, _ []int64) { b.check(tenantOf(&b.Accounts[i]) == t) }))
		if key := (ownPeakKey{p.Process, p.Device}); p.Bytes == 0 {
			delete(b.ownPeaks, key)
		} else {
			b.ownPeaks[key] = storedMoment{moment: p.moment, ticks: len(b.ticks), bytes: p.Bytes}
		}
	}
}

// wantOwnPeaks lists the peaks, and adds to byTicks the work that fills in their amounts. That work reads
// the accounts as they are after so many ticks. It visits each account once, however many peaks there are.
func (b *builder) wantOwnPeaks(byTicks map[int][]func(), accounts []snapshot.Sample) {
	if len(b.ownPeaks) == 0 {
		return
	}
	members := map[tenant][]int{}
	for i := range accounts {
		t := tenantOf(&accounts[i])
		members[t] = append(members[t], i)
	}
	b.AtProcessPeaks = make([]snapshot.Amount, len(accounts))
	for _, key := range slices.SortedFunc(maps.Keys(b.ownPeaks), func(x, y ownPeakKey) int {
		return cmp.Or(cmp.Compare(x.device, y.device), cmp.Compare(x.process, y.process))
	}) {
		m, t := b.ownPeaks[key], tenant{b.processes[key.process], b.devices[key.device]}
		b.ProcessPeaks = append(b.ProcessPeaks, snapshot.OwnPeak{Process: t.process, Device: t.device, Time: time.Duration(m.Time), Bytes: m.bytes})
		byTicks[m.ticks] = append(byTicks[m.ticks], func() {
			for _, i := range members[t] {
				b.AtProcessPeaks[i] = accounts[i].InUse
			}
			_ = b.eachAccount(m.Difference, amountColumns, func(i int, v []int64) { b.AtProcessPeaks[i].Add(amount(v)) })
		})
	}
}

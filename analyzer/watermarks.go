package analyzer

import (
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// usage is what one process has done on one device.
type usage struct {
	bytes       int64 // in use, without padding
	allocations uint64
}

// watermark keeps an account's snapshot.Watermark at constant cost.
type watermark struct {
	snapshot.Watermark
	usage                *usage // nil unless the account counts as used memory of a device
	padding              int64
	latest, longestPause uint64 // in allocations
}

func (l *ledger) newWatermark(a *account) watermark {
	if !a.counts[snapshot.Used] {
		return watermark{}
	}
	if l.usages[a.device] == nil {
		l.usages[a.device] = &usage{}
	}
	return watermark{usage: l.usages[a.device], padding: a.Padding()}
}

func (w *watermark) change(by snapshot.Amount) { w.usage.bytes += by.Bytes - by.Objects*w.padding }

// note is called just after each of the account's allocations.
func (w *watermark) note() {
	u := w.usage
	if u == nil {
		return
	}
	u.allocations++
	if pause := u.allocations - w.latest; pause > w.longestPause && w.latest != 0 {
		w.longestPause, w.AfterPause = pause, u.bytes
	}
	w.latest, w.Highest = u.allocations, max(w.Highest, u.bytes)
}

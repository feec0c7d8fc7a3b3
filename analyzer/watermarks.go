package analyzer

import "github.com/vramprof/vramprof/internal/model/snapshot"

// watermark keeps an account's entry of Snapshot.Watermarks at constant cost.
type watermark struct {
	highest, padding int64
	// total is what the process uses on the device. It is nil unless the account counts toward that.
	total *int64
}

func (l *ledger) newWatermark(a *account) watermark {
	if !a.counts[snapshot.Used] {
		return watermark{}
	}
	if l.usedOn[a.device] == nil {
		l.usedOn[a.device] = new(int64)
	}
	return watermark{total: l.usedOn[a.device], padding: a.Padding()}
}

func (w *watermark) change(by snapshot.Amount) (hasRisen bool) {
	*w.total += by.Bytes - by.Objects*w.padding
	if hasRisen = by.Objects > 0 && *w.total > w.highest; hasRisen {
		w.highest = *w.total
	}
	return hasRisen
}

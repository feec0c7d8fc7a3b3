package snapshot

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Renumbered returns a copy that can be merged with other snapshots. Its stacks are counted
// from first, and each of its devices is replaced by what the function returns.
func (s *Snapshot) Renumbered(first event.StackID, device func(*event.Device) *event.Device) *Snapshot {
	replacements := map[*event.Device]*event.Device{nil: nil}
	replace := func(d **event.Device) {
		if _, known := replacements[*d]; !known {
			replacements[*d] = device(*d)
		}
		*d = replacements[*d]
	}
	origin := func(o *event.Origin) {
		o.Stack += first
		replace(&o.Device)
	}
	failure := func(f *Failure) { origin(&f.Origin) }
	layout := func(l *Layout) {
		replace(&l.Device)
		edit(&l.Pins, func(p *Pin) { p.Stack += first })
	}
	c := *s
	edit(&c.Devices, func(d *Device) { replace(&d.Device) })
	edit(&c.ProcessPeaks, func(p *OwnPeak) { replace(&p.Device) })
	edit(&c.Accounts, func(a *Sample) { origin(&a.Origin) })
	edit(&c.HostMemory.Accounts, func(a *Sample) { a.Stack += first })
	edit(&c.FailedCalls, func(f *FailedCall) { origin(&f.Origin) })
	edit(&c.Failures, failure)
	edit(&c.Refusals, failure)
	edit(&c.Layouts, layout)
	edit(&c.ArenaMaps, func(m *ArenaMap) {
		replace(&m.Device)
		edit(&m.Arenas, func(a *Arena) { edit(&a.Pieces, func(p *Piece) { p.Stack += first }) })
	})
	if s.OOM != nil {
		c.OOM = new(*s.OOM)
		failure(&c.OOM.Failure)
		edit(&c.OOM.Layouts, layout)
	}
	return &c
}

// edit replaces a list by a copy in which each item has been changed.
func edit[T any](list *[]T, change func(*T)) {
	*list = slices.Clone(*list)
	for i := range *list {
		change(&(*list)[i])
	}
}

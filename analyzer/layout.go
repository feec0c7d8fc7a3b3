package analyzer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const maxPins = 5

// layouts describes the arenas of each allocator and device.
func (l *ledger) layouts() []snapshot.Layout {
	if l.layer == nil {
		return nil
	}
	var extents []extent
	var layouts []snapshot.Layout
	var pins []map[event.StackID]snapshot.Pin
	l.eachExtent(func(e extent, _ uint64) { extents = append(extents, e) })
	for _, a := range l.arenasAmong(extents) {
		o := &l.accounts[a.account]
		i := slices.IndexFunc(layouts, func(y snapshot.Layout) bool { return y.Device == o.Device && y.Allocator == o.Allocator })
		if i < 0 {
			i, pins = len(layouts), append(pins, map[event.StackID]snapshot.Pin{})
			layouts = append(layouts, snapshot.Layout{Process: l.process, Device: o.Device, Allocator: o.Allocator})
		}
		l.addArena(&layouts[i], pins[i], a)
	}
	for i := range layouts {
		ranked := slices.SortedFunc(maps.Values(pins[i]), func(a, b snapshot.Pin) int {
			return cmp.Or(cmp.Compare(b.Stranded, a.Stranded), cmp.Compare(a.Stack, b.Stack))
		})
		layouts[i].Pins = ranked[:min(len(ranked), maxPins)]
	}
	return layouts
}

func (l *ledger) addArena(layout *snapshot.Layout, pins map[event.StackID]snapshot.Pin, a arena) {
	layout.Reserved, layout.Used = layout.Reserved+int64(a.size), layout.Used+a.used
	layout.LargestGap = max(layout.LargestGap, a.largestGap)
	free := int64(a.size) - a.used
	if len(a.blocks) == 0 || free <= 0 {
		return
	}
	layout.Stranded += free
	for _, b := range a.blocks {
		stack := l.accounts[b.account].Stack
		pin := pins[stack]
		pin.Blocks.Add(snapshot.Amount{Objects: 1, Bytes: int64(b.size)})
		pins[stack] = snapshot.Pin{Stack: stack, Blocks: pin.Blocks, Stranded: pin.Stranded + free/int64(len(a.blocks))}
	}
}

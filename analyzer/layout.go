package analyzer

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

const maxPins = 5

// arena is a stretch of memory that one block could fill.
type arena struct {
	start, end uint64
	origin     event.Origin
}

func (l *ledger) arenas() []arena {
	var all []arena
	for _, address := range l.layer.spans {
		if c := l.allocations.at(address); l.accounts[c.account].Arena {
			all = append(all, arena{address, address + c.size, l.accounts[c.account].Origin})
		}
	}
	separate := len(all)
	for _, m := range l.mappings {
		if m.memory == nil || !l.accounts[m.memory.account].Arena {
			continue
		}
		if last := len(all) - 1; last >= separate && all[last].end == m.address {
			all[last].end += m.size
		} else {
			all = append(all, arena{m.address, m.address + m.size, l.accounts[m.memory.account].Origin})
		}
	}
	return all
}

// layouts describes the arenas of each allocator and device.
func (l *ledger) layouts() []snapshot.Layout {
	if l.layer == nil {
		return nil
	}
	var layouts []snapshot.Layout
	var pins []map[event.StackID]snapshot.Pin
	addresses := l.layer.blocks.addresses()
	for _, a := range l.arenas() {
		i := slices.IndexFunc(layouts, func(y snapshot.Layout) bool {
			return y.Device == a.origin.Device && y.Allocator == a.origin.Allocator
		})
		if i < 0 {
			i = len(layouts)
			layouts = append(layouts, snapshot.Layout{Process: l.process, Device: a.origin.Device, Allocator: a.origin.Allocator})
			pins = append(pins, map[event.StackID]snapshot.Pin{})
		}
		from, _ := slices.BinarySearch(addresses, a.start)
		to, _ := slices.BinarySearch(addresses, a.end)
		to = max(to, from) // a forged arena can wrap around
		l.addArena(&layouts[i], pins[i], a, addresses[from:to])
	}
	for i := range layouts {
		ranked := slices.SortedFunc(maps.Values(pins[i]), func(a, b snapshot.Pin) int {
			return cmp.Or(cmp.Compare(b.Stranded, a.Stranded), cmp.Compare(a.Stack, b.Stack))
		})
		layouts[i].Pins = ranked[:min(len(ranked), maxPins)]
	}
	return layouts
}

func (l *ledger) addArena(layout *snapshot.Layout, pins map[event.StackID]snapshot.Pin, a arena, blocks []uint64) {
	free, next := int64(a.end-a.start), a.start
	layout.Reserved += free
	for _, address := range blocks {
		size := l.layer.blocks.at(address).size
		layout.LargestGap = max(layout.LargestGap, int64(address-next))
		layout.Used += int64(size)
		free, next = free-int64(size), address+size
	}
	layout.LargestGap = max(layout.LargestGap, int64(a.end-next))
	if len(blocks) == 0 || free <= 0 {
		return
	}
	layout.Stranded += free
	for _, address := range blocks {
		c := l.layer.blocks.at(address)
		stack := l.accounts[c.account].Stack
		pin := pins[stack]
		pin.Stack = stack
		pin.Blocks.Add(c.amount())
		pin.Stranded += free / int64(len(blocks))
		pins[stack] = pin
	}
}

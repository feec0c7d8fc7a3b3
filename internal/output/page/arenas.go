package page

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// addMaps adds the maps of failures and then those of peaks, until the budget is used up.
func (b *builder) addMaps() {
	left := b.budget.pieces
	for _, atFailure := range []bool{true, false} {
		for _, m := range b.ArenaMaps {
			switch {
			case m.AtFailure != atFailure:
			case left <= 0:
				b.doc.MoreMaps++
			default:
				left -= b.addMap(&m)
			}
		}
	}
}

// addMap returns how many arenas and pieces it added.
func (b *builder) addMap(m *snapshot.ArenaMap) (spent int) {
	described := arenaMap{
		Process: b.process(m.Process), Device: b.device(m.Device), Allocator: m.Allocator.Name(),
		AtFailure: m.AtFailure, Time: m.Time, Stale: !b.isCurrent(m), LargestGap: m.LargestGap,
		Reserved: [2]int64{m.Reserved.Objects, m.Reserved.Bytes}, Blocks: [2]int64{m.Blocks.Objects, m.Blocks.Bytes},
		Arenas: []arena{},
	}
	mixed := b.names.folded(stacks.Other)
	for _, a := range m.Arenas {
		pieces := make([][5]int64, len(a.Pieces))
		for i, p := range a.Pieces {
			stack := mixed
			if !p.Mixed {
				stack = b.names.shown(b.stackOf(p.Stack))
			}
			pieces[i] = [5]int64{p.Offset, p.Length, p.Blocks.Objects, p.Blocks.Bytes, int64(stack)}
		}
		described.Arenas, spent = append(described.Arenas, arena{a.Size, pieces}), spent+1+len(pieces)
	}
	b.doc.Maps = append(b.doc.Maps, described)
	return spent
}

// isCurrent reports whether a map is of its recording's latest peak or failure.
func (b *builder) isCurrent(m *snapshot.ArenaMap) bool {
	for _, r := range b.Recordings {
		if !slices.ContainsFunc(r.ArenaMaps, func(own snapshot.ArenaMap) bool { return own.Process == m.Process }) {
			continue
		}
		if m.AtFailure {
			return r.OOM != nil && r.OOM.Time == m.Time
		}
		return slices.ContainsFunc(r.Devices, func(d snapshot.Device) bool {
			return d.Device == m.Device && d.Peaks[snapshot.Used].Time == m.Time
		})
	}
	return false
}

// stackOf gives a stack the category of its largest account, because a map does not tell a stack's accounts apart.
func (b *builder) stackOf(id event.StackID) *stacks.Stack {
	if b.largest == nil {
		b.largest = map[event.StackID]int{}
		for i, a := range b.Accounts {
			if known, has := b.largest[a.Stack]; a.State() == snapshot.StateUsed && (!has || b.activity[i].largest.Bytes > b.activity[known].largest.Bytes) {
				b.largest[a.Stack] = i
			}
		}
	}
	if account, has := b.largest[id]; has {
		return b.StackOf(account)
	}
	return b.Stacks.Stack(id)
}

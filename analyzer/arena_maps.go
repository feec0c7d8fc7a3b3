package analyzer

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// A map lists at most maxArenas arenas. With more than maxPieces blocks, it joins small neighbors.
const (
	maxArenas = 1024
	maxPieces = 2048
)

// peakMaps is the maps of a peak that has passed, which cannot change.
type peakMaps struct {
	peak uint64
	maps []snapshot.ArenaMap
}

// arenaMaps returns the maps of the failure and of each device's peak.
func (a *Analyzer) arenaMaps() []snapshot.ArenaMap {
	var all []snapshot.ArenaMap
	if s := a.latestOOM(); s != nil {
		all = slices.Clone(s.maps)
	}
	for _, d := range a.devices {
		m := d.layers[snapshot.Used]
		if m.bytes > m.peak {
			all = append(all, a.draw(a.extentsAt(d, math.MaxUint64), m.roseAt, false)...)
			continue
		}
		if d.peakMaps.peak != m.number {
			d.peakMaps = peakMaps{m.number, a.draw(a.extentsAt(d, m.number), m.time, false)}
		}
		all = append(all, d.peakMaps.maps...)
	}
	return all
}

func (a *Analyzer) mapsOfFailure(d *device) []snapshot.ArenaMap {
	return a.draw(a.extentsAt(d, math.MaxUint64), a.now, true)
}

// draw makes a map for each process and allocator among one device's extents.
func (a *Analyzer) draw(extents []extent, at time.Duration, atFailure bool) (all []snapshot.ArenaMap) {
	type owner struct {
		process   *event.Process
		allocator allocators.ID
	}
	byOwner := map[owner][]extent{}
	for _, e := range extents {
		o := owner{a.accounts[e.account].Process, a.accounts[e.account].Allocator}
		byOwner[o] = append(byOwner[o], e)
	}
	for o, own := range byOwner {
		m := snapshot.ArenaMap{Process: o.process, Device: a.accounts[own[0].account].Device, Allocator: o.allocator, Time: at, AtFailure: atFailure}
		for _, r := range a.arenasAmong(own) {
			a.addToMap(&m, r)
		}
		// After an attach, all of a process's blocks may lie in arenas that were never seen.
		if fold(&m); len(m.Arenas) > 0 {
			all = append(all, m)
		}
	}
	slices.SortFunc(all, func(x, y snapshot.ArenaMap) int {
		return cmp.Or(cmp.Compare(x.Process.PID, y.Process.PID), cmp.Compare(x.Allocator, y.Allocator))
	})
	return all
}

func (a *Analyzer) addToMap(m *snapshot.ArenaMap, r arena) {
	drawn := snapshot.Arena{Size: int64(r.size)}
	for _, b := range r.blocks {
		drawn.Pieces = append(drawn.Pieces, snapshot.Piece{
			Offset: int64(b.address - r.address), Length: int64(b.size),
			Blocks: snapshot.Amount{Objects: 1, Bytes: int64(b.size)}, Stack: a.accounts[b.account].Stack,
		})
	}
	m.Blocks.Add(snapshot.Amount{Objects: int64(len(r.blocks)), Bytes: r.used})
	m.Reserved.Add(snapshot.Amount{Objects: 1, Bytes: drawn.Size})
	m.LargestGap, m.Arenas = max(m.LargestGap, r.largestGap), append(m.Arenas, drawn)
}

// fold bounds a map's size. Neighbors become one piece only while that is too
// short to see, so large blocks and large gaps stay as they are.
func fold(m *snapshot.ArenaMap) {
	slices.SortStableFunc(m.Arenas, func(x, y snapshot.Arena) int { return cmp.Compare(y.Size, x.Size) })
	m.Arenas = slices.Clone(m.Arenas[:min(len(m.Arenas), maxArenas)])
	if m.Blocks.Objects <= maxPieces {
		return
	}
	grain := m.Reserved.Bytes / maxPieces
	for i, arena := range m.Arenas {
		var pieces []snapshot.Piece
		for _, p := range arena.Pieces {
			if len(pieces) == 0 || p.Offset+p.Length-pieces[len(pieces)-1].Offset > grain {
				pieces = append(pieces, p)
				continue
			}
			last := &pieces[len(pieces)-1]
			last.Length, last.Mixed = p.Offset+p.Length-last.Offset, last.Mixed || last.Stack != p.Stack
			last.Blocks.Add(p.Blocks)
		}
		m.Arenas[i].Pieces = pieces
	}
}

package analyzer

import (
	"cmp"
	"math"
	"slices"
	"time"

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
func (a *Analyzer) draw(extents []extent, at time.Duration, atFailure bool) []snapshot.ArenaMap {
	var all []snapshot.ArenaMap
	var arenas, blocks [][]extent
	for _, e := range extents {
		account := &a.accounts[e.account]
		i := slices.IndexFunc(all, func(m snapshot.ArenaMap) bool {
			return m.Process == account.Process && m.Allocator == account.Allocator
		})
		if i < 0 {
			i, arenas, blocks = len(all), append(arenas, nil), append(blocks, nil)
			all = append(all, snapshot.ArenaMap{
				Process: account.Process, Device: account.Device, Allocator: account.Allocator, Time: at, AtFailure: atFailure,
			})
		}
		if account.Arena {
			arenas[i] = append(arenas[i], e)
		} else {
			blocks[i] = append(blocks[i], e)
		}
	}
	for i := range all {
		a.fill(&all[i], joinMappings(byAddress(arenas[i])), byAddress(blocks[i]))
		fold(&all[i])
	}
	// After an attach, all of a process's blocks may lie in arenas that were never seen.
	all = slices.DeleteFunc(all, func(m snapshot.ArenaMap) bool { return len(m.Arenas) == 0 })
	slices.SortFunc(all, func(x, y snapshot.ArenaMap) int {
		return cmp.Or(cmp.Compare(x.Process.PID, y.Process.PID), cmp.Compare(x.Allocator, y.Allocator))
	})
	return all
}

func byAddress(extents []extent) []extent {
	slices.SortFunc(extents, func(x, y extent) int { return cmp.Compare(x.address, y.address) })
	return extents
}

func joinMappings(arenas []extent) []extent {
	joined := arenas[:0]
	for _, e := range arenas {
		if last := len(joined) - 1; last >= 0 && e.mapped && joined[last].mapped && joined[last].address+joined[last].size == e.address {
			joined[last].size += e.size
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

func (a *Analyzer) fill(m *snapshot.ArenaMap, arenas, blocks []extent) {
	for _, e := range arenas {
		arena, end := snapshot.Arena{Size: int64(e.size)}, int64(0)
		for ; len(blocks) > 0 && blocks[0].address < e.address+e.size; blocks = blocks[1:] {
			b := blocks[0]
			// A block lies in no arena if that is from before an attach.
			if b.address < e.address {
				continue
			}
			piece := snapshot.Piece{
				Offset: int64(b.address - e.address), Length: int64(b.size),
				Blocks: snapshot.Amount{Objects: 1, Bytes: int64(b.size)}, Stack: a.accounts[b.account].Stack,
			}
			m.Blocks.Add(piece.Blocks)
			m.LargestGap, end = max(m.LargestGap, piece.Offset-end), piece.Offset+piece.Length
			arena.Pieces = append(arena.Pieces, piece)
		}
		m.Reserved.Add(snapshot.Amount{Objects: 1, Bytes: arena.Size})
		m.LargestGap, m.Arenas = max(m.LargestGap, arena.Size-end), append(m.Arenas, arena)
	}
	slices.SortStableFunc(m.Arenas, func(x, y snapshot.Arena) int { return cmp.Compare(y.Size, x.Size) })
}

// fold bounds a map's size. Neighbors become one piece only while that is too
// short to see, so large blocks and large gaps stay as they are.
func fold(m *snapshot.ArenaMap) {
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

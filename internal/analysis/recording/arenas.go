package recording

import (
	"reflect"
	"time"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

type arenaMap struct {
	Process    int      `cbor:"process"`
	Device     int      `cbor:"device"`
	Allocator  uint8    `cbor:"allocator"`
	AtFailure  bool     `cbor:"at_failure,omitempty"`
	Time       int64    `cbor:"time"`
	Reserved   [2]int64 `cbor:"reserved"`
	Blocks     [2]int64 `cbor:"blocks"`
	LargestGap int64    `cbor:"largest_gap"`
	Arenas     []int64  `cbor:"arenas,omitempty"` // their sizes
	Pieces     []byte   `cbor:"pieces,omitempty"`
}

const pieceColumns = 6

// addArenaMaps is sparing, since a run that keeps growing has a new peak each
// second: it waits until the run is half as long again as at the last maps.
// Only a failure that has no map yet does not wait.
func (w *Writer) addArenaMaps(u Update) {
	now := w.timeOf(u)
	due := u.Final || now >= w.mappedAt+w.mappedAt/2 || hasFailure(u.ArenaMaps) && !hasFailure(w.arenaMaps)
	if !due || reflect.DeepEqual(u.ArenaMaps, w.arenaMaps) {
		return
	}
	w.mappedAt, w.arenaMaps = now, u.ArenaMaps
	w.next.ArenaMaps = new(append([]arenaMap{}, convert(u.ArenaMaps, w.arenaMap)...))
}

func hasFailure(maps []snapshot.ArenaMap) bool { return len(maps) > 0 && maps[0].AtFailure }

func (w *Writer) arenaMap(m snapshot.ArenaMap) arenaMap {
	var pieces tableWriter
	for i, arena := range m.Arenas {
		var end int64
		for _, p := range arena.Pieces {
			var mixed int64
			if p.Mixed {
				mixed = 1
			}
			pieces.row(i, p.Offset-end, p.Blocks.Objects, p.Blocks.Bytes, p.Length-p.Blocks.Bytes, int64(p.Stack), mixed)
			end = p.Offset + p.Length
		}
	}
	return arenaMap{
		w.process(m.Process), w.device(m.Device), uint8(m.Allocator), m.AtFailure, int64(m.Time),
		[2]int64{m.Reserved.Objects, m.Reserved.Bytes}, [2]int64{m.Blocks.Objects, m.Blocks.Bytes}, m.LargestGap,
		convert(m.Arenas, func(a snapshot.Arena) int64 { return a.Size }), pieces.data,
	}
}

func (b *builder) arenaMap(stored arenaMap) snapshot.ArenaMap {
	m := snapshot.ArenaMap{
		Process: lookUp(b, b.processes, stored.Process), Device: lookUp(b, b.devices, stored.Device),
		Allocator: b.allocator(stored.Allocator), AtFailure: stored.AtFailure, Time: time.Duration(stored.Time),
		Reserved: amount(stored.Reserved[:]), Blocks: amount(stored.Blocks[:]), LargestGap: stored.LargestGap,
		Arenas: convert(stored.Arenas, func(size int64) snapshot.Arena { return snapshot.Arena{Size: size} }),
	}
	ends := make([]int64, len(m.Arenas))
	b.fail(eachRow(stored.Pieces, pieceColumns, len(m.Arenas), func(i int, v []int64) {
		p := snapshot.Piece{Offset: ends[i] + v[0], Blocks: amount(v[1:]), Length: v[2] + v[3], Stack: b.stack(uint32(v[4])), Mixed: v[5] != 0}
		ends[i], m.Arenas[i].Pieces = p.Offset+p.Length, append(m.Arenas[i].Pieces, p)
	}))
	return m
}

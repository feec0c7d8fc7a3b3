package recording

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

type sequence struct {
	Process int    `cbor:"process"`
	Moves   []byte `cbor:"moves,omitempty"`
	IsCut   bool   `cbor:"cut,omitempty"`
}

const moveColumns = 3

// addSequences also adds the watermarks. Both wait for the end, because all watermarks change in every step of a run that leaks.
func (w *Writer) addSequences(u Update) {
	if !u.Final {
		return
	}
	var marks tableWriter
	for i, bytes := range u.Watermarks {
		if bytes != 0 {
			marks.row(i, bytes)
		}
	}
	w.next.Watermarks = marks.data
	for _, s := range u.Sequences {
		var moves tableWriter
		var address uint64
		for _, m := range s.Moves {
			var isFree int64
			if m.IsFree {
				isFree = 1
			}
			moves.row(int(m.Account), isFree, int64(m.Size-u.Accounts[m.Account].Size), int64(m.Address-address))
			address = m.Address
		}
		w.next.Sequences = append(w.next.Sequences, sequence{w.process(s.Process), moves.data, s.IsCut})
	}
}

func (b *builder) addSequences(c *chunk) {
	if !c.End {
		return
	}
	b.Watermarks = make([]int64, len(b.Accounts))
	b.fail(b.eachAccount(c.Watermarks, 1, func(i int, v []int64) { b.Watermarks[i] = v[0] }))
	count := 0
	for _, stored := range c.Sequences {
		s := snapshot.Sequence{Process: lookUp(b, b.processes, stored.Process), IsCut: stored.IsCut}
		s.Moves = slices.Grow(s.Moves, max(min(rowsIn(stored.Moves, moveColumns), maxMoves-count), 0))
		var address uint64
		b.fail(eachRow(stored.Moves, moveColumns, len(b.positions), func(i int, v []int64) {
			address += uint64(v[2])
			if count++; count > maxMoves {
				s.IsCut = true
			} else if account := b.positions[i]; account != none {
				s.Moves = append(s.Moves, snapshot.Move{Account: uint32(account), IsFree: v[0] != 0, Size: b.Accounts[account].Size + uint64(v[1]), Address: address})
			}
		}))
		b.Sequences = append(b.Sequences, s)
	}
}

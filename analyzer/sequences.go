package analyzer

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// A step has a few moves for each account, so a sequence has room for about ten steps. It goes on for as long as
// watermarks keep rising, as while a language model generates tokens.
const (
	freeMoves, movesPerAccount = 1 << 14, 32
	maxMovesInProcess          = 1 << 18
	maxMoves                   = 1 << 19 // over all processes
)

// noteMove adds a change of an account to the process's sequence, if it is an allocation or a free of GPU memory.
func (l *ledger) noteMove(number uint32, by snapshot.Amount) {
	a := &l.accounts[number]
	if by.Objects*by.Objects != 1 || l.ended || l.SkipSequences || !a.counts[snapshot.Used] && !a.counts[snapshot.Driver] {
		return
	}
	s := l.sequence
	if len(s.Moves) >= min(freeMoves+max(movesPerAccount*len(l.own), l.movesAtRise), maxMovesInProcess) || l.moves >= maxMoves {
		s.IsCut = true
		return
	}
	if len(s.Moves) == 0 {
		l.sequences = append(l.sequences, s)
	}
	l.moves++
	s.Moves = append(s.Moves, snapshot.Move{Account: number, IsFree: by.Objects < 0, Size: uint64(by.Bytes * by.Objects), Address: l.address})
}

// allSequences copies no move, because a move never changes.
func (a *Analyzer) allSequences() (all []snapshot.Sequence) {
	for _, s := range a.sequences {
		all = append(all, snapshot.Sequence{Process: s.Process, Moves: slices.Clip(s.Moves), IsCut: s.IsCut})
	}
	return all
}

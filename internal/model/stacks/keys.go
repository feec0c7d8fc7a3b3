package stacks

import (
	"hash/maphash"
	"math/bits"
)

// Key is equal for stacks that count as the same, even if they come from different
// recordings. It is a hash, and is only valid inside one process.
type Key uint64

var seed = maphash.MakeSeed()

func (k Key) with(frame Frame) Key {
	return k.mix(maphash.String(seed, frame.Function)).mix(maphash.String(seed, frame.File) + uint64(frame.Line))
}

// mix makes every bit of the result depend on the key and on the next word.
func (k Key) mix(word uint64) Key {
	const odd = 0x9e3779b97f4a7c15
	return Key(bits.RotateLeft64((uint64(k)^word)*odd, 32) * odd)
}

// Key is the same for stacks that look the same: they have the same functions, lines, category and op.
func (s *Stack) Key() Key { return s.KeyOfFrames().with(Frame{File: s.Category}) }

// KeyOfFrames is Key without the category, which can change when the Python heap has been read.
func (s *Stack) KeyOfFrames() Key { return s.keyOfLocations().with(Frame{Function: s.Op}) }

func (s *Stack) keyOfLocations() Key {
	if s.key == 0 {
		s.key = s.keyFrom(0)
	}
	return s.key
}

// keyFrom leaves out the frames before a position.
func (s *Stack) keyFrom(first int) (key Key) {
	for position, frame := range s.All() {
		if position >= first {
			key = key.with(*frame)
		}
	}
	return key
}

// Place is the same for stacks that a user would fix in the same place. That is the innermost
// line of their own scripts, or else the op, or else the whole stack. Categories stay apart.
func (s *Stack) Place() Key {
	switch own := s.Own(); {
	case own >= 0:
		return Key(0).with(Frame{File: s.Category}).with(s.frameAt(own))
	case s.Op != "":
		return Key(0).with(Frame{Function: s.Op, File: s.Category})
	default:
		return s.Key()
	}
}

// OwnLine is the same for stacks with the same innermost line of the user's own scripts. It is 0 if there is none.
func (s *Stack) OwnLine() Key {
	if own := s.Own(); own >= 0 {
		return Key(0).with(s.frameAt(own))
	}
	return 0
}

// Callers is the same for stacks that have the same lines of the user's own scripts.
func (s *Stack) Callers() (key Key) {
	for _, l := range s.Locations {
		for _, frame := range l.Frames {
			if l.Language != Native && !l.Language.IsInstalled(frame.File) {
				key = key.with(frame)
			}
		}
	}
	return key
}

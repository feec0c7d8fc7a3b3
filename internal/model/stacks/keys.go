package stacks

import "hash/maphash"

// Key is equal for stacks that count as the same, even if they come from different
// recordings. It is a hash, and is only valid inside one process.
type Key uint64

var seed = maphash.MakeSeed()

func (k Key) with(frame Frame) Key {
	return Key(maphash.Comparable(seed, struct {
		Key
		function, file string
		line           int
	}{k, frame.Function, frame.File, frame.Line}))
}

// Key is the same for stacks that look the same: they have the same functions, lines, category and op.
func (s *Stack) Key() Key { return s.KeyOfFrames().with(Frame{File: s.Category}) }

// KeyOfFrames is Key without the category, which can change when the Python heap has been read.
func (s *Stack) KeyOfFrames() Key {
	if s.key == 0 {
		s.key = Key(0).with(Frame{Function: s.Op})
		for _, l := range s.Locations {
			for _, frame := range l.Frames {
				s.key = s.key.with(frame)
			}
		}
	}
	return s.key
}

// Place is the same for stacks that a user would fix in the same place. That is the innermost
// line of their own scripts, or else the op, or else the whole stack. Categories stay apart.
func (s *Stack) Place() Key {
	switch own := s.Own(); {
	case own >= 0:
		return Key(0).with(Frame{File: s.Category}).with(s.Frames()[own])
	case s.Op != "":
		return Key(0).with(Frame{Function: s.Op, File: s.Category})
	default:
		return s.Key()
	}
}

// OwnLine is the same for stacks with the same innermost line of the user's own scripts. It is 0 if there is none.
func (s *Stack) OwnLine() Key {
	if own := s.Own(); own >= 0 {
		return Key(0).with(s.Frames()[own])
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

package stacks

import (
	"hash/maphash"
	"slices"
)

// Pool lets the sets of many recordings share their files, locations and lists of locations. The ranks of a job have
// the same ones. Its zero value is empty.
type Pool struct {
	files     map[File]*File
	locations map[locationKey]*Location
	lists     map[Key][]*Location
}

type locationKey struct {
	file     *File
	address  uint64
	language Language
	wrapper  bool
	frames   Key
}

// Share returns a set with the same stacks under the same IDs.
func (p *Pool) Share(from *Set) *Set {
	if p.files == nil {
		p.files, p.locations, p.lists = map[File]*File{}, map[locationKey]*Location{}, map[Key][]*Location{}
	}
	s := sharing{Pool: p, fileOf: map[*File]*File{nil: nil}, locationOf: map[*Location]*Location{}, taken: map[any]bool{}}
	to := NewSet()
	for _, w := range from.whole {
		to.Add(Whole{Locations: s.list(w.Locations), Op: w.Op})
	}
	return to
}

// sharing is the work on one set.
type sharing struct {
	*Pool
	fileOf     map[*File]*File
	locationOf map[*Location]*Location
	// taken has what the set already uses of the pool.
	taken   map[any]bool
	scratch []*Location
}

// pooled returns the pool's equal of a thing. What a recording keeps apart although it looks the same stays apart.
func pooled[K comparable, T any](pool map[K]*T, taken map[any]bool, key K, own *T) *T {
	if pool[key] == nil {
		pool[key] = own
	}
	if taken[pool[key]] {
		return own
	}
	taken[pool[key]] = true
	return pool[key]
}

func (s *sharing) file(f *File) *File {
	if _, known := s.fileOf[f]; !known {
		s.fileOf[f] = pooled(s.files, s.taken, *f, f)
	}
	return s.fileOf[f]
}

func (s *sharing) location(l *Location) *Location {
	shared := s.locationOf[l]
	if shared == nil {
		own := new(*l)
		own.File = s.file(l.File)
		key := locationKey{file: own.File, address: l.Address, language: l.Language, wrapper: l.Wrapper}
		for _, frame := range l.Frames {
			key.frames = key.frames.mix(maphash.Comparable(seed, frame))
		}
		shared = pooled(s.locations, s.taken, key, own)
		s.locationOf[l] = shared
	}
	return shared
}

func (s *sharing) list(own []*Location) []*Location {
	var key Key
	s.scratch = s.scratch[:0]
	for _, l := range own {
		shared := s.location(l)
		s.scratch, key = append(s.scratch, shared), key.mix(maphash.Comparable(seed, shared))
	}
	if !slices.Equal(s.lists[key], s.scratch) {
		s.lists[key] = slices.Clone(s.scratch)
	}
	return s.lists[key]
}

// Package symbolizer gives each distinct stack one number, the same in every process, and later finds the
// function names and lines for it.
package symbolizer

import (
	"cmp"
	"encoding/binary"
	"iter"
	"sync"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/jit"
	"github.com/vramprof/vramprof/internal/target/space"
)

// site is a code address that does not depend on where its file was loaded.
type site struct {
	module  *space.Module
	address uint64 // as linked
	// label describes code that is in no module.
	label string
	// op is set, and nothing else, in a site that only carries an op's name.
	op string
	// A site in another language than Native comes with its name.
	language stacks.Language
	frame    stacks.Frame
	// code is set, and nothing else, for generated code that has a name.
	code jit.Code
}

// nativeSite is a site that has a module.
type nativeSite struct {
	module  *space.Module
	address uint64
}

// Table holds the stacks. One goroutine may add stacks while another symbolizes them.
type Table struct {
	// MaxStacks, if not 0, replaces the limit on distinct stacks.
	MaxStacks int

	mu      sync.Mutex
	sites   []site
	siteIDs map[site]uint32
	// nativeIDs repeats most of siteIDs, with keys that are much quicker to hash.
	nativeIDs  map[nativeSite]uint32
	keys       []string // site numbers as little-endian words, leaf first
	ids        map[string]event.StackID
	frames     int // in all stacks
	overflowed bool
	// modules keeps the files of the sites open, since they may be symbolized after their process has ended.
	modules space.Refs
}

// The limits of docs/limits.md. 100,000 stacks of the greatest depth fit.
const (
	maxStacks = 250_000
	maxFrames = 64_000_000
	maxSites  = 1_000_000
)

// noSite is in no stack of the table.
const noSite = ^uint32(0)

func (t *Table) isFull() bool {
	return len(t.keys) >= cmp.Or(t.MaxStacks, maxStacks) || t.frames >= maxFrames || len(t.sites) >= maxSites
}

// Overflowed reports whether any stack has become stacks.Overflow.
func (t *Table) Overflowed() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.overflowed
}

// Intern returns the number of a stack, given as the frames of a process and
// the op, if any, that it was running.
func (t *Table) Intern(s *space.Space, generated *jit.Names, frames []cpython.Entry, truncated bool, op string) event.StackID {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ids == nil {
		t.siteIDs, t.nativeIDs, t.ids = map[site]uint32{}, map[nativeSite]uint32{}, map[string]event.StackID{}
	}
	key := make([]byte, 0, 4*(len(frames)+2))
	full := t.isFull()
	walkFailed := false // the native stack walk has gone wrong; the Python frames are still valid
	for _, frame := range frames {
		if frame.Python != nil {
			key = t.appendSite(key, site{language: stacks.Python, frame: *frame.Python}, full)
		} else if m := s.Find(frame.Address); m == nil || walkFailed {
			walkFailed, truncated = true, true
		} else if id, known := t.nativeIDs[nativeSite{m.Module, frame.Address - m.Bias}]; known {
			key = binary.LittleEndian.AppendUint32(key, id)
		} else {
			key = t.appendSite(key, siteAt(m, generated, frame.Address), full)
		}
	}
	if truncated {
		key = t.appendSite(key, site{label: stacks.Truncated}, full)
	}
	if op != "" {
		key = t.appendSite(key, site{op: op}, full)
	}
	return t.number(key, full)
}

func (t *Table) number(key []byte, full bool) event.StackID {
	id, known := t.ids[string(key)]
	if !known && full {
		key, t.overflowed = t.appendSite(key[:0], site{label: stacks.Overflow}, false), true
		id, known = t.ids[string(key)]
	}
	if !known {
		id = event.StackID(len(t.keys))
		t.frames += len(key) / 4
		t.keys = append(t.keys, string(key))
		t.ids[t.keys[id]] = id
	}
	return id
}

func siteAt(m *space.Mapping, generated *jit.Names, address uint64) site {
	switch {
	case m.Module != nil:
		return site{module: m.Module, address: address - m.Bias}
	case m.Generated():
		if code := generated.At(address); code.Known() {
			return site{code: code}
		}
		return site{label: stacks.GeneratedCode}
	default:
		return site{label: "[unreadable " + m.Path + "]"}
	}
}

func (t *Table) appendSite(key []byte, s site, full bool) []byte {
	id, known := t.siteIDs[s]
	if !known && full {
		id = noSite
	} else if !known {
		id = uint32(len(t.sites))
		t.sites = append(t.sites, s)
		t.siteIDs[s] = id
		t.modules.Add(s.module)
		if s.module != nil {
			t.nativeIDs[nativeSite{s.module, s.address}] = id
		}
	}
	return binary.LittleEndian.AppendUint32(key, id)
}

// Native yields the frames of a stack that are in a file, leaf first, each
// with its address as linked.
func (t *Table) Native(id event.StackID) iter.Seq2[*space.Module, uint64] {
	return func(yield func(*space.Module, uint64) bool) {
		sites, keys := t.since(0, 0)
		for key := []byte(keys[id]); len(key) > 0; key = key[4:] {
			if s := sites[binary.LittleEndian.Uint32(key)]; s.module != nil && !yield(s.module, s.address) {
				return
			}
		}
	}
}

// since returns what has been added after the given numbers of sites and stacks.
func (t *Table) since(sites, keys int) ([]site, []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sites[sites:], t.keys[keys:]
}

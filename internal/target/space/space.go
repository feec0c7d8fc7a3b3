// Package space knows which file is mapped where in a traced process.
package space

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"sync"

	"github.com/vramprof/vramprof/internal/binary/unwind"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// Mapping is a range of executable memory.
type Mapping struct {
	Start, End uint64
	Path       string
	Writable   bool
	// Module is nil for generated code, and for a file that cannot be read.
	Module *Module
	Bias   uint64 // what the loader added to the module's addresses
	Err    error  // why the file cannot be read

	placement placement
}

// placement is the same for all pieces of a mapping that mprotect has split.
type placement struct {
	device      string
	inode, base uint64
}

// Generated reports whether the code was made at run time.
func (m *Mapping) Generated() bool {
	return m.Module == nil && (m.placement.inode == 0 || strings.HasPrefix(m.Path, "/memfd:") || m.Path == "/dev/zero")
}

func (m *Mapping) hasHook(test func(hooks.Site) bool) bool {
	if m.Module == nil {
		return false
	}
	sites, _ := m.Module.Sites()
	return slices.ContainsFunc(sites, test)
}

// Defines reports whether the mapping's file has a hooked function for this operation.
func (m *Mapping) Defines(op calls.Op) bool {
	return m.hasHook(func(s hooks.Site) bool { return s.Hook().Op == op })
}

// HasCUDA reports whether the mapping's file holds CUDA's runtime or driver.
func (m *Mapping) HasCUDA() bool { return m.Defines(calls.Alloc) }

// HasAllocator reports whether the mapping's file has hooks of CUDA or of a framework.
func (m *Mapping) HasAllocator() bool {
	return m.hasHook(func(s hooks.Site) bool { return s.Hook().Library.IsCUDA() || s.Hook().Library.IsFramework() })
}

// Space is the executable memory of a process at one moment. It never changes.
// It keeps its modules' files open until Release is called.
type Space struct {
	Mappings []Mapping // by address
	// Leaderless says that the main thread has ended while other threads keep running.
	Leaderless bool

	refs    Refs
	placing sync.Once
	placed  map[placement]*Mapping // one piece of each
}

// Release gives up the space's modules. It may be called again, and on nil.
func (s *Space) Release() {
	if s != nil {
		s.refs.Release()
	}
}

// Read returns a process's current space. It does not reopen the files of the previous space, which may be nil.
func Read(pid uint32, previous *Space) (*Space, error) {
	s, err := readThread(pid, previous)
	if err != nil || len(s.Mappings) > 0 {
		return s, err
	}
	// /proc shows no memory through a thread that has ended.
	threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
	for _, thread := range threads {
		tid, _ := strconv.ParseUint(thread.Name(), 10, 32)
		if other, err := readThread(uint32(tid), previous); err == nil && len(other.Mappings) > 0 {
			// The main thread itself answers if the first reading was empty only because of an exec.
			other.Leaderless = uint32(tid) != pid
			return other, nil
		}
	}
	return s, nil
}

func mapsOf(pid uint32) string { return fmt.Sprintf("/proc/%d/maps", pid) }

func readThread(pid uint32, previous *Space) (*Space, error) {
	regions, err := readRegions(mapsOf(pid), everywhere)
	if err != nil {
		return nil, err
	}
	return describeAll(pid, regions, previous.placements()), nil
}

// Extend returns the space with what has been mapped in a range since, and the
// new files. That takes far less than Read in a process with many libraries. It
// returns nil if it finds more changes than additions, or cannot look.
// The new space takes over the modules of s, so it must not be released before s.
func (s *Space) Extend(pid uint32, within Range) (extended *Space, added []*Mapping) {
	regions, err := readRegions(mapsOf(pid), within)
	if s == nil || err != nil || len(regions) == 0 {
		return nil, nil
	}
	var fresh []region
	for _, r := range regions {
		switch i := s.search(r.start); {
		case i == len(s.Mappings) || s.Mappings[i].Start >= r.end:
			fresh = append(fresh, r)
		case s.Mappings[i].placement != r.placement() || s.Mappings[i].End < r.end && r.inode == 0:
			return nil, nil
		}
	}
	part := describeAll(pid, fresh, nil)
	all, rest := make([]Mapping, 0, len(s.Mappings)+len(fresh)), 0
	for _, m := range part.Mappings {
		i := s.search(m.Start)
		all, rest = append(append(all, s.Mappings[rest:i]...), m), i
	}
	refs := Refs{append(s.refs.take(), part.refs.take()...)}
	return &Space{Mappings: append(all, s.Mappings[rest:]...), refs: refs}, part.Without(nil)
}

func (r region) placement() placement { return placement{r.device, r.inode, r.start - r.offset} }

func describeAll(pid uint32, regions []region, known map[placement]*Mapping) *Space {
	s := &Space{Mappings: make([]Mapping, len(regions))}
	opened := map[placement]*Mapping{}
	for i, r := range regions {
		place, m := r.placement(), &s.Mappings[i]
		if same := cmp.Or(opened[place], known[place]); same != nil && (same.Module == nil || s.refs.Add(same.Module)) {
			*m = *same
		} else {
			*m = s.describe(pid, r)
			m.placement, opened[place] = place, m
			// A file can give up its descriptor only once it has been searched.
			if len(opened) > maxSpare() && m.Module != nil {
				_, _ = m.Module.Sites()
			}
		}
		m.Start, m.End = r.start, r.end
	}
	return s
}

func (s *Space) describe(pid uint32, r region) Mapping {
	m := Mapping{Path: r.path, Writable: r.writable}
	if r.path == vdsoPath {
		m.Module = vdso()
	} else if r.inode != 0 {
		m.Module, m.Err = openMappedModule(pid, r)
	}
	if m.Module != nil {
		s.refs.modules = append(s.refs.modules, m.Module)
		var isCode bool
		if m.Bias, isCode = m.Module.ELF.Bias(r.start, r.end, r.offset); !isCode {
			m.Module = nil
		}
	}
	return m
}

func (s *Space) placements() map[placement]*Mapping {
	if s == nil {
		return nil
	}
	s.placing.Do(func() {
		s.placed = make(map[placement]*Mapping, len(s.Mappings))
		for i := range s.Mappings {
			s.placed[s.Mappings[i].placement] = &s.Mappings[i]
		}
	})
	return s.placed
}

// Without returns one mapping for each file placed in s but not in other.
// Either may be nil.
func (s *Space) Without(other *Space) []*Mapping {
	others := other.placements()
	var only []*Mapping
	for place, m := range s.placements() {
		if others[place] == nil && !m.Generated() {
			only = append(only, m)
		}
	}
	slices.SortFunc(only, func(a, b *Mapping) int { return strings.Compare(a.Path, b.Path) })
	return only
}

// Any reports whether some mapping passes a test.
func (s *Space) Any(test func(*Mapping) bool) bool {
	for i := 0; s != nil && i < len(s.Mappings); i++ {
		if test(&s.Mappings[i]) {
			return true
		}
	}
	return false
}

// Find returns the mapping that holds an address, or nil.
func (s *Space) Find(address uint64) *Mapping {
	if s == nil {
		return nil
	}
	i := s.search(address)
	if i == len(s.Mappings) || address < s.Mappings[i].Start {
		return nil
	}
	return &s.Mappings[i]
}

// search returns the index of the first mapping that ends above an address.
func (s *Space) search(address uint64) int {
	return sort.Search(len(s.Mappings), func(i int) bool { return s.Mappings[i].End > address })
}

// Rule returns how to unwind the frame of the code at an address.
func (s *Space) Rule(address uint64) unwind.Rule {
	switch m := s.Find(address); {
	case m == nil:
		return unwind.Rule{}
	case m.Module != nil:
		return m.Module.Rules.Rule(address - m.Bias)
	case m.Generated():
		// Generated code has no tables, and JIT compilers keep frame pointers.
		return unwind.FramePointer
	default:
		return unwind.Rule{}
	}
}

// DriverOf returns the libcuda that a process has mapped, or nil. It opens no other file.
// The module is not retained, so it is only good for comparing with those that are.
func DriverOf(pid uint32) *Module {
	regions, _ := readRegions(mapsOf(pid), everywhere)
	for _, r := range regions {
		if hooks.IsDriver(filepath.Base(r.path)) {
			module, err := openMappedModule(pid, r)
			if err == nil {
				module.Release()
			}
			return module
		}
	}
	return nil
}

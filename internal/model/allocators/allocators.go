// Package allocators describes the allocators that frameworks put on top of CUDA.
// Such an allocator takes large arenas from CUDA, and cuts them into blocks.
//
// Each allocator has one file, which holds all that vramprof knows about it.
package allocators

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/vramprof/vramprof/internal/model/calls"
)

// Descriptor is all that is particular to one allocator.
type Descriptor struct {
	// Name is written as its makers write it. Recordings store it, so it never changes.
	Name string
	// Frameworks are the libraries that have a copy of it.
	Frameworks []Framework
	// Frames in HiddenFiles and of HiddenFunctions are its own code, which stacks do not show.
	HiddenFiles, HiddenFunctions *regexp.Regexp

	// KeepsArenas says that it never gives an arena back to CUDA.
	KeepsArenas bool
	// FillsDevice says that by default its limit is nearly all the memory that is free when it starts.
	FillsDevice bool
	// ServesHost says that its hooks also report blocks of host memory.
	ServesHost bool
	// ReportsDevice says that its hooks tell the device of each block.
	ReportsDevice bool
	// OneBlockPerArena says that it takes an arena for each block, and reuses only whole arenas.
	// So a block counts with the size of its arena, and the allocator fails only when CUDA does.
	OneBlockPerArena bool
}

// ID stands for an allocator in this process. Recordings store the name instead.
type ID uint16

// CUDA is the ID of memory that comes straight from CUDA.
const CUDA ID = 0

// MaxKnown is greater than the ID of every allocator that has a file here.
const MaxKnown = 16

// known is complete once the package has been initialized.
var known = []*Descriptor{CUDA: {Name: "CUDA"}}

// register makes an allocator known.
func register(d Descriptor) ID {
	id := ID(len(known))
	known = append(known, &d)
	for i := range d.Frameworks {
		f := &d.Frameworks[i]
		f.Allocator, f.Library = id, calls.FirstFramework+calls.Library(len(Frameworks))
		f.Hooks = calls.Expand(f.Library, f.Hooks)
		Frameworks = append(Frameworks, f)
	}
	return id
}

// Known returns the descriptors, in the order of their IDs. Callers must not change them.
func Known() []*Descriptor { return known }

// foreign has the allocators that only a newer vramprof knows. Their IDs begin at MaxKnown.
var foreign struct {
	sync.RWMutex
	all []*Descriptor
}

// maxForeign keeps forged recordings from using up the IDs. Later names share the last one.
const maxForeign = 4096

// Named returns the ID of an allocator by its name or label. An unknown one has nothing but its name.
func Named(name string) ID {
	hasName := func(d *Descriptor) bool { return strings.EqualFold(d.Name, name) }
	if i := slices.IndexFunc(known, hasName); i >= 0 {
		return ID(i)
	}
	foreign.Lock()
	defer foreign.Unlock()
	if len(foreign.all) >= maxForeign {
		name = "unknown"
	}
	i := slices.IndexFunc(foreign.all, hasName)
	if i < 0 {
		i, foreign.all = len(foreign.all), append(foreign.all, &Descriptor{Name: name})
	}
	return ID(MaxKnown + i)
}

// Descriptor returns what is known about the allocator.
func (id ID) Descriptor() *Descriptor {
	if id < MaxKnown {
		return known[id]
	}
	foreign.RLock()
	defer foreign.RUnlock()
	return foreign.all[id-MaxKnown]
}

// Name returns the allocator's name, for a sentence.
func (id ID) Name() string { return id.Descriptor().Name }

// Label returns the allocator's name as profiles and JSON give it.
func (id ID) Label() string { return strings.ToLower(id.Name()) }

// Owners names the frameworks that have the allocator, for a sentence.
func (id ID) Owners() string {
	var names []string
	for _, f := range id.Descriptor().Frameworks {
		names = append(names, f.Name)
	}
	return cmp.Or(strings.Join(names, " or "), id.Name())
}

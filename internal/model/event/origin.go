package event

import "github.com/vramprof/vramprof/internal/model/allocators"

// Origin says what an allocation is, and who asked for it.
type Origin struct {
	Device    *Device
	Labels    Labels
	Stack     StackID
	Pool      uint32 // the process's number for an async pool, from 1
	Allocator allocators.ID
	Space     Space
	Kind      Kind
	// Arena marks CUDA memory that Allocator took in order to hand it out.
	Arena bool
	Class Class
}

// StackID names a call stack.
type StackID uint32

// Space is where something is counted. Amounts in different spaces are never added up.
type Space uint8

// The spaces.
const (
	// DeviceSpace is the memory of a GPU.
	DeviceSpace Space = iota
	// PinnedSpace is page-locked host memory.
	PinnedSpace
	// ObjectSpace has the things that take GPU memory without a call telling how much.
	ObjectSpace
	// HostSpace is ordinary host memory. Only the accounts of a snapshot.Host are in it.
	HostSpace
)

// SpaceNames has the name of each space that exact accounts can be in. Recordings store these names, like those of kinds and classes.
var SpaceNames = []string{DeviceSpace: "device", PinnedSpace: "pinned", ObjectSpace: "objects"}

func (s Space) String() string {
	if s == HostSpace {
		return "host"
	}
	return SpaceNames[s]
}

// OnDevice reports whether the allocation is memory on a GPU.
func (o *Origin) OnDevice() bool { return o.Space == DeviceSpace }

// Kind is the family of calls that made an allocation.
type Kind uint8

// The kinds.
const (
	Linear Kind = iota
	Managed
	Async
	VMM
	Array
)

// KindNames has the name of each kind.
var KindNames = []string{Linear: "linear", Managed: "managed", Async: "async", VMM: "vmm", Array: "array"}

func (k Kind) String() string { return KindNames[k] }

// Class is what an account counts.
type Class uint8

// The classes.
const (
	Allocation Class = iota
	// PoolReserve is an estimate of what an async pool keeps.
	PoolReserve
	// Remainder is what NVML reports beyond all that the ledger has.
	Remainder
	// Preexisting is what a process had before vramprof attached to it.
	Preexisting
	// These four are the classes of ObjectSpace.
	Context
	Module
	Graph
	Mapping
	// Cached is the part that no block uses of the arenas which otherwise have the same origin. Those arenas count it too.
	Cached
)

// ClassNames has the name of each class.
var ClassNames = []string{
	Allocation: "allocation", PoolReserve: "pool_reserve", Remainder: "remainder", Preexisting: "preexisting",
	Context: "context", Module: "module", Graph: "graph", Mapping: "ipc", Cached: "cached",
}

func (c Class) String() string { return ClassNames[c] }

// Noun names a class of objects in a sentence.
func (c Class) Noun() string {
	if c == Mapping {
		return "IPC mapping"
	}
	return c.String()
}

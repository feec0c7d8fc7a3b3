// Package event is the analyzer's input: what happened to memory, with no
// trace of which function did it or how that was seen.
package event

import (
	"cmp"
	"strconv"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
)

// Resolution is how long a call can wait before vramprof reads it. Events get their time only then.
const Resolution = 20 * time.Millisecond

// Process is one program in one process. Exec starts another with the same PID.
type Process struct {
	PID  uint32 `cbor:"pid"`
	Name string `cbor:"name"`
	Rank string `cbor:"rank,omitempty"` // in a distributed job
	Host string `cbor:"-"`              // a recording has one for all processes

	Container string `cbor:"container,omitempty"`
	Pod       string `cbor:"pod,omitempty"`
	Namespace string `cbor:"namespace,omitempty"`
}

// UnknownIndex is the Index of a device that could not be matched with NVML's.
const UnknownIndex = -1

// Device is a GPU.
type Device struct {
	Index int `cbor:"index"` // as nvidia-smi counts
	// Ordinal keeps unknown devices apart. It is the process's own number for
	// one of them, or UnknownIndex.
	Ordinal int    `cbor:"ordinal"`
	UUID    string `cbor:"uuid,omitempty"` // of the whole GPU, as Name is
	Name    string `cbor:"name,omitempty"`
	// MIGUUID is the UUID of a MIG instance. It is empty for a whole GPU.
	MIGUUID string `cbor:"mig_uuid,omitempty"`
}

// OwnUUID returns the UUID by which CUDA and NVML know the device.
func (d *Device) OwnUUID() string { return cmp.Or(d.MIGUUID, d.UUID) }

// Label returns a device's index as text. An unknown one is never 0.
func (d *Device) Label() string {
	if d.Index == UnknownIndex {
		return "unknown"
	}
	return strconv.Itoa(d.Index)
}

// Op is the type of an event.
type Op uint8

// The events, each with the fields that it uses.
const (
	// Alloc: Address, Size, Origin, and the Context that it dies with, if any.
	Alloc Op = iota + 1
	// Import: Address of memory that another process owns.
	Import
	// Fail: Size, Origin, Function, Code. This and all allocations have their Thread.
	Fail

	// Free (Address), Unmap and Unreserve (Address, Size) and Release (Handle) come
	// when the call begins. Done or Refused follows from the same Thread. If calls
	// nest, the same one can come again before that. Refused has Stack, Function and Code.
	Free
	Unmap
	Unreserve
	Release
	Done
	Refused

	// Create: Handle, Size, Origin.
	Create
	// Map: Address, Size, Handle.
	Map
	// Retain: Handle, and an Address inside one of its mappings.
	Retain
	// Export and Reimport: Handle, and in Address the descriptor, or NoDescriptor.
	Export
	Reimport

	// AllocBlock: Address, Size, and the Stack and Allocator of Origin. The rest
	// is that of the CUDA memory around it, which only with MayBeHost is
	// expected to be missing. Device is for a block in memory from before Attach, or on an unknown device.
	// FreeBlock: Address. If the allocator counts for itself, both have the
	// Handle of a pool, and in Total its bytes in use afterwards.
	AllocBlock
	FreeBlock
	// HidePool says that a library has taken memory for a pool whose blocks will not be reported.
	HidePool
	// Configure: the Settings of the process's allocators from here on.
	Configure
	// SortPinned: the Allocator of Origin, and what it says of its Pinned blocks. Some may be missing, or gone.
	SortPinned

	// AddObject: Handle, Origin, and the Context that it dies with, if any.
	// DropObject: Handle, Class.
	AddObject
	DropObject

	// AllocHost: the Address of a sample of host memory, the Stack and Labels of Origin, and in Handle and Total the
	// blocks and bytes that it stands for. FreeHost: Address.
	AllocHost
	FreeHost

	// PoolThreshold and PoolTrim: Pool, and in Size how much it may keep.
	PoolThreshold
	PoolTrim

	// BeginReading has no Process. NVML is about to be read while processes run on.
	BeginReading
	// Measure: Device, Timing, and in Size NVML's figure for the process.
	Measure
	// EstimateContext takes its place for a process that NVML does not list:
	// Device, and in Size what its contexts took, or 0 if that is not known.
	EstimateContext
	// Resident: in Size, the process's resident host memory.
	Resident
	// Occupy: Device, Timing, its capacity in Total, in Size what NVML lists for
	// untraced processes or all ones, and the Card if NVML tells of it. Process
	// and Thread are those that waited for the reading, if any did.
	Occupy
	// Clock has no Process: in Total, nanoseconds since the start.
	Clock
	// Finish has no Process. No event follows it.
	Finish
	// Lose has no Process. From about here on, events may be missing.
	Lose

	// Attach comes first for a process that was running before it was traced.
	Attach
	// DestroyContext: Context.
	DestroyContext
	// BeginTeardown and EndTeardown enclose an interpreter's shutdown.
	BeginTeardown
	EndTeardown
	// ExitThread: Thread.
	ExitThread
	Exit

	// BeginWalk and EndWalk enclose a walk of the Python heap, and FindHolders gives what a first, quick look
	// has found. All have a Walk. At a failure, BeginWalk has the Thread whose Fail follows the walk.
	BeginWalk
	FindHolders
	EndWalk
)

// OutOfMemory is the Code of that error, in both of CUDA's layers.
const OutOfMemory = 2

// NoDescriptor stands for a shared handle that is not a file descriptor.
const NoDescriptor = ^uint64(0)

// Event is one thing that happened in a process.
type Event struct {
	Op      Op
	Process *Process
	Thread  uint32
	Context uint32
	Origin

	Address, Size, Handle, Total uint64
	MayBeHost                    bool
	Timing                       Timing
	Card                         *Card
	Walk                         *Walk
	Settings                     allocators.Settings
	Pinned                       []PinnedBlock

	Function string
	Code     uint32
}

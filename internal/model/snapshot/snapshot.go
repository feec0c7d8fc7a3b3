// Package snapshot is the analyzer's output: who holds what at one moment, and
// what has changed since the last.
package snapshot

import (
	"time"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// Amount is a number of allocations and their size.
type Amount struct{ Objects, Bytes int64 }

// Add adds another amount.
func (a *Amount) Add(b Amount) {
	a.Objects += b.Objects
	a.Bytes += b.Bytes
}

// Minus returns the difference from another amount.
func (a Amount) Minus(b Amount) Amount { return Amount{a.Objects - b.Objects, a.Bytes - b.Bytes} }

// String returns an amount of memory in words.
func (a Amount) String() string {
	if a.Objects == 0 {
		return "nothing"
	}
	return quantity.Bytes(a.Bytes) + " in " + quantity.Count(a.Objects, "block")
}

// Sample is the allocations of one process, origin and size. A sample that is kept up to date is called an account.
type Sample struct {
	Process *event.Process
	event.Origin
	// Size is that of one object. Once an origin has very many sizes, the rest
	// are rounded down to a power of two here. The amounts stay exact.
	Size             uint64
	Allocated, InUse Amount
}

// Failure is the calls that failed in one way at one place.
type Failure struct {
	Process *event.Process
	event.Origin
	Function string
	Code     uint32
	Count    int64
	Size     uint64 // of the last one
}

// Drift is a disagreement between an allocator's own count and ours.
type Drift struct {
	Process   *event.Process
	Allocator allocators.ID
	Bytes     int64 // its count less ours, at the largest
}

// Moment is what each account had in use at some time. Accounts that were
// opened later are missing from its end.
type Moment struct {
	Time  time.Duration
	InUse []Amount
}

// Peak is the peak of one layer on one device.
type Peak struct {
	Moment // of that device's accounts alone
	Bytes  int64
	// Maker is the account of the allocation that reached the peak. Older recordings do not have it.
	Maker AccountRef
}

// OwnPeak is the most bytes that one process had in use on one device.
type OwnPeak struct {
	Process *event.Process
	Device  *event.Device
	Time    time.Duration
	Bytes   int64
}

// AccountRef names an account. Its zero value names none.
type AccountRef uint32

// RefTo returns the reference to the account with a number. For -1, that is the zero value.
func RefTo(number int) AccountRef { return AccountRef(number + 1) }

// Number returns the account's number, or -1.
func (r AccountRef) Number() int { return int(r) - 1 }

// Occupancy is what NVML says of a device.
type Occupancy struct {
	Capacity int64 `cbor:"capacity"`           // 0 if not known
	Others   int64 `cbor:"others"`             // held by processes that are not traced, or Unknown
	Reserved int64 `cbor:"reserved,omitempty"` // the driver's own share; 0 if not known
	// Doubtful is the part of Others that may belong to a traced process which NVML does not list.
	Doubtful int64 `cbor:"doubtful,omitempty"`
	// Free is NVML's own figure. Only a failure has it, and only if its thread waited for NVML.
	Free *int64 `cbor:"free,omitempty"`
}

// Unknown stands for a number of bytes that cannot be told.
const Unknown = -1

// Device is the history of one GPU.
type Device struct {
	*event.Device
	Occupancy
	Peaks [Layers]Peak
	// AllocatorPeaks has each allocator's own peak of used bytes.
	AllocatorPeaks map[allocators.ID]int64
}

// Layout says how a framework's blocks lie in its arenas on one device.
type Layout struct {
	Process   *event.Process
	Device    *event.Device
	Allocator allocators.ID

	Reserved, Used int64
	// Stranded is the free bytes of the arenas that have a block in use, and so
	// cannot go back to CUDA.
	Stranded   int64
	LargestGap int64
	Pins       []Pin // largest first
}

// Pin is the blocks from one stack that keep arenas from being released. It has nothing to do with pinned memory.
type Pin struct {
	Stack    event.StackID
	Blocks   Amount
	Stranded int64 // its share
}

// OOM is a request that failed because there was not enough memory.
type OOM struct {
	Failure
	Moment
	Occupancy
	Layouts []Layout
	// HiddenPool says that the process had a pool whose blocks were not followed.
	HiddenPool bool
	// WentOn says that the thread made another request afterward.
	WentOn bool
	// ArenaSize is what the allocator last asked CUDA for, in vain, to serve the request. It is 0 if it did not ask.
	ArenaSize uint64
	// Untraced has those of the Others that NVML lists.
	Untraced []event.Untraced
}

// Snapshot is the state of all processes. It shares nothing that changes.
type Snapshot struct {
	// Accounts has every account in the order of opening, with what is in use now.
	Accounts []Sample
	// Ended has, by account, what a process that has ended held before its teardown.
	Ended map[uint32]Amount
	// Watermarks has, by account, the most that its process used on its device just after one of its allocations, without
	// Padding. A recording has them and the Sequences only once it has an end.
	Watermarks []int64
	Sequences  []Sequence

	// HostMemory is empty unless host memory is sampled.
	HostMemory Host

	Devices []Device
	// ProcessPeaks has only the devices on which several processes had bytes in use. Older recordings do not have it.
	ProcessPeaks []OwnPeak
	// AtProcessPeaks has, by account, what was in use at the one of those peaks that is of its process and device.
	AtProcessPeaks []Amount
	// OOM is the last for which no retry succeeded, or nil.
	OOM *OOM
	// Layouts has each process's latest, or its last before teardown.
	Layouts []Layout
	// ArenaMaps has those of the failure, and then those of the peaks. In a
	// recording that has no end, they may be of an earlier failure or peak.
	ArenaMaps []ArenaMap
	// Censuses is in order of time. For each process it has the last of each occasion, and some earlier ones.
	Censuses []Census
	// Settings has the latest of each process for which they could be read.
	Settings map[*event.Process]allocators.Settings
	// FailedCalls is in order of time. After very many, it has only some.
	FailedCalls []FailedCall

	Failures, Refusals []Failure // of allocations and of frees
	Drifts             []Drift
	Fallbacks          []Fallback
	// UnknownFrees counts successful frees of memory that was never seen.
	UnknownFrees int64
	// RefusedFrees counts frees that failed, whose memory is still counted.
	RefusedFrees int64
	// ExportedBytes is memory that its process shared and then gave up. It is
	// no longer counted, though an open descriptor may keep it on the device.
	ExportedBytes int64
}

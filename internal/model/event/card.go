package event

// Timing says how a reading of NVML lies among the other events.
type Timing uint8

// The timings.
const (
	// Waited is a reading of this very moment.
	Waited Timing = iota
	// Overlapped is a reading of some moment since BeginReading.
	Overlapped
	// AtContext is like Waited. A context has just been made, and will still grow.
	AtContext
	// AtFailure is like Waited. The thread is about to report that it is out of memory.
	AtFailure
)

// Card is NVML's view of a whole device.
type Card struct {
	Free int64
	// Reserved is the driver's own share. Without HasReserved it is 0, and counts as used.
	Reserved    int64
	HasReserved bool
	// Traced is the sum of NVML's figures for the traced processes.
	Traced int64
	// Unlisted has the traced processes that use the device and have no such figure.
	Unlisted []*Process
	// Ending has those whose figure has gone. The driver may not have freed their memory yet.
	Ending []*Process
	// Untraced has the largest of the other processes that NVML lists, largest first.
	Untraced []Untraced
}

// Untraced is a process that NVML lists, and that is not traced.
type Untraced struct {
	PID uint32 `cbor:"pid"`
	// Name is empty if it could not be read, or if the PID may be of another PID namespace.
	Name  string `cbor:"name,omitempty"`
	Bytes int64  `cbor:"bytes"`
}

// MaxUntraced is how many such processes are kept for one device.
const MaxUntraced = 16

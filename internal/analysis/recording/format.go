// Package recording writes and reads run.vram. docs/internals.md describes the
// format. What users have stored must open in every later release: a field may
// be added, but its key never changes or gets another meaning. That includes the
// model's types that have cbor tags, which are stored as they are.
package recording

import (
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// version changes only when older readers would misread a file.
const version = 2

// Run says what was recorded.
type Run struct {
	Host    string   `cbor:"host"`
	Command []string `cbor:"command"`
	Source  string   `cbor:"source"`
	Started int64    `cbor:"started"` // Unix nanoseconds
	// SamplesHost says that it was made with --host.
	SamplesHost bool `cbor:"samples_host,omitempty"`
}

// Exit says how the command ended.
type Exit struct {
	// Status is as a shell gives it, which is 128 + Signal after a signal.
	Status     int  `cbor:"status"`
	Signal     int  `cbor:"signal,omitempty"`
	CoreDumped bool `cbor:"core_dumped,omitempty"`
}

// chunk is one piece of the file. Its lists add to those of earlier chunks, and
// things refer to each other by their position in those lists.
type chunk struct {
	Run         *Run            `cbor:"run,omitempty"`
	Names       *names          `cbor:"names,omitempty"`
	LabelSets   [][][2]string   `cbor:"label_sets,omitempty"` // pairs of name and value
	Devices     []event.Device  `cbor:"devices,omitempty"`
	Processes   []event.Process `cbor:"processes,omitempty"`
	Files       []stacks.File   `cbor:"files,omitempty"`
	Locations   []location      `cbor:"locations,omitempty"`
	Stacks      []stack         `cbor:"stacks,omitempty"`
	Accounts    []account       `cbor:"accounts,omitempty"`
	Ticks       []tick          `cbor:"ticks,omitempty"`
	Held        []byte          `cbor:"held,omitempty"`
	FailedCalls []failedCall    `cbor:"failed_calls,omitempty"`
	Host        host            `cbor:"host,omitempty"`

	Paths           []holders.Path `cbor:"paths,omitempty"`
	Holdings        []holding      `cbor:"holdings,omitempty"`
	Censuses        []census       `cbor:"censuses,omitempty"`
	DroppedCensuses []int          `cbor:"dropped_censuses,omitempty"`

	// These replace what earlier chunks said.
	Peaks    []peak     `cbor:"peaks,omitempty"`
	OwnPeaks []ownPeak  `cbor:"own_peaks,omitempty"`
	OOM      *oom       `cbor:"oom,omitempty"`
	NoOOM    bool       `cbor:"no_oom,omitempty"`
	State    *state     `cbor:"state,omitempty"`
	Settings []settings `cbor:"settings,omitempty"`
	// An empty list withdraws the maps.
	ArenaMaps *[]arenaMap `cbor:"arena_maps,omitzero"`

	Sequences  []sequence `cbor:"sequences,omitempty"`
	Watermarks []byte     `cbor:"watermarks,omitempty"`
	End        bool       `cbor:"end,omitempty"`
	Exit       *Exit      `cbor:"exit,omitempty"`
}

type location struct {
	File     int            `cbor:"file"` // or none
	Address  uint64         `cbor:"address,omitempty"`
	Language uint8          `cbor:"language,omitempty"`
	Wrapper  bool           `cbor:"wrapper,omitempty"`
	Frames   []stacks.Frame `cbor:"frames"`
}

// none stands for a reference to nothing.
const none = -1

type stack struct {
	Locations []int  `cbor:"locations"`
	Op        string `cbor:"op,omitempty"`
}

type account struct {
	Process   int    `cbor:"process"`
	Device    int    `cbor:"device"` // or none
	Stack     uint32 `cbor:"stack,omitempty"`
	Class     uint8  `cbor:"class,omitempty"`
	Kind      uint8  `cbor:"kind,omitempty"`
	Allocator uint8  `cbor:"allocator,omitempty"`
	Space     uint8  `cbor:"space,omitempty"`
	Labels    int    `cbor:"labels,omitempty"` // a label set, from 1
	Arena     bool   `cbor:"arena,omitempty"`
	Pool      uint32 `cbor:"pool,omitempty"`
	Size      uint64 `cbor:"size,omitempty"`
	format1Account
}

// tick's fields are tables of varints. They are most of a file.
type tick struct {
	Time     int64  `cbor:"time"`
	Changes  []byte `cbor:"changes,omitempty"`
	Ranges   []byte `cbor:"swings,omitempty"`
	Progress []byte `cbor:"progress,omitempty"`
	Host     []byte `cbor:"host_changes,omitempty"`
}

// moment is stored as its difference from the chunk's last tick.
type moment struct {
	Time       int64  `cbor:"time"`
	Difference []byte `cbor:"difference,omitempty"`
}

type peak struct {
	Device int                 `cbor:"device"`
	Layer  uint8               `cbor:"layer"`
	Bytes  int64               `cbor:"bytes"`
	Maker  snapshot.AccountRef `cbor:"maker,omitempty"`
	moment
}

type failure struct {
	account
	Function string `cbor:"function"`
	Code     uint32 `cbor:"code"`
	Count    int64  `cbor:"count"`
}

type failedCall struct {
	account
	Time int64  `cbor:"time"`
	Code uint32 `cbor:"code"`
}

type oom struct {
	Failure failure `cbor:"failure"`
	moment
	snapshot.Occupancy
	Layouts    []layout `cbor:"layouts,omitempty"`
	HiddenPool bool     `cbor:"hidden_pool,omitempty"`
	ArenaSize  uint64   `cbor:"arena_size,omitempty"`

	Untraced []event.Untraced `cbor:"untraced,omitempty"`
	WentOn   bool             `cbor:"went_on,omitempty"`
}

type layout struct {
	Process    int   `cbor:"process"`
	Device     int   `cbor:"device"`
	Allocator  uint8 `cbor:"allocator"`
	Reserved   int64 `cbor:"reserved"`
	Used       int64 `cbor:"used"`
	Stranded   int64 `cbor:"stranded"`
	LargestGap int64 `cbor:"largest_gap"`
	Pins       []pin `cbor:"pins,omitempty"`
}

type pin struct {
	Stack    uint32 `cbor:"stack"`
	Objects  int64  `cbor:"objects"`
	Bytes    int64  `cbor:"bytes"`
	Stranded int64  `cbor:"stranded"`
}

type deviceState struct {
	Device int `cbor:"device"`
	snapshot.Occupancy
	AllocatorPeaks []int64 `cbor:"allocator_peaks"` // by code
}

type drift struct {
	Process   int   `cbor:"process"`
	Allocator uint8 `cbor:"allocator"`
	Bytes     int64 `cbor:"bytes"`
}

type fallback struct {
	Process   int    `cbor:"process"`
	Allocator uint8  `cbor:"allocator"`
	Fault     string `cbor:"fault"`
}

type state struct {
	Devices   []deviceState `cbor:"devices,omitempty"`
	Layouts   []layout      `cbor:"layouts,omitempty"`
	Failures  []failure     `cbor:"failures,omitempty"`
	Refusals  []failure     `cbor:"refusals,omitempty"`
	Drifts    []drift       `cbor:"drifts,omitempty"`
	Fallbacks []fallback    `cbor:"fallbacks,omitempty"`

	UnknownFrees  int64 `cbor:"unknown_frees,omitempty"`
	RefusedFrees  int64 `cbor:"refused_frees,omitempty"`
	ExportedBytes int64 `cbor:"exported_bytes,omitempty"`

	Lost       uint64        `cbor:"lost,omitempty"`
	Warnings   warnings.List `cbor:"warnings,omitempty"`
	Running    int           `cbor:"running,omitempty"`
	SawLibrary bool          `cbor:"saw_library,omitempty"`
	SawCall    bool          `cbor:"saw_call,omitempty"`
	Attached   bool          `cbor:"attached,omitempty"`
	format1State
}

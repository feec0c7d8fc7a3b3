// Package recording writes and reads run.vram. docs/internals.md describes the
// format. What users have stored must open in every later release: a field may
// be added here, but never renamed or given another meaning.
package recording

import "github.com/vramprof/vramprof/internal/model/warnings"

// version changes only when older readers would misread a file.
const version = 2

// Run says what was recorded.
type Run struct {
	Host    string   `cbor:"host"`
	Command []string `cbor:"command"`
	Source  string   `cbor:"source"`
	Started int64    `cbor:"started"` // Unix nanoseconds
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
	Run         *Run          `cbor:"run,omitempty"`
	Names       *names        `cbor:"names,omitempty"`
	LabelSets   [][][2]string `cbor:"label_sets,omitempty"` // pairs of name and value
	Devices     []device      `cbor:"devices,omitempty"`
	Processes   []process     `cbor:"processes,omitempty"`
	Files       []file        `cbor:"files,omitempty"`
	Locations   []location    `cbor:"locations,omitempty"`
	Stacks      []stack       `cbor:"stacks,omitempty"`
	Accounts    []account     `cbor:"accounts,omitempty"`
	Ticks       []tick        `cbor:"ticks,omitempty"`
	Held        []byte        `cbor:"held,omitempty"`
	FailedCalls []failedCall  `cbor:"failed_calls,omitempty"`

	// These replace what earlier chunks said.
	Peaks []peak `cbor:"peaks,omitempty"`
	OOM   *oom   `cbor:"oom,omitempty"`
	NoOOM bool   `cbor:"no_oom,omitempty"`
	State *state `cbor:"state,omitempty"`
	// An empty list withdraws the maps.
	ArenaMaps *[]arenaMap `cbor:"arena_maps,omitzero"`

	End  bool  `cbor:"end,omitempty"`
	Exit *Exit `cbor:"exit,omitempty"`
}

type device struct {
	Index   int    `cbor:"index"`
	Ordinal int    `cbor:"ordinal"`
	UUID    string `cbor:"uuid,omitempty"`
	Name    string `cbor:"name,omitempty"`
	MIGUUID string `cbor:"mig_uuid,omitempty"`
}

type process struct {
	PID  uint32 `cbor:"pid"`
	Name string `cbor:"name"`
	Rank string `cbor:"rank,omitempty"`

	Container string `cbor:"container,omitempty"`
	Pod       string `cbor:"pod,omitempty"`
	Namespace string `cbor:"namespace,omitempty"`
}

type file struct {
	Path    string `cbor:"path"`
	BuildID string `cbor:"build_id,omitempty"`
	Program bool   `cbor:"program,omitempty"`
	Python  bool   `cbor:"python,omitempty"`
	Julia   bool   `cbor:"julia,omitempty"`
}

type location struct {
	File     int     `cbor:"file"` // or none
	Address  uint64  `cbor:"address,omitempty"`
	Language uint8   `cbor:"language,omitempty"`
	Wrapper  bool    `cbor:"wrapper,omitempty"`
	Frames   []frame `cbor:"frames"`
}

// none stands for a reference to nothing.
const none = -1

type frame struct {
	Function   string `cbor:"function"`
	SystemName string `cbor:"system_name,omitempty"`
	File       string `cbor:"file,omitempty"`
	Line       int    `cbor:"line,omitempty"`
	StartLine  int    `cbor:"start_line,omitempty"`
}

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
}

// moment is stored as its difference from the chunk's last tick.
type moment struct {
	Time       int64  `cbor:"time"`
	Difference []byte `cbor:"difference,omitempty"`
}

type peak struct {
	Device int   `cbor:"device"`
	Layer  uint8 `cbor:"layer"`
	Bytes  int64 `cbor:"bytes"`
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

type occupancy struct {
	Capacity int64  `cbor:"capacity"`
	Others   int64  `cbor:"others"`
	Reserved int64  `cbor:"reserved,omitempty"`
	Doubtful int64  `cbor:"doubtful,omitempty"`
	Free     *int64 `cbor:"free,omitempty"`
}

type oom struct {
	Failure failure `cbor:"failure"`
	moment
	occupancy
	Layouts    []layout `cbor:"layouts,omitempty"`
	HiddenPool bool     `cbor:"hidden_pool,omitempty"`
	ArenaSize  uint64   `cbor:"arena_size,omitempty"`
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
	occupancy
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

	Lost       uint64    `cbor:"lost,omitempty"`
	Warnings   []warning `cbor:"warnings,omitempty"`
	Running    int       `cbor:"running,omitempty"`
	SawLibrary bool      `cbor:"saw_library,omitempty"`
	SawCall    bool      `cbor:"saw_call,omitempty"`
	Attached   bool      `cbor:"attached,omitempty"`
	format1State
}

type warning struct {
	Level   warnings.Level `cbor:"level"`
	Code    warnings.Code  `cbor:"code"`
	Message string         `cbor:"message"`
	Fix     string         `cbor:"fix,omitempty"`
}

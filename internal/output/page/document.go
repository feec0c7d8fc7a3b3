package page

import (
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// document is all that the script is given. web/src/data.ts has the same types.
// Things refer to each other by position, and times are nanoseconds.
type document struct {
	Runs     []run `json:"runs"`
	Live     bool  `json:"live"`
	Attached bool  `json:"attached"`
	// Endings says how each command ended that did not succeed.
	Endings  []string `json:"endings"`
	Warnings []string `json:"warnings"`
	Notes    []string `json:"notes"`
	// Verdict is what to say if there is no finding.
	Verdict string `json:"verdict"`
	// Peak explains the highest peak.
	Peak         explanation `json:"peak"`
	Findings     []finding   `json:"findings"`
	MoreFindings int         `json:"moreFindings"`

	Processes []process `json:"processes"`
	Devices   []device  `json:"devices"`
	Frames    []frame   `json:"frames"`
	// Nodes is the tree of all call paths, as pairs: how far back the caller's
	// node is, or 0 for a root, and the frame.
	Nodes  []int   `json:"nodes"`
	Stacks []stack `json:"stacks"`

	// Times has the ticks that are shown, which are the timeline's columns.
	Times         []time.Duration `json:"times"`
	RecordedTimes int             `json:"recordedTimes"`
	Rows          []row           `json:"rows"`
	FoldedStacks  int             `json:"foldedStacks"`

	OOMs         []oom        `json:"ooms"`
	FailedCalls  []failedCall `json:"failedCalls"`
	UntimedCalls int64        `json:"untimedCalls"`
	Maps         []arenaMap   `json:"maps"`
	MoreMaps     int          `json:"moreMaps"`
}

// none is the position of a missing item.
const none = -1

type run struct {
	Command string `json:"command"`
	Host    string `json:"host"`
	Source  string `json:"source"`
	Started int64  `json:"started"` // Unix milliseconds
}

type finding struct {
	Kind  findings.Kind `json:"kind"`
	Title string        `json:"title"`
	// Cause is the title of a failure's root cause. IsRoot marks the finding that tells more of that cause.
	Cause  string `json:"cause"`
	IsRoot bool   `json:"isRoot"`
	explanation
	Process int    `json:"process"`
	Device  int    `json:"device"` // or none
	Space   string `json:"space"`
	callPath
	// Root is where the memory of a failure's root cause comes from.
	Root callPath `json:"root"`
	// Holder is the largest holder of the finding's memory, or of its root cause's.
	Holder string `json:"holder"`
}

type explanation struct {
	What   string   `json:"what"`
	Advice []string `json:"advice"`
}

type callPath struct {
	Stack int `json:"stack"` // or none
	// Leading has the positions, from the leaf, of the stack's frames that are shown at first.
	Leading []int `json:"leading"`
}

type process struct {
	PID  uint32 `json:"pid"`
	Name string `json:"name"`
	Rank string `json:"rank"`
	Host string `json:"host"`
	// Within is its pod or container, if known.
	Within string `json:"within"`
	// Ended is its teardown, or else the recording's end.
	Ended time.Duration `json:"ended"`
	// Resident is pairs of differences from the pair before: column and bytes.
	Resident []int64 `json:"resident"`
	// Sampled has the same for the host memory that samples show to be in use.
	Sampled []int64 `json:"sampled"`
}

// occupancy is snapshot.Occupancy with names for JSON. That type describes the fields.
type occupancy struct {
	Capacity int64  `json:"capacity"`
	Others   int64  `json:"others"`
	Reserved int64  `json:"reserved"`
	Doubtful int64  `json:"doubtful"`
	Free     *int64 `json:"free"`
}

type device struct {
	occupancy
	Label    string        `json:"label"`
	Name     string        `json:"name"`
	Host     string        `json:"host"`
	Peak     int64         `json:"peak"`
	PeakTime time.Duration `json:"peakTime"`
}

type frame struct {
	Function string `json:"name"`
	File     string `json:"file"`
	Line     int    `json:"line"`
}

type stack struct {
	// These are nodes: the leaf as users see it, the leaf of all frames, and the
	// innermost line of the user's scripts, or none.
	Shown    int    `json:"shown"`
	Whole    int    `json:"whole"`
	Own      int    `json:"own"`
	Op       string `json:"op"`
	Category string `json:"category"`
}

// row is the history of one stack's blocks of one size, or of a synthetic stack.
type row struct {
	rowKey
	// Changes is fours of differences from the four before: column, objects in
	// use, bytes beyond Size for each object, and objects allocated.
	Changes []int64 `json:"changes"`
	// These are objects and bytes.
	End     [2]int64 `json:"end"`
	Peak    [2]int64 `json:"peak"`
	Failure [2]int64 `json:"failure"`
}

type rowKey struct {
	Process int            `json:"process"`
	Device  int            `json:"device"`
	Stack   int            `json:"stack"`
	Space   string         `json:"space"`
	State   snapshot.State `json:"state"` // as the profiles' label
	Grows   bool           `json:"grows"` // its changes count as growth
	Managed bool           `json:"managed"`
	Size    int64          `json:"size"`
}

type oom struct {
	failedCall
	occupancy
	Pinned bool `json:"pinned"`
}

type failedCall struct {
	Process int           `json:"process"`
	Device  int           `json:"device"` // or none
	Time    time.Duration `json:"time"`
	Size    uint64        `json:"size"`
	Error   string        `json:"error"` // empty if it ran out of memory
}

type arenaMap struct {
	Process    int           `json:"process"`
	Device     int           `json:"device"`
	Allocator  string        `json:"allocator"`
	AtFailure  bool          `json:"atFailure"`
	Time       time.Duration `json:"time"`
	Stale      bool          `json:"stale"` // it is of an earlier peak or failure
	Reserved   [2]int64      `json:"reserved"`
	Blocks     [2]int64      `json:"blocks"`
	LargestGap int64         `json:"largestGap"`
	Arenas     []arena       `json:"arenas"`
}

type arena struct {
	Size int64 `json:"size"`
	// Pieces has for each its offset, length, objects, bytes and stack.
	Pieces [][5]int64 `json:"pieces"`
}

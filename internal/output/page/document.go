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
	// Server is missing in a file.
	Server *server `json:"server,omitempty"`
	// Endings says how each command ended that did not succeed.
	Endings  []string `json:"endings"`
	Warnings []string `json:"warnings"`
	Notes    []string `json:"notes"`
	// Verdict is what to say if there is no finding.
	Verdict string `json:"verdict"`
	// Peak explains the highest peak.
	Peak         peak      `json:"peak"`
	Findings     []finding `json:"findings"`
	MoreFindings int       `json:"moreFindings"`

	Processes []process `json:"processes"`
	Devices   []device  `json:"devices"`
	Frames    []frame   `json:"frames"`
	// Nodes is the tree of all call paths, as pairs: how far back the caller's
	// node is, or 0 for a root, and the frame.
	Nodes   []int    `json:"nodes"`
	Stacks  []stack  `json:"stacks"`
	Layers  []layer  `json:"layers"`
	Holders []holder `json:"holders"`

	// Times has the ticks that are shown, which are the timeline's columns.
	Times         []time.Duration `json:"times"`
	RecordedTimes int             `json:"recordedTimes"`
	Resolution    time.Duration   `json:"resolution"`
	Rows          []row           `json:"rows"`
	FoldedStacks  int             `json:"foldedStacks"`
	// Readings is empty if no Python heap was read.
	Readings []reading `json:"readings"`
	OwnPeaks []ownPeak `json:"ownPeaks"`

	OOMs         []oom        `json:"ooms"`
	FailedCalls  []failedCall `json:"failedCalls"`
	UntimedCalls int64        `json:"untimedCalls"`
	Maps         []arenaMap   `json:"maps"`
	MoreMaps     int          `json:"moreMaps"`
}

// none is the position of a missing item.
const none = -1

type server struct {
	FinalPage string `json:"finalPage"`
}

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
	// BlamesOthers says that the root cause is another process.
	BlamesOthers bool `json:"blamesOthers"`
	explanation
	Process int    `json:"process"`
	Device  int    `json:"device"` // or none
	Space   string `json:"space"`
	callPath
	// Root is where the memory of a failure's root cause comes from.
	Root callPath `json:"root"`
	// Amount is the objects and bytes that the finding tells of. Period is when they grew, if that is known.
	Amount [2]int64         `json:"amount"`
	Period [2]time.Duration `json:"period"`
	// Sites has that memory by stack: one of the stack's rows, objects and bytes. A root cause has Blocks instead.
	Sites  [][3]int64 `json:"sites"`
	Blocks []piece    `json:"blocks"`
}

type peak struct {
	explanation
	Device int `json:"device"` // or none
}

type explanation struct {
	What   string   `json:"what"`
	Advice []string `json:"advice"`
	Lists  []list   `json:"lists"`
}

// list is the largest holders or layers, in the words of the terminal's report.
type list struct {
	Title string `json:"title"`
	// View is the one that has more of them.
	View  string `json:"view"`
	Items []item `json:"items"`
}

type item struct {
	Bytes   int64  `json:"bytes"`
	Name    string `json:"name"`
	Details string `json:"details"`
}

type callPath struct {
	Stack int `json:"stack"` // or none
	// Leading has the frames that are shown at first.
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
	Run   int           `json:"run"`
	Steps stepping      `json:"steps"`
}

// stepping is findings.Steps. Starts has pairs of a time and a step.
type stepping struct {
	Starts [][2]int64 `json:"starts"`
	Floors []floor    `json:"floors"`
}

type floor struct {
	// Row is one of the stack's. Rises has for each a position among the starts, objects and bytes.
	Row   int        `json:"row"`
	Rises [][3]int64 `json:"rises"`
}

type ownPeak struct {
	Process int           `json:"process"`
	Device  int           `json:"device"`
	Time    time.Duration `json:"time"`
}

// occupancy is snapshot.Occupancy with names for JSON. That type describes the fields.
type occupancy struct {
	Capacity int64  `json:"capacity"`
	Others   int64  `json:"others"`
	Reserved int64  `json:"reserved"`
	Doubtful int64  `json:"doubtful"`
	Free     *int64 `json:"free,omitempty"`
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
	// These are nodes: the leaf as users see it and without wrappers, the leaf of all frames, and the
	// innermost line of the user's scripts, or none.
	Shown    int    `json:"shown"`
	Whole    int    `json:"whole"`
	Own      int    `json:"own"`
	Op       string `json:"op"`
	Category string `json:"category"`
	// Object is the kind of object that the stack made, if it made no memory.
	Object string `json:"object"`
}

type layer struct {
	Parts []string `json:"parts"`
	Class string   `json:"class"`
}

// holder is a path, with what is known of the tensors at its end.
type holder struct {
	Parts  []string `json:"parts"`
	Tensor string   `json:"tensor"`
}

// reading is the holders of GPU memory at one moment.
type reading struct {
	// Moment is a position among namedMoments, or none for the one at Column.
	Moment int `json:"moment"`
	Column int `json:"column"`
	// ReadAt has pairs of a process and a time, for those whose holders come from a walk at another moment.
	ReadAt [][2]int64 `json:"readAt"`
	Pieces []piece    `json:"pieces"`
}

// piece is a row, a holder or none, objects and bytes.
type piece [4]int64

// row is the history of one stack's blocks of one size and layer, or of a synthetic stack.
// Each process also has one in the space "resident", for its resident host memory.
type row struct {
	rowKey
	// Changes is fours of differences from the four before: column, objects in
	// use, bytes beyond Size for each object, and objects allocated.
	Changes []int64 `json:"changes"`
	// Named has objects and bytes for each of namedMoments.
	Named [len(namedMoments)][2]int64 `json:"named"`
}

type rowKey struct {
	Process int            `json:"process"`
	Device  int            `json:"device"`
	Stack   int            `json:"stack"`
	Layer   int            `json:"layer"` // or none, for memory that no call allocated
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

package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
)

// maxRequest keeps sums of sizes from overflowing.
const maxRequest = 1 << 61

// moreThanCleanUp is a number of blocks that a program does not allocate while an error ends it.
const moreThanCleanUp = 50

// interruptions has the exit statuses after SIGHUP, SIGINT and SIGTERM.
var interruptions = []int{129, 130, 143}

// ofOOM explains a recording's last failure. It marks the one of the other findings that is the root cause.
func ofOOM(r *recording.Recording, j *query.Job, others []Finding) []Finding {
	o := r.OOM
	if o == nil {
		return nil
	}
	// An allocator takes memory in arenas, so it may need more room than the request.
	f := &failure{OOM: o, recording: r, job: j, needed: int64(min(max(o.Size, o.ArenaSize), maxRequest)), others: others}
	past := f.readPast()
	found := Finding{Kind: OOM, Bytes: int64(min(o.Size, 1<<62)), Process: o.Process, Stack: r.Stacks.Stack(o.Stack)}
	found.Evidence = Evidence{Cause: causeCapacity, Count: o.Count, Pinned: o.Space == event.PinnedSpace}
	hasFailed := r.Exit != nil && r.Exit.Status != 0
	found.Evidence.Survived = past.later >= moreThanCleanUp || !hasFailed && (o.WentOn || past.later > 0)
	found.Evidence.Fatal = past.later == 0 && hasFailed && !slices.Contains(interruptions, r.Exit.Status)
	if found.Evidence.Pinned {
		found.What, found.Advice = f.describe(&found, "The memory that ran out is pinned host memory."), advise(pinnedRemedies, f)
		return []Finding{found}
	}
	f.split = j.At(query.OOM).Split(o.Device, o.Process, o.Occupancy)
	found.Device, found.Evidence.Split = o.Device, f.split
	found.Evidence.Approximate = f.split.Free != nil && o.Free == nil

	cause, unknown := f.requestCause()
	found.Evidence.Cause = cause
	var root suspect
	if unknown == nil {
		root, unknown = newDiagnosis(f, past).weigh(cause)
	}
	if unknown != nil {
		found.What, found.Advice = f.describe(&found, "vramprof cannot tell the cause. "+unknown.reason), unknown.advice
		return []Finding{found}
	}
	found.Evidence.RootCause, found.Evidence.RootBytes = root.root, root.bytes
	if f.Capacity > 0 {
		found.Evidence.RootShare = min(float64(root.bytes)/float64(f.Capacity), 1)
	}
	found.What, found.Advice, found.Root = f.describe(&found, f.lead(root)), root.advice, root.Origin
	found.Root.Holders = found.Root.Holders[:min(len(found.Root.Holders), maxHolders)]
	return append([]Finding{found}, f.markRoot(root)...)
}

// leads has the words that follow "The cause is". Their verb takes the share of the card.
var leads = map[RootCause]struct{ name, verb string }{
	RootLeak:          {"a leak", "has"},
	RootGarbage:       {"garbage", "has"},
	RootStale:         {"finished work", "still has"},
	RootNoBackward:    {"autograd during evaluation", "has"},
	RootModelState:    {"the model's state", "needs"},
	RootWorkingSet:    {"the working set", "needs at least"},
	RootFragmentation: {"fragmentation", "wastes"},
	RootOtherProcess:  {"another process", "has"},
	RootLimit:         {"the allocator's own limit", "leaves out"},
}

func (f *failure) lead(root suspect) string {
	l := leads[root.root]
	switch percent := 100 * float64(root.bytes) / float64(max(f.Capacity, 1)); {
	case f.Capacity == 0 || percent < 1:
		return fmt.Sprintf("The cause is %s. %s", l.name, root.what)
	case percent > 100:
		return fmt.Sprintf("The cause is %s, which needs more than the whole card. %s", l.name, root.what)
	default:
		return fmt.Sprintf("The cause is %s, which %s %.0f%% of the card. %s", l.name, l.verb, percent, root.what)
	}
}

// describe adds to a verdict what happened to the request.
func (f *failure) describe(found *Finding, verdict string) string {
	sentences := []string{verdict, fmt.Sprintf("A request for %s failed: out of memory.", quantity.Bytes(found.Bytes))}
	if f.Size == 0 {
		sentences[1] = "CUDA could not create a context: out of memory."
	}
	if found.Evidence.Survived {
		sentences = append(sentences, "The program caught the error and went on.")
	}
	for _, r := range remarks {
		if f.split != nil && r.when(f, &found.Evidence) {
			sentences = append(sentences, r.text(f))
		}
	}
	return strings.Join(strings.Fields(strings.Join(sentences, " ")), " ")
}

// remarks are what a reader needs in order to make sense of the numbers at a failure.
var remarks = []struct {
	when func(*failure, *Evidence) bool
	text func(*failure) string
}{
	{
		func(f *failure, _ *Evidence) bool {
			return f.needed > f.request() && f.request() <= orZero(f.split.Free)
		},
		func(f *failure) string {
			return fmt.Sprintf("To serve it, %s asked CUDA for an arena of %s.", f.Allocator.Name(), quantity.Bytes(f.needed))
		},
	},
	{
		func(f *failure, e *Evidence) bool {
			return e.RootCause != RootLimit && hitOwnLimit(f.OOM) && f.request() <= orZero(f.split.Free)
		},
		func(f *failure) string { return f.frameworkName() + " stopped at its own limit." },
	},
	{
		func(f *failure, e *Evidence) bool { return e.Cause == causeCapacity && f.ownerDecides() },
		func(f *failure) string {
			return fmt.Sprintf("NVML does not list this process, so the owner of %s is not certain.", quantity.Bytes(f.split.UnknownOwner))
		},
	},
	{
		func(_ *failure, e *Evidence) bool { return e.RootCause != "" && e.RootCause != RootFragmentation },
		(*failure).expandableWillNotHelp,
	},
	{
		func(_ *failure, e *Evidence) bool { return e.Approximate },
		says[*failure]("NVML was not read at this failure, so the free memory is approximate."),
	},
}

// rootKinds has the kinds of findings that can tell of each root cause.
var rootKinds = map[RootCause][]Kind{RootLeak: {Leak, HeldAtExit, ObjectLeak, UnexplainedGrowth}, RootGarbage: {FreedLate, Leak}}

// markRoot sets IsRoot on the other finding that tells of the root cause. It returns a new one for fragmentation.
func (f *failure) markRoot(root suspect) []Finding {
	var largest *Finding
	for i := range f.others {
		other := &f.others[i]
		isOfRoot := 2*max(other.atFailure, other.inDriver) >= root.bytes
		if f.isBeside(other) && slices.Contains(rootKinds[root.root], other.Kind) && isOfRoot && (largest == nil || other.Bytes > largest.Bytes) {
			largest = other
		}
	}
	if largest != nil {
		largest.IsRoot = true
	} else if root.root == RootFragmentation {
		found := f.fragmentation()
		found.IsRoot = true
		return []Finding{found}
	}
	return nil
}

// isBeside reports whether a finding is about the process and device that failed.
func (f *failure) isBeside(other *Finding) bool {
	return other.Process == f.Process && other.Device == f.Device && !other.Evidence.Pinned
}

func (f *failure) request() int64 { return int64(min(f.Size, maxRequest)) }

func orZero(bytes *int64) int64 {
	if bytes == nil {
		return 0
	}
	return *bytes
}

package findings

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// inquiry divides the blocks that a process had at a failure among the suspects. No byte goes to two of them.
type inquiry struct {
	*failure
	*runUp
	held query.Holders
	// own has the blocks, and left those that no suspect has claimed yet.
	own, left query.View
	// asked is the stack of the request.
	asked *stacks.Stack
	// hasHolders says that a walk found a variable for some of the blocks.
	hasHolders bool
	calls      map[*stacks.Stack]*modelCall
	natives    map[event.StackID]uint64
}

func newInquiry(f *failure, past *runUp) *inquiry {
	q := &inquiry{failure: f, runUp: past, held: f.job.HoldersAt(query.OOM), asked: f.recording.Stacks.Of(f.Origin)}
	q.left = q.held.On(f.Device).Blocks().Where(func(e *query.Entry) bool { return e.Process == f.Process && e.Kind != event.Managed })
	q.own = slices.Clone(q.left)
	q.hasHolders = slices.ContainsFunc(q.left, func(e query.Entry) bool { return hasVariable(pathOf(&e)) })
	q.findCalls()
	return q
}

// lacksHolders reports whether the failure was in Python, where a walk would have told more, and none was made.
func (q *inquiry) lacksHolders() bool {
	return slices.ContainsFunc(q.asked.Locations, func(l *stacks.Location) bool { return l.Language == stacks.Python }) &&
		!slices.ContainsFunc(q.own, func(e query.Entry) bool { return pathOf(&e) != holders.Unread })
}

// claim takes the entries that pass a test away from the other suspects.
func (q *inquiry) claim(test func(*query.Entry) bool) query.View {
	return q.claimBytes(func(e *query.Entry) int64 {
		if test(e) {
			return e.InUse.Bytes
		}
		return 0
	})
}

// claimBytes takes up to so many bytes of each entry.
func (q *inquiry) claimBytes(wanted func(*query.Entry) int64) (taken query.View) {
	for i := range q.left {
		e := &q.left[i]
		if size := min(wanted(e), e.InUse.Bytes); size > 0 {
			part := *e
			part.InUse = snapshot.Amount{Bytes: size, Objects: max(int64(float64(e.InUse.Objects)*float64(size)/float64(e.InUse.Bytes)+0.5), 1)}
			taken, e.InUse = append(taken, part), snapshot.Amount{Bytes: e.InUse.Bytes - size, Objects: max(e.InUse.Objects-part.InUse.Objects, 1)}
		}
	}
	q.left = slices.DeleteFunc(q.left, func(e query.Entry) bool { return e.InUse.Bytes == 0 })
	return taken
}

// spend takes an entry's bytes from a budget, as far as that goes.
func spend(budget *int64, e *query.Entry) int64 {
	size := max(min(*budget, e.InUse.Bytes), 0)
	*budget -= size
	return size
}

// suspectOf begins a suspect for some blocks. Its stack is the largest at the user's line that made the most of them.
func (q *inquiry) suspectOf(root RootCause, blocks query.View) suspect {
	s := suspect{root: root, bytes: usedIn(blocks)}
	if s.bytes == 0 {
		return s
	}
	s.Origin = Origin{Process: q.Process, Stack: mainStack(blocks)}
	if q.hasHolders || root == RootGarbage && isGarbage(&blocks[0]) {
		s.Holders = q.held.LargestOf(blocks)
	}
	return s
}

func mainStack(blocks query.View) *stacks.Stack {
	place := blocks.ByPlace()[0].Key
	return query.GroupBy(blocks.Where(func(e *query.Entry) bool { return e.Path.Place() == place }),
		func(e *query.Entry) *stacks.Stack { return e.Path })[0].Key
}

// holderName returns the variable or attribute that the user would drop in order to free a suspect's memory, or else a stand-in for it.
func (s *suspect) holderName(standIn string) string {
	if len(s.Holders) == 0 || !s.Holders[0].HasVariable() {
		return standIn
	}
	h := &s.Holders[0]
	name := h.Drops[0].Path
	if drop := h.BestDrop(); drop.FreesBytes > 0 {
		name = drop.Path
	}
	if local := localPath.FindStringSubmatch(name); local != nil {
		return local[1] + insides.ReplaceAllString(local[3], "") + " in " + local[2] + "()"
	}
	return cmp.Or(insides.ReplaceAllString(name, ""), standIn)
}

func pathOf(e *query.Entry) holders.Path {
	if e.Holding == nil {
		return holders.Unread
	}
	return cmp.Or(e.Holding.Path, holders.Unread)
}

func hasVariable(p holders.Path) bool { return !strings.HasPrefix(string(p), "[") }

func pathHas(e *query.Entry, part string) bool { return strings.Contains(string(pathOf(e)), part) }

func inCategory(categories ...string) func(*query.Entry) bool {
	return func(e *query.Entry) bool { return slices.Contains(categories, e.Path.Category) }
}

var isModelState = inCategory(stacks.Parameters, stacks.Gradients, stacks.Optimizer)

func usedBytes(v query.View, test func(*query.Entry) bool) int64 {
	return usedIn(v.Where(test))
}

// The parts of a path that say something about why memory is kept.
const (
	savedPart     = "{saved for backward}"
	tracebackPart = ".__traceback__"
	handledPart   = "{exception being handled}"
	lruCachePart  = "{lru_cache of "
)

var (
	// runningRoot matches the start of a path in a running function, and has the function's name.
	runningRoot = regexp.MustCompile(`^\{(?:local \S+ in|temporary value in|locals of) (.*)\}$`)
	localPath   = regexp.MustCompile(`^\{local (\S+) in ([^}]*)\}(.*)`)
	// insides matches the end of a path that leads into a container, a graph or an exception.
	insides    = regexp.MustCompile(`(\[\*\]|\{|\.grad_fn|\.__traceback__).*`)
	loadsModel = regexp.MustCompile(`\bfrom_pretrained$`)
)

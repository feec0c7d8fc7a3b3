package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// diagnosis divides the blocks that a process had at a failure among the suspects. No byte goes to two of them.
type diagnosis struct {
	*failure
	*runUp
	held query.Holders
	// own has the blocks, and left those that no suspect has claimed yet.
	own, left query.View
	// asked is the stack of the request.
	asked *stacks.Stack
	// hasHolders says that a walk found a variable for some of the blocks.
	hasHolders bool
	// hasSummedGraphs says that the step is several passes, so a request that fit in one says nothing of the step.
	hasSummedGraphs bool
	calls           map[*stacks.Stack]*modelCall
	natives         map[event.StackID]uint64
}

func newDiagnosis(f *failure, past *runUp) *diagnosis {
	q := &diagnosis{failure: f, runUp: past, held: f.job.HoldersAt(query.OOM), asked: f.recording.Stacks.Of(f.Origin)}
	q.own = q.held.On(f.Device).Blocks().Where(func(e *query.Entry) bool { return e.Process == f.Process && e.Kind != event.Managed })
	q.left = slices.Clone(q.own)
	q.hasHolders = slices.ContainsFunc(q.left, func(e query.Entry) bool { return hasVariable(pathOf(&e)) })
	q.findCalls()
	return q
}

// lacksHolders reports whether the failure was in Python, where a walk would have told more, and none was made.
func (q *diagnosis) lacksHolders() bool {
	return slices.ContainsFunc(q.asked.Locations, func(l *stacks.Location) bool { return l.Language == stacks.Python }) &&
		!slices.ContainsFunc(q.own, func(e query.Entry) bool { return pathOf(&e) != holders.Unread })
}

// claim takes the entries that pass a test away from the other suspects.
func (q *diagnosis) claim(test func(*query.Entry) bool) query.View {
	return q.claimBytes(func(e *query.Entry) int64 {
		if test(e) {
			return e.InUse.Bytes
		}
		return 0
	})
}

// claimBytes takes up to so many bytes of each entry.
func (q *diagnosis) claimBytes(wanted func(*query.Entry) int64) (taken query.View) {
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
func (q *diagnosis) suspectOf(root RootCause, blocks query.View) suspect {
	s := suspect{root: root, bytes: usedIn(blocks)}
	if s.bytes == 0 {
		return s
	}
	s.Origin = Origin{Process: q.Process, Stack: mainStack(blocks), Allocated: s.bytes, Blocks: blocks}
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
	if local := localPath.FindStringSubmatch(strings.TrimPrefix(name, lastTraceback)); local != nil {
		return local[1] + insides.ReplaceAllString(local[3], "") + " in " + local[2] + "()"
	}
	return cmp.Or(insides.ReplaceAllString(name, ""), standIn)
}

func inCategory(categories ...string) func(*query.Entry) bool {
	return func(e *query.Entry) bool { return slices.Contains(categories, e.Path.Category) }
}

var isModelState = inCategory(stacks.Parameters, stacks.Gradients, stacks.Optimizer)

func usedBytes(v query.View, test func(*query.Entry) bool) int64 {
	return usedIn(v.Where(test))
}

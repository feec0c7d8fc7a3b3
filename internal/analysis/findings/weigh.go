package findings

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// ownSuspects are the parts of a process's memory that it could do without. Each claims its blocks in this order.
var ownSuspects = []func(*diagnosis) suspect{
	(*diagnosis).garbage, (*diagnosis).leak, (*diagnosis).savedException, (*diagnosis).oldModel, (*diagnosis).loadedCheckpoint,
	(*diagnosis).shortLeak, (*diagnosis).noBackward, (*diagnosis).previousStep, (*diagnosis).driverLeak,
}

// These shares are divisors.
const (
	// A root cause has at least this share of the card.
	leastOfCard = 20
	// Any allocator caches some memory that it cannot use, so the cache must have more.
	leastCacheOfCard = 10
	// A step that fails would have gone on to ask for more. Only a part that has this share of the step is likely to cover that.
	leastOfStep = 3
)

// weigh finds the root cause: the largest avoidable part of the card without which the run would have gone on.
// If there is none, the program itself needs too much.
func (q *diagnosis) weigh(cause string) (suspect, *openQuestion) {
	if q.Size == 0 && cause == causeOtherProcess {
		return q.otherProcesses(), nil
	}
	var all []suspect
	graphs := q.claimSummedGraphs()
	for _, find := range ownSuspects {
		all = addSuspect(all, find(q))
	}
	if q.hasSummedGraphs = graphs != nil; q.hasSummedGraphs {
		q.left = append(q.left, graphs.blocks...)
	}
	isOwn := len(all)
	all = addSuspect(addSuspect(all, q.unusableCache()), q.ownLimit())
	if !hitOwnLimit(q.OOM) {
		all = addSuspect(all, q.otherProcesses())
	}
	unknownGrowth := q.doubtfulGrowth()
	state := q.claimState()
	q.claim(inCategory(stacks.Workspace))

	var root suspect
	if q.Capacity == 0 || state.bytes() <= q.usable()+q.driverLeak().bytes {
		root = q.largestAvoidable(all, isOwn, state, cause)
	}
	switch {
	case root.root == RootOtherProcess || root.root == RootLimit:
		return root, nil
	case q.recording.Status.Lost > 0:
		return root, &openQuestion{"Events were lost, so some of the memory that counts as used may have been freed.", []Advice{runLossless}}
	case root.root != "":
		return root, nil
	case q.split.Preexisting > q.split.Used+q.request():
		return root, &openQuestion{"Most of the process's memory is from before the attach.", advise(attachRemedies, q.failure)}
	case q.hadRoom():
		return root, &openQuestion{"The card had room for the request just before or after it, so the allocator stopped at its own limit " +
			"or something took the memory for a moment.", advise(unseenRemedies, q.failure)}
	case q.isStateTooLarge(state) && (unknownGrowth == nil || state.bytes() > q.card()/2):
		return q.modelState(state), nil
	case graphs != nil && 2*graphs.bytes >= usedIn(q.left):
		return graphs.explain(q, q.workingSet(state))
	default:
		return q.workingSet(state), cmp.Or(unknownGrowth, q.doubtfulGraph(state))
	}
}

var runLossless = Advice{Code: "run_lossless", Text: "Run again with --lossless."}

// addSuspect joins suspects of one root cause. The larger one speaks for both.
func addSuspect(all []suspect, s suspect) []suspect {
	i := slices.IndexFunc(all, func(other suspect) bool { return other.root == s.root })
	switch {
	case s.bytes <= 0:
	case i < 0:
		return append(all, s)
	case s.bytes > all[i].bytes:
		s.bytes, s.Allocated = s.bytes+all[i].bytes, s.Allocated+all[i].Allocated
		all[i] = s
	default:
		all[i].bytes, all[i].Allocated = all[i].bytes+s.bytes, all[i].Allocated+s.Allocated
	}
	return all
}

// largestAvoidable returns no suspect if none is large enough. The first so many are the process's own.
func (q *diagnosis) largestAvoidable(all []suspect, own int, state *stateNeed, cause string) (root suspect) {
	missing := max(q.request(), state.bytes()-usedIn(state.blocks)-usedIn(q.left))
	gain := orZero(q.split.Free)
	if hitOwnLimit(q.OOM) {
		gain = 0 // the limit is one of the suspects
	}
	for _, s := range all {
		gain += s.bytes
	}
	if gain < missing {
		return root
	}
	rising := q.risingBytes(state)
	for i, s := range all {
		matters := q.isLarge(s.bytes) && (s.bytes*leastOfStep >= rising || s.root != RootLimit && q.hasFitBefore() && !q.hasSummedGraphs)
		if s.root == RootFragmentation {
			matters = (cause == causeFragmentation || q.isStarvedByCache() || s.bytes >= q.request()) && s.bytes*leastCacheOfCard >= q.card() && s.bytes*leastOfStep >= rising
		}
		// A higher limit only delays what the program does wrong.
		if isDelay := s.root == RootLimit && i >= own && root.root != "" && root.root != RootFragmentation; matters && !isDelay && s.bytes > root.bytes {
			root = s
		}
	}
	return root
}

// card is the memory that the suspects share: the whole card, or what an allocator's limit leaves of it.
func (q *diagnosis) card() int64 {
	if q.Capacity == 0 || hitOwnLimit(q.OOM) {
		return q.split.Used + q.split.Cached
	}
	return q.Capacity
}

func (q *diagnosis) isLarge(size int64) bool { return size >= q.card()/leastOfCard }

// risingBytes is what the process was building up when it failed. Data that was placed once, at another line, is not part of that.
func (q *diagnosis) risingBytes(state *stateNeed) int64 {
	if state.isLoading {
		return state.weights
	}
	isReused := map[layerOp]bool{}
	for _, a := range q.accounts {
		if a.Allocated.Objects > a.InUse.Objects {
			isReused[q.opOf(a.Origin)] = true
		}
	}
	return q.request() + usedBytes(q.left, func(e *query.Entry) bool {
		return e.Path.Category != stacks.Other || isReused[q.opOf(e.Origin)] || e.Path.Place() == q.asked.Place()
	})
}

// hasFitBefore reports whether the same request has been made and freed in several earlier steps. So the step does fit,
// and even a part that is small beside it can be what has changed.
func (q *diagnosis) hasFitBefore() bool {
	var freed snapshot.Amount
	for _, a := range q.accounts {
		if a.Size >= q.Size && q.opOf(a.Origin) == q.opOf(q.Origin) {
			freed.Add(a.Allocated.Minus(a.InUse))
		}
	}
	return freed.Objects >= 2
}

// hadRoom reports whether a reading of NVML from another moment leaves room for the request of an allocator that did not ask CUDA.
func (q *diagnosis) hadRoom() bool {
	return q.Free == nil && q.split.Free != nil && q.request() <= *q.split.Free && q.Allocator != allocators.CUDA && q.ArenaSize == 0 &&
		*q.split.Free*nearlyFull > q.Capacity
}

// isStateTooLarge also holds if the state fits, but leaves next to nothing for a step.
func (q *diagnosis) isStateTooLarge(state *stateNeed) bool {
	step := usedIn(q.left)
	switch {
	case q.Capacity > 0 && state.bytes() > q.usable():
		return true
	case state.isLoading:
		return state.bytes() > step
	case state.isPartial || q.asked.Category == stacks.Optimizer:
		return state.bytes() > step && !q.isLarge(step)
	default:
		return state.bytes() > q.card()/2 && !q.isLarge(step+q.request())
	}
}

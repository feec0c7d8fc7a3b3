package findings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// leftover is finished work of one sort.
type leftover struct {
	suspect
	sort leftoverSort
}

type leftoverSort uint8

const (
	savedException leftoverSort = iota
	oldModel
	loadedCheckpoint
	previousStep
)

func (l *leftover) isUnder(part string) bool {
	return len(l.Holders) > 0 && strings.Contains(l.Holders[0].Path, part)
}

func (l *leftover) cachedFunction() string {
	_, rest, _ := strings.Cut(l.Holders[0].Path, lruCachePart)
	name, _, _ := strings.Cut(rest, "}")
	return name
}

func leftoverRow(code string, when func(*leftover) bool, text func(*leftover) string) remedy[*leftover] {
	return remedy[*leftover]{code, when, text, func(l *leftover) int64 { return l.bytes }}
}

var staleRemedies = remedies(
	leftoverRow("retry_outside_except", func(l *leftover) bool { return l.sort == savedException && l.isBeingHandled() },
		says[*leftover]("Try again after the except block, not inside it. The exception is alive until that block ends.")),
	leftoverRow("drop_exception", func(l *leftover) bool { return l.sort == savedException && !l.isBeingHandled() },
		says[*leftover]("Keep the text of the error, as from str(error), and not the exception. Or call traceback.clear_frames() on its traceback.")),
	leftoverRow("clear_lru_cache", func(l *leftover) bool { return l.isUnder(lruCachePart) }, func(l *leftover) string {
		return fmt.Sprintf("Call %s.cache_clear() when you are done with the model, or remove that cache. It keeps its arguments, even self.", l.cachedFunction())
	}),
	leftoverRow("delete_old_model", func(l *leftover) bool { return l.sort == oldModel && !l.isUnder(lruCachePart) }, func(l *leftover) string {
		return fmt.Sprintf("If you are done with the old model, drop %s and any optimizer for it before you make the new one.", l.holderName("it"))
	}),
	leftoverRow("load_checkpoint_to_cpu", func(l *leftover) bool { return l.sort == loadedCheckpoint },
		says[*leftover]("Pass map_location=\"cpu\" to torch.load(), or delete the checkpoint after load_state_dict().")),
	leftoverRow("delete_previous_output", func(l *leftover) bool { return l.sort == previousStep }, func(l *leftover) string {
		return fmt.Sprintf("Drop %s at the end of each step, as with del, or move the step into a function.", l.holderName("the model's output"))
	}),
)

// isBeingHandled reports whether an except block holds the exception, with or without a name for it.
func (l *leftover) isBeingHandled() bool { return l.isUnder(handledPart) }

// stale makes a suspect. The sentence has a place for the size.
func (q *diagnosis) stale(sort leftoverSort, blocks query.View, sentence string) suspect {
	l := &leftover{q.suspectOf(RootStale, blocks), sort}
	l.what, l.advice = fmt.Sprintf(sentence, quantity.Bytes(l.bytes)), advise(staleRemedies, l)
	if holder := l.holderName(""); l.isUnder(lruCachePart) {
		l.what += " The lru_cache of " + l.cachedFunction() + " holds it."
	} else if holder != "" {
		l.what += " It is held by " + holder + "."
	}
	return l.suspect
}

// walkedFailures is how many failures of a process get a walk of their own for certain.
const walkedFailures = 3

// savedException is what the frames of a traceback hold.
func (q *diagnosis) savedException() suspect {
	// If the holders were read only as the program ended, the failure's own exception has the running step.
	mayBeOwn := len(q.recording.FailedCalls) > walkedFailures &&
		!slices.ContainsFunc(q.left, func(e query.Entry) bool { return runningRoot.MatchString(string(pathOf(&e).Root())) })
	return q.stale(savedException, q.claim(func(e *query.Entry) bool {
		return pathHas(e, tracebackPart) && (!mayBeOwn || pathOf(e).Root() != "sys") || pathHas(e, "last_traceback") && !mayBeOwn
	}), "An earlier exception keeps the variables of the calls that it ended, which have %s.")
}

// oldModel is a model that had already run when another was made. Models that are made together, such as a teacher
// and its student, are all in use. Once the new model runs, the old one counts only if the new one is of the same kind.
func (q *diagnosis) oldModel() suspect {
	budgets, roots := maps.Clone(q.usedWeights), map[holders.Path]bool{}
	// A copy, as for an average or the best weights so far, is made of a model that is in use.
	isLoading := makesWeights(q.asked) && !slices.ContainsFunc(q.asked.Frames(), func(f stacks.Frame) bool { return f.Function == "deepcopy" })
	weights := q.left.Where(func(e *query.Entry) bool { return makesWeights(q.recording.Stacks.Of(e.Origin)) })
	// An old model is whole, so it is at least as large as one that is being made.
	for _, g := range query.GroupBy(weights, func(e *query.Entry) holders.Path { return pathOf(e).Root() }) {
		trial, old := maps.Clone(budgets), int64(0)
		for i := range weights {
			if e := &weights[i]; pathOf(e).Root() == g.Key {
				old += spendOn(trial, e)
			}
		}
		if !q.hasHolders || 10*old >= 9*g.Used.Bytes && !q.isRunning(g.Key) {
			budgets, roots[g.Key] = trial, true
		}
	}
	budgets, before := maps.Clone(q.usedWeights), slices.Clone(q.left)
	blocks := q.claimBytes(func(e *query.Entry) int64 {
		if roots[pathOf(e).Root()] {
			return spendOn(budgets, e)
		}
		return 0
	})
	if len(blocks) == 0 || !isLoading && !isSameKind(blocks, q.left) {
		q.left = before
		return suspect{}
	}
	built := mainStack(blocks)
	blocks = append(blocks, q.claim(func(e *query.Entry) bool {
		return q.hasHolders && roots[pathOf(e).Root()] || isLoading && inCategory(stacks.Gradients, stacks.Optimizer)(e)
	})...)
	s := q.stale(oldModel, blocks, "An old model, which ran before the new one was made, has %s.")
	s.Stack = built
	return s
}

func spendOn(budgets map[weightKind]int64, e *query.Entry) int64 {
	kind := weightKind{e.Stack, e.Size}
	budget, has := budgets[kind]
	if !has {
		return 0
	}
	size := spend(&budget, e)
	budgets[kind] = budget
	return size
}

// isRunning reports whether a root is a variable of a model that is being made or called.
func (q *diagnosis) isRunning(root holders.Path) bool {
	return root == holders.Native || strings.HasPrefix(string(root), "{local self in Module.")
}

// isSameKind reports whether most of some weights have a twin among the other blocks: one of the same size, made in the same way.
func isSameKind(weights, others query.View) bool {
	type making struct {
		leaf *stacks.Location
		size uint64
	}
	makingOf := func(e *query.Entry) (m making) {
		if m.size = e.Size; len(e.Path.Locations) > 0 {
			m.leaf = e.Path.Locations[0]
		}
		return m
	}
	twins := map[making]int64{}
	for _, e := range others.Where(inCategory(stacks.Parameters)) {
		twins[makingOf(&e)] += e.InUse.Bytes
	}
	var matched int64
	for i := range weights {
		m := makingOf(&weights[i])
		size := min(twins[m], weights[i].InUse.Bytes)
		twins[m], matched = twins[m]-size, matched+size
	}
	// There may be several old models beside one new one.
	newer := usedBytes(others, inCategory(stacks.Parameters))
	return 2*matched > usedIn(weights) || matched > 0 && 10*matched >= 9*newer
}

// loadedCheckpoint is tensors from torch.load that no model has taken, and that are a second copy of a model's state.
func (q *diagnosis) loadedCheckpoint() suspect {
	isLoaded := func(e *query.Entry) bool { return !isModelState(e) && inTorchLoad(e.Path) }
	isLikeWeights := q.sizesOfWeights()
	loaded := q.left.Where(isLoaded)
	if inTorchLoad(q.asked) || 2*usedBytes(loaded, func(e *query.Entry) bool { return isLikeWeights(e.Size) }) <= usedIn(loaded) {
		return suspect{}
	}
	return q.stale(loadedCheckpoint, q.claim(isLoaded), "A checkpoint that was loaded onto the GPU has %s beside the model's own copy.")
}

func inTorchLoad(s *stacks.Stack) bool {
	return slices.ContainsFunc(s.Frames(), loadsCheckpoint)
}

// previousStep is the output of the last pass, which its variable holds until the running pass returns.
func (q *diagnosis) previousStep() suspect {
	blocks, _ := q.claimPasses(1)
	return q.stale(previousStep, blocks, "The output of the previous step still has %s while the next one runs.")
}

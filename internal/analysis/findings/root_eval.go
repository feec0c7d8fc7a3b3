package findings

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

var noGradRemedies = remedies(remedy[int64]{
	code:  "no_grad",
	text:  says[int64]("If no backward pass follows, call the model inside `with torch.no_grad():`. model.eval() alone does not turn autograd off."),
	saves: func(saved int64) int64 { return saved },
})

// A program's own names are weak evidence. They only decide between cases that look the same in every other way.
var (
	evaluates = regexp.MustCompile(`(?i)eval|valid|predict|infer|generate|(^|[._])(test|val)($|_)`)
	trains    = regexp.MustCompile(`(?i)train(_|ing|$)|(^|[._])fit($|_)|fine_?tune`)
)

// purpose returns evaluates or trains, whichever the innermost telling name of a caller matches, or nil.
func (c *modelCall) purpose() *regexp.Regexp {
	for _, frame := range c.callers {
		for _, purpose := range []*regexp.Regexp{evaluates, trains} {
			if purpose.MatchString(frame.Function) {
				return purpose
			}
		}
	}
	return nil
}

func isSaved(e *query.Entry) bool { return pathHas(e, savedPart) }

// graphCall returns the call of a model that has the most of a step's memory, and that memory.
func (q *inquiry) graphCall() (*modelCall, query.View) {
	for _, g := range query.GroupBy(q.left.Where(inCategory(stacks.Activations)), q.callOf) {
		if g.Key != nil {
			return g.Key, q.left.Where(func(e *query.Entry) bool { return e.Path.Category == stacks.Activations && q.callOf(e) == g.Key })
		}
	}
	return nil, nil
}

// noBackward is what autograd saved in a model that is only being evaluated.
func (q *inquiry) noBackward() suspect {
	c, blocks := q.graphCall()
	if c == nil || !q.isInEvalMode(blocks) || q.mayTrain(c) {
		return suspect{}
	}
	s := q.suspectOf(RootNoBackward, q.claim(func(e *query.Entry) bool { return isSaved(e) && (q.callOf(e) == c || q.callOf(e) == nil) }))
	s.what = fmt.Sprintf("The model is in eval mode, but autograd is on, and has saved %s of activations for a backward pass.", quantity.Bytes(s.bytes))
	s.advice = advise(noGradRemedies, s.bytes)
	return s
}

// isInEvalMode reports whether all that can be trained of the model that made some activations is in evaluation mode.
// If several models have layers of the same names, it must hold for all of them.
func (q *inquiry) isInEvalMode(activations query.View) bool {
	type layer struct{ module, class string }
	ran, models := map[layer]bool{}, map[holders.Path]bool{}
	for _, e := range activations {
		ran[layer{e.Labels.Get(event.ModuleLabel), e.Labels.Get(event.ModuleClassLabel)}] = true
	}
	trainable := q.left.Where(func(e *query.Entry) bool { return e.Holding != nil && e.Holding.Trainable })
	for _, e := range trainable {
		if ran[layer{e.Holding.Module, e.Holding.ModuleClass}] {
			models[pathOf(&e).Root()] = true
		}
	}
	return len(trainable) > 0 && !slices.ContainsFunc(trainable, func(e query.Entry) bool {
		return !e.Holding.Eval && (len(models) == 0 || models[pathOf(&e).Root()])
	})
}

// mayTrain reports whether a backward pass may follow a call of a model that is in evaluation mode.
// A model from from_pretrained is in that mode, and some programs train it so.
func (q *inquiry) mayTrain(c *modelCall) bool {
	switch {
	case q.asked.Category == stacks.Gradients:
		return true
	case len(c.backward) > 0:
		return !q.wasInTrainMode()
	case q.hasRunBackward():
		return c.purpose() == trains && !q.wasInTrainMode()
	default:
		return c.purpose() == trains || c.purpose() == nil && q.hasOptimizer()
	}
}

func (q *inquiry) hasRunBackward() bool {
	return slices.ContainsFunc(q.accounts, func(a snapshot.Sample) bool {
		return a.Allocated.Objects > 0 && q.recording.Stacks.Of(a.Origin).Category == stacks.Gradients
	})
}

// wasInTrainMode reports whether an earlier walk saw gradients or an optimizer's state beside a model in training mode.
// The program then chooses the mode on purpose. A model that has only just been built is in training mode too.
func (q *inquiry) wasInTrainMode() bool {
	return slices.ContainsFunc(q.recording.Censuses, func(c snapshot.Census) bool {
		has := func(test func(snapshot.Share) bool) bool { return slices.ContainsFunc(c.Shares, test) }
		return c.Process == q.Process && c.Time < q.Time && has(func(s snapshot.Share) bool { return s.Trainable && !s.Eval }) &&
			has(func(s snapshot.Share) bool { return s.Category == stacks.Gradients || s.Category == stacks.Optimizer })
	})
}

func (q *inquiry) hasOptimizer() bool {
	return slices.ContainsFunc(q.held.View, func(e query.Entry) bool {
		return e.Process == q.Process && e.Holding != nil && e.Holding.Optimizer != ""
	})
}

// graphLayers is from how many layers activations must be alive at once to show that autograd is on.
const graphLayers = 6

// hasUnusedGraph reports whether most of a step's memory is a graph from a call that no backward pass has ever gone through.
func (q *inquiry) hasUnusedGraph(step int64) (*modelCall, bool) {
	c, blocks := q.graphCall()
	if c == nil || len(c.backward) > 0 || q.asked.Category == stacks.Gradients {
		return nil, false
	}
	if q.hasHolders {
		return c, 2*usedBytes(blocks, isSaved) > step
	}
	layers := query.GroupBy(blocks, func(e *query.Entry) string { return e.Labels.Get(event.ModuleLabel) })
	return c, len(layers) >= graphLayers && 2*usedIn(blocks) > step
}

// doubtfulGraph returns a question if a step may be either training or an evaluation that has autograd on.
func (q *inquiry) doubtfulGraph(step int64, state *stateNeed) *openQuestion {
	c, isUnused := q.hasUnusedGraph(step)
	if !isUnused || c.purpose() == trains {
		return nil
	}
	_, blocks := q.graphCall()
	switch size := quantity.Bytes(usedIn(blocks)); {
	case q.isInEvalMode(blocks):
		return &openQuestion{
			"Autograd has saved " + size + " for a model that is in eval mode but has an optimizer, so a backward pass may or may not follow.",
			slices.Concat(advise(noGradRemedies, 0), q.stepAdvice(state)),
		}
	case !q.hasHolders && (q.hasRunBackward() || c.purpose() == evaluates):
		return &openQuestion{
			size + " of activations are from a call that no backward pass has gone through. Without holders, the model's mode is not known.",
			slices.Concat(advise(noGradRemedies, 0), advise(noHoldersRemedies, q)),
		}
	}
	return nil
}

var noHoldersRemedies = remedies(remedy[*inquiry]{
	code: "read_holders_at_failure", text: says[*inquiry]("Run it again without --no-holders, or give the agent --holders."),
})

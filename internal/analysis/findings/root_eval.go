package findings

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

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

// tellingNames are weak evidence. They only decide between cases that look the same in every other way.
var tellingNames = []*regexp.Regexp{
	toEvaluate: regexp.MustCompile(`(?i)(^|[._])(eval(uate|uation)?|val(id|idate|idation)?|predict(ions?)?|infer(ence)?|generate|test)($|_)`),
	toTrain:    regexp.MustCompile(`(?i)(^|[._])(train(ing)?|fit|fine_?tune)($|_)`),
}

// intentByName goes by the innermost caller that has a telling name.
func (c *modelCall) intentByName() intent {
	for _, frame := range c.callers {
		switch evaluates, trains := tellingNames[toEvaluate].MatchString(frame.Function), tellingNames[toTrain].MatchString(frame.Function); {
		case evaluates && trains:
			return unclear
		case evaluates:
			return toEvaluate
		case trains:
			return toTrain
		}
	}
	return unclear
}

// graphCall returns the call of a model that has the most of a step's memory, and that memory.
func (q *diagnosis) graphCall() (*modelCall, query.View) {
	for _, g := range query.GroupBy(q.left.Where(inCategory(stacks.Activations)), q.callOf) {
		if g.Key != nil {
			return g.Key, q.left.Where(func(e *query.Entry) bool { return e.Path.Category == stacks.Activations && q.callOf(e) == g.Key })
		}
	}
	return nil, nil
}

// noBackward is what autograd saved in a model that is only being evaluated.
func (q *diagnosis) noBackward() suspect {
	c, blocks := q.graphCall()
	if c == nil || !q.isInEvalMode(blocks) || q.intentOf(c, blocks) != toEvaluate {
		return suspect{}
	}
	s := q.suspectOf(RootNoBackward, q.claim(func(e *query.Entry) bool { return isSaved(e) && (q.callOf(e) == c || q.callOf(e) == nil) }))
	s.what = fmt.Sprintf("The model is in eval mode, but autograd is on, and has saved %s of activations for a backward pass.", quantity.Bytes(s.bytes))
	s.advice = advise(noGradRemedies, s.bytes)
	return s
}

// weightsBehind returns the trainable weights of the model that made some activations. That is the one that has the most of
// their layers. If several have as many, as a model and its copy do, it returns the weights of all of them.
func (q *diagnosis) weightsBehind(activations query.View) query.View {
	type layer struct{ module, class string }
	ran, layersOf, most := map[layer]bool{}, map[holders.Path]map[layer]bool{}, 0
	for _, e := range activations {
		ran[layer{e.Labels.Get(event.ModuleLabel), e.Labels.Get(event.ModuleClassLabel)}] = true
	}
	trainable := q.own.Where(func(e *query.Entry) bool { return e.Holding != nil && e.Holding.Trainable })
	for _, e := range trainable {
		if l, model := (layer{e.Holding.Module, e.Holding.ModuleClass}), pathOf(&e).Root(); ran[l] {
			if layersOf[model] == nil {
				layersOf[model] = map[layer]bool{}
			}
			layersOf[model][l] = true
			most = max(most, len(layersOf[model]))
		}
	}
	return trainable.Where(func(e *query.Entry) bool { return len(layersOf[pathOf(e).Root()]) == most })
}

// isInEvalMode reports whether all that can be trained of the model that made some activations is in evaluation mode.
func (q *diagnosis) isInEvalMode(activations query.View) bool {
	weights := q.weightsBehind(activations)
	return len(weights) > 0 && !slices.ContainsFunc(weights, func(e query.Entry) bool { return !e.Holding.Eval })
}

func isOptimized(e query.Entry) bool { return e.Holding != nil && e.Holding.Optimizer != "" }

// hasEvaluatedCopy reports whether some activations may be from a whole model that is in evaluation mode and in no optimizer.
func (q *diagnosis) hasEvaluatedCopy(activations query.View) bool {
	isTrained := map[holders.Path]bool{}
	for _, e := range q.weightsBehind(activations) {
		model := pathOf(&e).Root()
		isTrained[model] = isTrained[model] || !e.Holding.Eval || isOptimized(e)
	}
	return slices.Contains(slices.Collect(maps.Values(isTrained)), false)
}

// isTeacher reports whether a model is in no optimizer, and no gradient needs to pass through it to a model that has run before it.
func (q *diagnosis) isTeacher(c *modelCall, activations query.View) bool {
	return !slices.ContainsFunc(q.weightsBehind(activations), isOptimized) &&
		!slices.ContainsFunc(q.own, func(e query.Entry) bool { return isSaved(&e) && q.callOf(&e) != nil && q.callOf(&e) != c })
}

// intent says whether a backward pass was going to follow a forward pass.
type intent uint8

const (
	unclear intent = iota
	toTrain
	toEvaluate
)

// intentOf is for a call of a model that is in evaluation mode. A model from from_pretrained is in that mode, and some programs train it so.
func (q *diagnosis) intentOf(c *modelCall, activations query.View) intent {
	switch {
	case q.asked.Category == stacks.Gradients:
		return toTrain
	case len(c.backward) == 0 && q.hasRunBackward():
		return toEvaluate
	case len(c.backward) == 0 && !q.hasOptimizer():
		return cmp.Or(c.intentByName(), toEvaluate)
	case len(c.backward) == 0 && q.isTeacher(c, activations):
		return toEvaluate
	case len(c.backward) == 0:
		return c.intentByName()
	// The same line trains. If it did that in training mode, the program has changed the mode on purpose.
	case c.hasOpIn("/torch/nn/functional.py dropout"):
		return toEvaluate
	case c.hasOpIn("/transformers/"):
		return cmp.Or(q.intentByEarlierMode(), toTrain)
	default:
		return q.intentByEarlierMode()
	}
}

// hasOpIn reports whether a frame of some op has a text in its file and function, which have a space between them.
func (c *modelCall) hasOpIn(text string) bool {
	for op := range c.ops {
		if slices.ContainsFunc(op.stack.Frames(), func(f stacks.Frame) bool { return strings.Contains(f.File+" "+f.Function, text) }) {
			return true
		}
	}
	return false
}

func (q *diagnosis) hasRunBackward() bool {
	return slices.ContainsFunc(q.accounts, func(a snapshot.Sample) bool {
		return a.Allocated.Objects > 0 && q.recording.Stacks.Of(a.Origin).Category == stacks.Gradients
	})
}

// intentByEarlierMode goes by the walks that saw gradients or an optimizer's state. Any model is in training mode when it has just been built.
func (q *diagnosis) intentByEarlierMode() (found intent) {
	for _, c := range q.recording.Censuses {
		has := func(test func(snapshot.Share) bool) bool { return slices.ContainsFunc(c.Shares, test) }
		switch {
		case c.Process != q.Process || c.Time >= q.Time:
		case !has(func(s snapshot.Share) bool { return s.Category == stacks.Gradients || s.Category == stacks.Optimizer }):
		case has(func(s snapshot.Share) bool { return s.Trainable && !s.Eval }):
			return toEvaluate
		case has(func(s snapshot.Share) bool { return s.Category == stacks.Gradients }):
			found = toTrain
		}
	}
	return found
}

func (q *diagnosis) hasOptimizer() bool { return slices.ContainsFunc(q.own, isOptimized) }

// graphLayers is from how many layers activations must be alive at once to show that autograd is on.
const graphLayers = 6

// mainGraph returns the call whose graph has most of a step's memory, or nil, and the activations of that call.
func (q *diagnosis) mainGraph() (*modelCall, query.View) {
	c, blocks := q.graphCall()
	if c == nil || q.asked.Category == stacks.Gradients {
		return nil, nil
	}
	graph := blocks.Where(isSaved)
	if !q.hasHolders {
		ran := map[string]bool{}
		for op := range c.ops {
			ran[op.module] = true
		}
		// Without autograd, only the running layers have memory.
		alive := len(query.GroupBy(blocks, func(e *query.Entry) string { return e.Labels.Get(event.ModuleLabel) }))
		if alive >= graphLayers && 3*alive >= len(ran) {
			graph = blocks
		}
	}
	if 2*usedIn(graph) <= usedIn(q.left) {
		return nil, nil
	}
	return c, blocks
}

// doubtfulGraph returns a question if a step may be either training or an evaluation that has autograd on.
func (q *diagnosis) doubtfulGraph(state *stateNeed) *openQuestion {
	c, blocks := q.mainGraph()
	switch size := quantity.Bytes(usedIn(blocks)); {
	case c == nil:
	case q.isInEvalMode(blocks) && q.intentOf(c, blocks) == unclear:
		return &openQuestion{
			"Autograd has saved " + size + " for a model that is in eval mode but has an optimizer, so a backward pass may or may not follow.",
			slices.Concat(advise(noGradRemedies, 0), q.stepAdvice(state)),
		}
	case len(c.backward) == 0 && !q.isInEvalMode(blocks) && q.hasEvaluatedCopy(blocks):
		return &openQuestion{
			"Autograd has saved " + size + " for one of two models with the same layers. One is in eval mode and has no optimizer, so it may need no backward pass.",
			slices.Concat(advise(noGradRemedies, 0), q.stepAdvice(state)),
		}
	case !q.hasHolders && len(c.backward) == 0 && c.intentByName() != toTrain && (q.hasRunBackward() || c.intentByName() == toEvaluate):
		return &openQuestion{
			size + " of activations are from a call that no backward pass has gone through. Without holders, the model's mode is not known.",
			append(advise(noGradRemedies, 0), readHolders),
		}
	}
	return nil
}

var readHolders = Advice{Code: "read_holders", Text: howToReadHolders}

const howToReadHolders = "A run that reads the Python heap would tell more. Leave out --no-holders, or see the note that says why it was not read."

package findings

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
)

// summedGraphs is the graphs of several passes of a model in training mode, which wait for one backward pass. They grow like a
// leak, as in backpropagation through time, but the program needs them.
type summedGraphs struct {
	suspect
	blocks query.View
	passes int64
	// isSure is false if no backward pass has run yet, so that the passes may also be an evaluation.
	isSure bool
}

// claimSummedGraphs returns nil if there are none.
func (q *diagnosis) claimSummedGraphs() *summedGraphs {
	c, activations := q.graphCall()
	if c == nil || q.layersAlike() || q.isInEvalMode(activations) || c.intentByName() == toEvaluate {
		return nil
	}
	isWaiting := func(e *query.Entry) bool { return isSaved(e) && c.outlivesCall(e) }
	alive := map[layerOp]int64{}
	for _, e := range activations.Where(isWaiting) {
		alive[q.opOf(e.Origin)] += e.InUse.Objects
	}
	g := &summedGraphs{passes: lowerMedian(slices.Collect(maps.Values(alive))), isSure: len(c.backward) > 0 || c.intentByName() == toTrain}
	// Graphs that a backward pass has gone through are kept by retain_graph, which is a leak.
	unfinished := c.passes() - lowerMedian(slices.Collect(maps.Values(c.backward)))
	isFirstWindow := !q.hasRunBackward() && slices.ContainsFunc(q.weightsBehind(activations), isOptimized)
	if g.passes < 2 || 2*unfinished <= g.passes+1 || len(c.backward) == 0 && !isFirstWindow {
		return nil
	}
	g.blocks = q.claim(isWaiting)
	g.suspect = q.suspectOf(RootWorkingSet, g.blocks)
	g.what = fmt.Sprintf("The autograd graphs of %d passes of the model have %s, and wait in %s for a backward pass.",
		g.passes, quantity.Bytes(g.bytes), g.holderName("a variable"))
	return g
}

var summedGraphRemedies = remedies(remedy[*summedGraphs]{
	code: "backward_sooner",
	text: says[*summedGraphs]("Call backward() after fewer passes: for each small batch, or for a shorter part of the sequence, with its state detached."),
})

// explain makes the working set's words and advice those of the graphs. It withdraws the findings that took them for a leak.
func (g *summedGraphs) explain(q *diagnosis, step suspect) (suspect, *openQuestion) {
	sooner := advise(summedGraphRemedies, g)
	if !g.isSure {
		return step, &openQuestion{g.what + " None has run yet, so they may be needed, or they may be a leak.", append(sooner, advise(noGradRemedies, 0)...)}
	}
	for i := range q.others {
		if f := &q.others[i]; q.isBeside(f) && (f.Kind == Leak || f.Evidence.Uncertain) && len(f.Holders) > 0 && strings.Contains(f.Holders[0].Path, savedPart) {
			f.isWithdrawn = true
		}
	}
	step.what, step.Origin, step.advice = g.what, g.Origin, append(sooner, step.advice...)
	return step, nil
}

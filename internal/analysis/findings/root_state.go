package findings

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// stateNeed is the memory that a model needs at any batch size, with the part that was not yet allocated at the failure.
type stateNeed struct {
	weights, gradients, optimizer, temporaries int64
	// blocks has what was allocated.
	blocks query.View
	// isLoading says that the request was for weights. How many more would have followed is not known.
	isLoading bool
	// isPartial says that the request was for a gradient, and that it is not known which other weights get one.
	isPartial bool
}

func (n *stateNeed) bytes() int64 { return n.weights + n.gradients + n.optimizer + n.temporaries }

// optimizerSlots says how many tensors of a parameter's size each of PyTorch's optimizers keeps by default.
var optimizerSlots = map[string]int64{
	"adam": 2, "adamw": 2, "nadam": 2, "radam": 2, "adamax": 2, "adadelta": 2, "rprop": 2, "adagrad": 1, "rmsprop": 1, "asgd": 1,
}

// blockSlack is how much larger than its tensor a block can be. PyTorch does not split off a smaller rest of a large block.
const blockSlack = 1 << 20

// sizesOfWeights returns a test for blocks that are as large as some weight.
func (q *diagnosis) sizesOfWeights() func(size uint64) bool {
	var sizes []uint64
	for _, e := range q.left.Where(inCategory(stacks.Parameters)) {
		sizes = append(sizes, e.Size)
	}
	slices.Sort(sizes)
	return func(size uint64) bool {
		var slack uint64
		if size > blockSlack {
			slack = blockSlack
		}
		i, _ := slices.BinarySearch(sizes, size-slack)
		return i < len(sizes) && sizes[i] <= size+slack
	}
}

// claimState takes the weights, their gradients and what an optimizer has made.
func (q *diagnosis) claimState() *stateNeed {
	n, isLikeWeights := &stateNeed{isLoading: q.asked.Category == stacks.Parameters || makesWeights(q.asked)}, q.sizesOfWeights()
	take := func(test func(*query.Entry) bool) int64 {
		blocks := q.claim(test)
		n.blocks = append(n.blocks, blocks...)
		return usedIn(blocks)
	}
	trainable, optimized, state := q.foreseeTraining()
	n.weights = take(func(e *query.Entry) bool { return e.Path.Category == stacks.Parameters || makesWeights(e.Path) })
	// Without holders, all of a backward pass has the category of gradients.
	n.gradients = take(func(e *query.Entry) bool {
		return e.Path.Category == stacks.Gradients && (q.hasHolders || isLikeWeights(e.Size))
	})
	n.optimizer = take(inCategory(stacks.Optimizer))
	n.temporaries = take(func(e *query.Entry) bool { return q.recording.Stacks.Of(e.Origin).Category == stacks.Optimizer })

	switch {
	case n.isLoading:
		n.weights += q.request()
	case q.asked.Category == stacks.Optimizer:
		n.foreseeStep(q.asked, q.request())
	case n.optimizer > 0: // a whole step has fit
	case optimized > 0:
		n.gradients, n.optimizer = max(n.gradients, optimized), state
	case q.asked.Category != stacks.Gradients:
	case trainable > 0:
		n.gradients = max(n.gradients, trainable)
	case isLikeWeights(q.Size):
		n.gradients, n.isPartial = n.gradients+q.request(), true
	}
	return n
}

// foreseeTraining returns the size of the weights that get a gradient, of those that an optimizer has, and of the state that it will make.
// For the first, it takes the largest model, since the others may not be trained.
func (q *diagnosis) foreseeTraining() (trainable, optimized, state int64) {
	byModel := map[holders.Path]int64{}
	for _, e := range q.left {
		if h := e.Holding; h != nil && h.Trainable {
			byModel[h.Path.Root()] += e.InUse.Bytes
			if trainable = max(trainable, byModel[h.Path.Root()]); h.Optimizer != "" {
				optimized, state = optimized+e.InUse.Bytes, state+e.InUse.Bytes*optimizerSlots[strings.ToLower(h.Optimizer)]
			}
		}
	}
	return trainable, optimized, state
}

// foreseeStep adds what the rest of an optimizer's step would have allocated. By then, each weight that is trained has its gradient.
func (n *stateNeed) foreseeStep(asked *stacks.Stack, request int64) {
	var state int64
	for _, frame := range asked.Frames() {
		if strings.Contains(frame.File, "/torch/optim/") {
			state = max(state, n.gradients*optimizerSlots[strings.TrimSuffix(path.Base(frame.File), ".py")])
		}
		// This path makes its temporaries for all parameters at once. Without holders, they count as state.
		if strings.HasPrefix(frame.Function, "_multi_tensor_") && state > 0 {
			n.temporaries, n.optimizer = max(n.optimizer+n.temporaries+request-state, n.gradients), state
			return
		}
	}
	if n.temporaries > 0 {
		n.temporaries += request
	} else {
		n.optimizer = max(n.optimizer+request, state)
	}
}

func (q *diagnosis) modelState(n *stateNeed) suspect {
	s := q.suspectOf(RootModelState, n.blocks)
	if weights := n.blocks.Where(inCategory(stacks.Parameters)); len(weights) > 0 {
		s.Stack = mainStack(weights)
	}
	var parts []string
	for _, part := range []struct {
		name  string
		bytes int64
	}{{"weights", n.weights}, {"gradients", n.gradients}, {"optimizer state", n.optimizer}, {"the optimizer's temporaries", n.temporaries}} {
		if part.bytes > 0 {
			parts = append(parts, part.name+" "+quantity.Bytes(part.bytes))
		}
	}
	s.bytes, s.advice = n.bytes(), q.stateAdvice(n)
	s.what = fmt.Sprintf("About %s is needed at any batch size: %s.", roughly(s.bytes), strings.Join(parts, ", "))
	if n.isLoading && len(parts) == 1 {
		s.what = fmt.Sprintf("The weights alone do not fit, at any batch size: they need at least %s, and were still being loaded.", quantity.Bytes(s.bytes))
	} else if n.isLoading || n.isPartial {
		s.what = strings.Replace(s.what, "About", "At least", 1)
	}
	return s
}

// roughly writes an estimate, which is not worth more than two digits.
func roughly(size int64) string {
	const gib = 1 << 30
	switch {
	case size >= 10*gib:
		return fmt.Sprintf("%.0f GiB", float64(size)/gib)
	case size >= gib:
		return fmt.Sprintf("%.1f GiB", float64(size)/gib)
	default:
		return quantity.Bytes(size)
	}
}

// workingSet is all that no other suspect has claimed, with the request.
func (q *diagnosis) workingSet(n *stateNeed) suspect {
	s := q.suspectOf(RootWorkingSet, q.left)
	held := s.bytes
	s.bytes, s.advice = held+q.request(), q.stepAdvice(n)
	switch {
	case held < q.request():
		s.what, s.Origin = "Most of that is one request.", Origin{}
	case len(n.blocks) > 0:
		s.what = fmt.Sprintf("One step already had %s beside the model, and asked for more.", quantity.Bytes(held))
	default:
		s.what = fmt.Sprintf("The program had %s in use at one time, and asked for more.", quantity.Bytes(held))
	}
	if c, _ := q.mainGraph(); c != nil && len(c.backward) == 0 && !q.hasOptimizer() {
		s.advice = append(s.advice, advise(noGradRemedies, 0)...)
	}
	if held >= q.request() && q.lacksHolders() {
		s.what += " Without holders, vramprof cannot tell whether all of that is still needed."
		s.advice = append(s.advice, readHolders)
	}
	return s
}

package findings

import (
	"regexp"
	"slices"
	"sort"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// excuses lists the reasons why memory that rises until the end is no leak.
var excuses = []func(s *series, g growth) bool{
	(*series).isStreamsWorkspace,
	(*series).isBeingLoaded,
	(*series).followsInput,
	(*series).isTokens,
	(*series).isOnePassOfLayers,
	(*series).isOneForEachWeight,
	(*series).isCapturedOncePerSize,
	(*series).isBoundedByWeights,
	(*series).isUsedUp,
	// A doubt is not worth a finding if nothing is left of it.
	func(s *series, g growth) bool { return g.verdict == uncertain && s.isGone() },
	(*series).replacesOlderBlocks,
	func(s *series, _ growth) bool { return s.diesWithCall() },
	func(s *series, g growth) bool { return s.hasFreedMostOf(g) && s.isLibrarysResult() },
}

// isGone reports whether a site had nothing at the end, or at the failure.
func (s *series) isGone() bool { return s.held.Objects == 0 && s.atFailure == 0 }

func (s *series) hasFreedMostOf(g growth) bool {
	return 2*max(s.held.Bytes, s.atFailure) < g.gain.Bytes
}

// PyTorch keeps one workspace for each stream, and has a fixed number of streams.
func (s *series) isStreamsWorkspace(growth) bool {
	return s.shown.Category == stacks.Workspace && s.allocator == allocators.PyTorch
}

// Layers that are called one by one from a plain list have one name, so each call looks like a step.
func (s *series) isOnePassOfLayers(growth) bool {
	const ofOneLayer = 2
	return s.loop != nil && !s.isState && s.seen.isInGraph() && s.seen.alikeParameters >= max(s.loop.steps, ofOneLayer+1)
}

// sizesOfAModel is how many sizes tell a model's tensors from the results of a loop, where nothing is computed in between.
const sizesOfAModel = 3

// What stopped growing before a model's last call, and outside its loop, is data that was loaded for it.
// A model's state is made layer by layer. It leaks only if a model runs between the layers, so that there are many copies.
func (s *series) isBeingLoaded(g growth) bool {
	if s.loop != nil {
		return false
	}
	if !s.isState {
		isBeforeAModel := slices.ContainsFunc(s.life.loops, func(l *loop) bool { return l.active.to > s.active.to })
		return isBeforeAModel || g.isAlone && s.allocator != allocators.CUDA && len(s.sizes) >= sizesOfAModel && s.allocated.Objects >= 2*int64(len(s.sizes))
	}
	return s.language == stacks.Python && !slices.ContainsFunc(s.beside(), func(other *series) bool {
		return other.shown.Category == stacks.Activations && other.steps() >= stepsToLeak
	})
}

// A loop over a model's parameters, as for their moving average, makes a block of each one's size.
func (s *series) isOneForEachWeight(g growth) bool {
	if s.loop != nil && s.loop.steps >= stepsToDoubt || len(s.life.loops) == 0 {
		return false
	}
	alike, weights := map[uint64]bool{}, int64(0)
	for _, other := range s.life.series {
		if other.isState && other.shown.Category != stacks.Gradients {
			weights += other.allocated.Objects
			for _, blocks := range other.sizes {
				if s.sizes.has(blocks.size) {
					alike[blocks.size] = true
				}
			}
		}
	}
	return len(alike) > 1 && 2*len(alike) >= len(s.sizes) && g.gain.Objects <= 3*weights
}

// mostStates is the most tensors that a common optimizer keeps for one weight.
const mostStates = 3

// An optimizer makes its state for a weight when that is first trained, as when layers are unfrozen one by one.
// A model's state that is replaced by a larger one belongs to the next trial of a search.
func (s *series) isBoundedByWeights(g growth) bool {
	if s.isState && g.isBuffer {
		return true
	}
	isMadeForWeights := func(s *series) bool {
		return s.shown.Category == stacks.Optimizer || s.shown.Category == stacks.Gradients
	}
	if !s.isState || !isMadeForWeights(s) {
		return false
	}
	var weights int64
	for _, other := range s.life.peers {
		if other.isState && !isMadeForWeights(other) {
			if other.active.from > s.active.from || other.active.to > s.active.from+s.active.length()/2 {
				return false
			}
			weights += other.allocated.Bytes
		}
	}
	return g.gain.Bytes <= mostStates*weights
}

const smallestBlock = 512

// Results that are joined into one tensor after the loop, or that wait for its first backward pass, are freed once they have served.
func (s *series) isUsedUp(g growth) bool {
	if g.gain = s.withoutTemporaries(g); !s.hasFreedMostOf(g) {
		return false
	}
	// The smallest blocks are mostly padding, so what is joined from them is far smaller.
	isPadded := g.gain.Bytes <= smallestBlock*g.gain.Objects
	lastStep := s.active.to - s.active.length()/max(int64(g.steps), stepsToLeak)
	return s.life.firstBackward != nil && s.life.firstBackward.active.from >= lastStep ||
		!g.isBuffer && slices.ContainsFunc(s.life.joins(), func(j join) bool { return j.active.to >= s.active.to && (isPadded || 2*j.size >= g.gain.Bytes) })
}

// A loop that converts the items of a list frees an old block for each new one, so the total does not grow.
func (s *series) replacesOlderBlocks(g growth) bool {
	return slices.ContainsFunc(s.life.peers, func(old *series) bool {
		if old.place() != s.place() || old.active.to > s.readings[0].clock {
			return false
		}
		middle := old.heldAt(s.active.from + s.active.length()/2)
		early, late := old.heldAt(old.active.to).Minus(middle), middle.Minus(old.heldAt(s.active.to))
		return 4*min(early.Objects, late.Objects) >= g.gain.Objects && 10*(early.Bytes+late.Bytes) >= 9*g.gain.Bytes
	})
}

// beside returns the other sites that were allocating on the GPU for most of the time that a site was.
func (s *series) beside() (all []*series) {
	for _, other := range s.life.peers {
		if other != s && other.space == event.DeviceSpace && other.allocated.Objects >= stepsToDoubt && 4*other.active.overlap(s.active) >= 3*s.active.length() {
			all = append(all, other)
		}
	}
	return all
}

// swelling returns how much larger a site's blocks were in the last third of its allocations than in the first, as a share.
func (s *series) swelling() float64 {
	third := s.allocated.Objects / 3
	after := func(objects int64) int {
		return sort.Search(len(s.readings)-1, func(i int) bool { return s.readings[i].allocated.Objects >= objects })
	}
	early := s.readings[after(max(third, 1))].allocated
	late := s.allocated.Minus(s.readings[max(after(s.allocated.Objects-third+1)-1, 0)].allocated)
	if early.Bytes == 0 || late.Objects == 0 {
		return 0
	}
	return float64(late.Bytes)/float64(late.Objects)/(float64(early.Bytes)/float64(early.Objects)) - 1
}

// leastSwelling is more than rounding to an allocator's block sizes explains.
const leastSwelling = 0.02

// swellingAround returns the typical swelling of the work around a site, and whether anything in a model swells.
// Scalars and other tiny blocks say nothing of the size of an input.
func (s *series) swellingAround() (typical float64, inModel bool) {
	const tiny = 1024
	var all []float64
	for _, other := range s.beside() {
		if other.allocated.Bytes > tiny*other.allocated.Objects && other.shown.Category != stacks.Workspace && !other.isState && (s.loop == nil || other.isInModel()) {
			swelling := other.swelling()
			if inModel = inModel || other.isInModel() && swelling > leastSwelling; swelling <= leastSwelling || !other.whole.Concatenates() {
				all = append(all, swelling)
			}
		}
	}
	if len(all) > 0 {
		slices.Sort(all)
		typical = all[len(all)/2]
	}
	return typical, inModel
}

var namesACache = regexp.MustCompile(`(?i)past|kv|cache|key`)

// A result that replaces the last one grows if the inputs do, and a cache of keys and values grows with each token.
// A tensor that is joined with each new result grows faster than the inputs.
func (s *series) followsInput(g growth) bool {
	if !g.isBuffer {
		return false
	}
	typical, inModel := s.swellingAround()
	switch {
	case s.shown.Category == stacks.KVCache || s.isInModel() && inModel:
		return true
	case g.gain.Objects > 1 && (s.isInModel() && !s.scope.InHook || namesACache.MatchString(s.seen.owner())):
		return true // keys and values, for each layer
	case g.gain.Objects > 1 && s.seen.path == "" && s.isGone():
		return true // the same, in a function that has returned before any walk
	case s.whole.Concatenates():
		return typical > leastSwelling && s.swelling() <= 1.5*typical
	default:
		return s.isInModel() || inModel || typical > leastSwelling
	}
}

// A loop that decodes by hand keeps each token, beside a cache that grows although the rest of the model's work does not.
func (s *series) isTokens(g growth) bool {
	if s.loop == nil || s.isInModel() {
		return false
	}
	if typical, _ := s.swellingAround(); typical > leastSwelling {
		return false
	}
	return slices.ContainsFunc(s.loop.inside, func(cache *series) bool {
		if cache.scope.Outermost != stacks.InModel || cache.swelling() <= leastSwelling || !cache.whole.Concatenates() {
			return false
		}
		own := cache.growthBetweenSteps()
		return own.verdict != level && own.isBuffer && tokenShare*g.gain.Bytes <= own.gain.Bytes && cache.followsInput(own)
	})
}

// tokenShare is how many times as large as a token its keys are at least.
const tokenShare = 4

// exactSizes is a little less than the number of sizes that a recording keeps apart for one stack.
const exactSizes = 29

// A server captures one graph for each size of batch, and keeps it with its inputs and outputs.
func (s *series) isCapturedOncePerSize(growth) bool {
	if s.space == event.ObjectSpace && s.class != event.Graph {
		return false
	}
	return slices.ContainsFunc(s.life.graphs, func(graphs *series) bool {
		if graphs.allocated.Objects < stepsToDoubt || 4*graphs.active.overlap(s.active) < 3*s.active.length() {
			return false
		}
		// Each graph keeps a few blocks, so more than that is something else's.
		return s.steps() <= 2*graphs.allocated.Objects && slices.ContainsFunc(graphs.beside(), func(other *series) bool {
			return other.hasOwnSizeFor(graphs.allocated.Objects)
		})
	})
}

// hasOwnSizeFor reports whether a site used a new size in each of so many turns.
func (s *series) hasOwnSizeFor(turns int64) bool {
	byCount := map[int64]int{}
	for _, blocks := range s.sizes {
		if byCount[blocks.allocated.Objects]++; byCount[blocks.allocated.Objects] >= exactSizes && blocks.allocated.Objects*turns <= s.allocated.Objects {
			return true
		}
	}
	return int64(len(s.sizes)) >= turns
}

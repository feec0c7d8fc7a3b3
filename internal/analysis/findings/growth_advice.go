package findings

import (
	"cmp"
	"math"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// isPythonsTensor reports whether a walk of the Python heap can find the holder of a site's blocks.
func (s *series) isPythonsTensor() bool {
	return s.language == stacks.Python && s.space == event.DeviceSpace && s.allocator != allocators.CUDA
}

func (b *buildUp) all() int64 { return b.total.gain.Bytes }

func (b *buildUp) hasHolder() bool { return b.seen.path != "" }

func (b *buildUp) where() string { return cmp.Or(b.holder(), "its holder") }

func (b *buildUp) keepsGraphs() bool { return 2*b.graphBytes >= b.all() }

// A backward pass would have freed what the graphs have saved.
func (b *buildUp) needsNoGraphs() bool {
	return b.keepsGraphs() && b.seen.inEvalMode && b.seen.has(savedPart)
}

// viewBytes returns the size of the data, if the largest holder has only small views of larger storages.
func (b *buildUp) viewBytes() int64 {
	if len(b.holders) > 0 && b.holders[0].ViewBytes <= b.holders[0].Bytes/2 {
		return b.holders[0].ViewBytes
	}
	return 0
}

func (b *buildUp) isScalars() bool {
	return len(b.holders) > 0 && b.holders[0].Shape == holders.ShapeText(nil, 0)
}

func (b *buildUp) isOutput() bool { return b.seen.container() == "Out[*]" }

// toHost is how each framework copies a tensor to the host.
var toHost = map[allocators.ID]string{allocators.PyTorch: "with .cpu()"}

var leakRemedies = remedies(
	remedy[*buildUp]{
		code: "clear_output", when: (*buildUp).isOutput, saves: (*buildUp).all,
		text: says[*buildUp]("IPython keeps each cell's result in Out. Run `%reset -f out`, and end such cells with a semicolon."),
	},
	remedy[*buildUp]{
		code: "no_grad", saves: func(b *buildUp) int64 { return b.graphBytes },
		when: (*buildUp).needsNoGraphs,
		text: func(b *buildUp) string {
			return "The model is in eval mode, but each step's autograd graph stays alive in " + b.where() + ". Run the loop inside `with torch.no_grad():`."
		},
	},
	remedy[*buildUp]{
		code: "detach_graph", when: (*buildUp).keepsGraphs, saves: func(b *buildUp) int64 { return b.graphBytes },
		text: func(b *buildUp) string {
			if b.needsNoGraphs() {
				return "Store only the .item() or .detach() of each result that outlives its step."
			}
			return "Each step's autograd graph stays alive in " + b.where() + ". Store the result's .item() or .detach() instead."
		},
	},
	remedy[*buildUp]{
		code: "clone_view", when: func(b *buildUp) bool { return b.viewBytes() > 0 && !b.isScalars() },
		saves: func(b *buildUp) int64 {
			return int64(math.Round(float64(b.all()) * (1 - float64(b.viewBytes())/float64(b.holders[0].Bytes))))
		},
		text: says[*buildUp]("A view keeps all of the storage that it is a part of. Store a copy of the view, as with .clone(), or do not keep it."),
	},
	remedy[*buildUp]{
		code: "remove_hook", when: func(b *buildUp) bool { return b.seen.has("_hooks") }, saves: (*buildUp).all,
		text: says[*buildUp]("A module's hook keeps these tensors. Remove it with the handle's .remove(), or do not let it store them."),
	},
	remedy[*buildUp]{
		code: "bound_cache", when: func(b *buildUp) bool { return b.seen.has(lruCachePart) },
		text: says[*buildUp]("This cache keeps meeting new arguments. Give it a small maxsize, or do not cache tensors."),
	},
	remedy[*buildUp]{
		code: "store_number", when: func(b *buildUp) bool { return b.isScalars() && !b.keepsGraphs() }, saves: (*buildUp).all,
		text: func(b *buildUp) string {
			return "Each is one number. Store its .item() in " + b.where() + ", and not the tensor."
		},
	},
	remedy[*buildUp]{
		code: "move_to_cpu", saves: (*buildUp).all,
		when: func(b *buildUp) bool {
			return b.space == event.DeviceSpace && b.hasHolder() && !b.keepsGraphs() && !b.isScalars() && !b.isOutput()
		},
		text: func(b *buildUp) string {
			if hasFrame(b.whole, isTrainersEvaluation) {
				return "Trainer gathers all predictions on the GPU. Set eval_accumulation_steps, so that it moves them to the CPU."
			}
			return "Keep only what you need in " + b.where() + ", and first move it to the CPU " + cmp.Or(toHost[b.allocator], "as a NumPy array") + "."
		},
	},
	remedy[*buildUp]{
		code: "read_holders", when: func(b *buildUp) bool { return b.isUnread },
		text: says[*buildUp]("Look for a list, dictionary or sum that keeps these tensors. " + howToReadHolders),
	},
	remedy[*buildUp]{
		code: "reuse_pinned_buffer", when: func(b *buildUp) bool { return b.space == event.PinnedSpace }, saves: (*buildUp).all,
		text: func(b *buildUp) string {
			if b.hasHolder() {
				return "Do not keep pinned tensors in " + b.where() + ". Reuse one buffer if you can."
			}
			return "Look for a container that keeps these buffers, or for a missing free. Reuse one buffer if you can."
		},
	},
	remedy[*buildUp]{
		code: "free_blocks", saves: (*buildUp).all,
		when: func(b *buildUp) bool { return !b.hasHolder() && !b.isUnread && b.space == event.DeviceSpace },
		text: func(b *buildUp) string {
			switch {
			case b.language == stacks.Julia:
				return "Look for a container that keeps these arrays. If there is none, the garbage collector has not run yet: try GC.gc(false) in the loop."
			case b.isPythonsTensor():
				return "Its holder was not seen. Look for a list, sum or closure that keeps these tensors. A slice keeps all of its tensor, and a result keeps its autograd graph."
			default:
				return "Look for the missing free, or for a container that keeps these blocks."
			}
		},
	},
)

var objectRemedies = remedies(remedy[*buildUp]{code: "reuse_object", text: says[*buildUp]("Create one and reuse it, or destroy each after use.")})

// waiting is memory that waits to be freed.
type waiting struct {
	language stacks.Language
	// isGarbage says that a walk has found it in reference cycles.
	isGarbage bool
	bytes     int64
}

func (w waiting) all() int64 { return w.bytes }

var lateRemedies = remedies(
	remedy[waiting]{
		code: "break_cycle", when: func(w waiting) bool { return w.language == stacks.Python }, saves: waiting.all,
		text: func(w waiting) string {
			if w.isGarbage {
				return "Break the reference cycle, as with a weakref, or set the tensor's attribute to None when you are done with it."
			}
			return "This is not a leak. If reference cycles keep these tensors until the collector runs, break them, as with a weakref."
		},
	},
	remedy[waiting]{
		code: "collect_garbage", when: func(w waiting) bool { return w.language != stacks.Native }, saves: waiting.all,
		text: func(w waiting) string {
			if w.language == stacks.Julia {
				return "This is not a leak: the memory waits for the garbage collector. Collect more often with GC.gc(false), or free arrays with CUDA.unsafe_free!."
			}
			return "Call gc.collect() after each step, or after every few steps."
		},
	},
	remedy[waiting]{
		code: "free_sooner", when: func(w waiting) bool { return w.language == stacks.Native }, saves: waiting.all,
		text: says[waiting]("This is not a leak. Free each block as soon as it is no longer needed."),
	},
)

var doubtRemedies = remedies(
	remedy[*buildUp]{code: "run_lossless", when: func(b *buildUp) bool { return b.lost }, text: says[*buildUp](runLossless.Text)},
	remedy[*buildUp]{code: "profile_less", when: func(b *buildUp) bool { return b.pastLimit }, text: says[*buildUp]("Profile a smaller part of it.")},
	remedy[*buildUp]{
		code: "stay_attached", when: func(b *buildUp) bool { return b.life.mayReplace(b.total) }, text: says[*buildUp]("Stay attached for longer."),
	},
	remedy[*buildUp]{
		code: "run_longer", when: func(b *buildUp) bool { return !b.lost && !b.pastLimit && !b.life.mayReplace(b.total) },
		text: says[*buildUp]("Run it for longer: at least 10 steps, and twice as many as now. A leak goes on growing, and a cache stops."),
	},
)

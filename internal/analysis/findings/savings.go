package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// demand is memory that a program needs as it is written. The rows in this file say how it could need less.
type demand struct {
	*footprint
	// The other fields are only for a failure. room is what the process could have had in use.
	hasFailed bool
	room      int64
	// weights, gradients and optimizer include what the program had not yet allocated.
	weights, gradients, optimizer int64
}

func (f *failure) demand() *demand {
	d := &demand{footprint: newFootprint(f.job, f.Process, f.Device, f.job.HoldersAt(query.OOM).View), hasFailed: true}
	d.room = f.split.Used + f.split.Cached + orZero(f.split.Free)
	request := snapshot.Amount{Objects: 1, Bytes: int64(min(f.Size, 1<<50))}
	d.last = &query.Entry{Sample: snapshot.Sample{Process: f.Process, Origin: f.Origin, Size: f.Size, InUse: request}, Path: f.job.Stacks.Of(f.Origin)}
	d.weights, d.gradients, d.optimizer = usedIn(d.in(stacks.Parameters)), usedIn(d.in(stacks.Gradients)), usedIn(d.in(stacks.Optimizer))
	d.optimizer -= usedIn(d.foreachTemporaries().Where(func(e *query.Entry) bool { return e.Path.Category == stacks.Optimizer }))
	d.blocks = append(d.blocks, *d.last)
	return d
}

// stateAdvice is for a model whose weights, gradients and optimizer state do not fit at any batch size.
func (f *failure) stateAdvice() []Advice {
	d := f.demand()
	// A saving that leaves the state too large would only move the failure.
	missing := d.weights + d.gradients + d.optimizer + d.foreachBytes() - d.room
	return slices.DeleteFunc(slices.Concat(advise(freeRemedies, d), advise(stateRemedies, d)), func(a Advice) bool {
		return a.SavesBytes > 0 && a.SavesBytes < missing
	})
}

// stepAdvice is for a step or a request that needs too much.
func (f *failure) stepAdvice() []Advice {
	d := f.demand()
	return slices.Concat(advise(freeRemedies, d), advise(stepRemedies, d))
}

// freeRemedies do not change what a program computes.
var freeRemedies = remedies(
	remedy[*demand]{
		code: "data_on_cpu",
		when: func(d *demand) bool { return 2*usedIn(d.dataSet()) >= d.bytes() },
		text: func(d *demand) string {
			if data := d.dataSet(); d.shows(&data[0], inDataSet) {
				return "The whole data set is copied to the GPU, so the batch size does not matter. Convert the arrays to tensors under tf.device(\"CPU\") first."
			}
			return fmt.Sprintf("%s is copied to the GPU in one piece. If that is the whole data set, keep it on the CPU and copy one batch at a time.",
				quantity.Bytes(largestBlock(d.dataSet())))
		},
		saves: func(d *demand) int64 { return usedIn(d.dataSet()) },
	},
	remedy[*demand]{
		code:  "no_foreach",
		when:  func(d *demand) bool { return d.shows(d.last, inForeach) && d.foreachSaving() > 0 },
		text:  says[*demand]("Pass foreach=False to the optimizer, so that step() makes its temporaries for one parameter at a time."),
		saves: (*demand).foreachSaving,
	},
	remedy[*demand]{
		code: "donate_arguments",
		when: func(d *demand) bool {
			return d.hasFailed && d.mayReplaceState() || !d.hasFailed && d.replacedState() > 0
		},
		text: func(d *demand) string {
			return fmt.Sprintf("If the results of %s replace its arguments, name those arguments in donate_argnums of jax.jit, so that it reuses their memory.", jitted(d.last))
		},
		saves: func(d *demand) int64 {
			if d.hasFailed {
				return 0 // not all results have been allocated
			}
			return d.replacedState()
		},
	},
)

var stateRemedies = remedies(
	remedy[*demand]{
		code: "leaner_optimizer",
		when: func(d *demand) bool {
			return d.optimizer*notableShare >= d.weights && !d.ever().has(inLeanOptimizer|inSGD)
		},
		text:  says[*demand]("Use an optimizer with less state, such as Adafactor, or SGD without momentum."),
		saves: func(d *demand) int64 { return d.optimizer + d.foreachBytes() },
	},
	remedy[*demand]{
		code: "half_precision_weights",
		when: func(d *demand) bool { return d.fullPrecisionShare() >= 0.5 },
		text: says[*demand]("Create or load the model in bfloat16. Its weights are float32, which takes twice as much."),
		saves: func(d *demand) int64 {
			return int64(d.fullPrecisionShare() * float64(d.weights+d.gradients+d.optimizer+d.foreachBytes()) / 2)
		},
	},
	remedy[*demand]{
		code:  "freeze_weights",
		when:  func(d *demand) bool { return d.gradients > 0 && 2*d.gradients >= d.weights },
		text:  says[*demand]("Train only a small part of the weights: freeze the others, or use LoRA. Frozen weights have no gradients and no optimizer state."),
		saves: func(d *demand) int64 { return d.gradients + d.optimizer + d.foreachBytes() },
	},
	remedy[*demand]{
		code: "smaller_model",
		text: says[*demand]("Use a smaller model, or divide this one among several GPUs."),
	},
)

var stepRemedies = remedies(
	remedy[*demand]{
		code: "fused_attention",
		when: func(d *demand) bool { return 4*usedIn(d.attention()) >= d.stepBytes() && len(d.attention()) > 0 },
		text: func(d *demand) string {
			how := "torch.nn.functional.scaled_dot_product_attention"
			if d.ever().has(inEagerAttention) {
				how = `attn_implementation="sdpa"`
			}
			return "Use " + how + ", which does not store the whole matrix of attention scores."
		},
	},
	remedy[*demand]{
		code: "fewer_tokens",
		when: func(d *demand) bool { return d.isMost(stacks.KVCache) },
		text: says[*demand]("Generate fewer tokens, or for fewer sequences at a time. The KV cache grows with both."),
	},
	remedy[*demand]{
		code: "smaller_batch",
		when: func(d *demand) bool { return d.isBatchTheCost() && !d.hasOneSample() },
		text: func(d *demand) string {
			if d.trains() {
				return "Reduce the batch size. To train as before, accumulate the gradients of several small batches for each step."
			}
			return "Reduce the batch size."
		},
	},
	remedy[*demand]{
		code: "activation_checkpointing",
		when: func(d *demand) bool {
			// It keeps one layer's activations at a time, so there must be many layers.
			const layers = 4
			kept := d.in(stacks.Activations)
			return d.isTorchTraining() && d.isMost(stacks.Activations) && usedIn(kept) >= layers*largestBlock(kept) && !d.ever().has(inCheckpoint)
		},
		text: says[*demand]("Use activation checkpointing (torch.utils.checkpoint), which computes activations again in the backward pass instead of keeping them."),
	},
	remedy[*demand]{
		code: "mixed_precision",
		when: func(d *demand) bool {
			// Autocast makes a copy of the weights in half precision, so it saves nothing unless the activations are larger.
			kept := d.in(stacks.Activations)
			full, half := precisionOf(kept)
			return d.last.Allocator == allocators.PyTorch && d.isMost(stacks.Activations) && half == 0 && 2*full >= usedIn(kept) && full >= 2*d.weights
		},
		text: says[*demand]("Run the forward pass under torch.autocast, which makes many activations half as large."),
	},
	remedy[*demand]{
		code: "smaller_inputs",
		when: func(d *demand) bool { return d.isBatchTheCost() && d.hasOneSample() && !d.isMost(stacks.KVCache) },
		text: says[*demand]("The batch seems to have only one sample. Make that smaller, as with a shorter sequence or a lower resolution."),
	},
	remedy[*demand]{
		code: "smaller_pieces",
		when: func(d *demand) bool { return !d.isBatchTheCost() },
		text: says[*demand]("Do the work in smaller pieces, and free each array as soon as you are done with it, so that less is on the GPU at one time."),
	},
)

// dataSet returns the uploads. In a run that fits, only those count that are known to be a data set.
func (d *demand) dataSet() query.View {
	return d.uploads().Where(func(e *query.Entry) bool { return d.hasFailed || d.shows(e, inDataSet) })
}

// foreachBytes returns the temporaries of a whole multi-tensor step. That is PyTorch's default, so it is expected until another step is seen.
func (d *demand) foreachBytes() int64 {
	seen := usedIn(d.foreachTemporaries())
	if d.hasFailed && d.ever().has(inOptimizer) && !d.ever().has(inLeanStep|inSGD|inLeanOptimizer) {
		return max(seen, d.gradients)
	}
	return seen
}

func (d *demand) foreachSaving() int64 {
	return d.foreachBytes() - leanStepTensors*max(largestBlock(d.foreachTemporaries()), largestBlock(d.in(stacks.Gradients)))
}

func (d *demand) fullPrecisionShare() float64 {
	weights := d.in(stacks.Parameters)
	full, _ := precisionOf(weights)
	return float64(full) / float64(max(usedIn(weights), 1))
}

// isMost reports whether some categories have at least half of the step's memory.
func (d *demand) isMost(categories ...string) bool {
	bytes := usedIn(d.in(categories...))
	return bytes > 0 && 2*bytes >= d.stepBytes()
}

// isBatchTheCost reports whether most of the step is known to grow with the batch.
func (d *demand) isBatchTheCost() bool {
	if d.last.Path.Category == stacks.Optimizer {
		return false
	}
	// A temporary buffer also has the gradients, which are as large as the weights beside it.
	if buffer := usedIn(d.temporaryBuffers()); buffer > 0 {
		return buffer >= 2*(d.bytes()-buffer)
	}
	return d.isMost(stacks.Activations, stacks.KVCache, stacks.Temporaries) && len(d.in(stacks.Activations, stacks.KVCache)) > 0
}

// hasOneSample goes by the tensors of three or more dimensions. Many others have the batch folded into their first dimension.
func (d *demand) hasOneSample() bool {
	var all, single int64
	for _, e := range d.in(stacks.Activations, stacks.KVCache) {
		if shape := e.Labels.Get(event.ShapeLabel); strings.Count(shape, "x") >= 2 {
			if all += e.InUse.Bytes; strings.HasPrefix(shape, "1x") {
				single += e.InUse.Bytes
			}
		}
	}
	return single > 0 && notableShare*single >= all
}

func (d *demand) trains() bool {
	return d.gradients+d.optimizer > 0 || d.last.Path.Category == stacks.Gradients || d.isSavedForBackward()
}

func (d *demand) isSavedForBackward() bool {
	return slices.ContainsFunc(d.blocks, func(e query.Entry) bool {
		return e.Holding != nil && strings.Contains(string(e.Holding.Path), "{saved for backward}")
	})
}

func (d *demand) isTorchTraining() bool { return d.last.Allocator == allocators.PyTorch && d.trains() }

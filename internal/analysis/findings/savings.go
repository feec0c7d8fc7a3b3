package findings

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// stateAdvice is for a model whose weights, gradients and optimizer state do not fit at any batch size.
func (f *failure) stateAdvice(n *stateNeed) []Advice {
	d := f.demand(n)
	// A saving that leaves the state too large would only move the failure.
	missing := d.state.bytes() - d.room
	return slices.DeleteFunc(slices.Concat(advise(freeRemedies, d), advise(stateRemedies, d)), func(a Advice) bool {
		return a.SavesBytes > 0 && a.SavesBytes < missing
	})
}

// stepAdvice is for a step or a request that needs too much.
func (f *failure) stepAdvice(n *stateNeed) []Advice {
	d := f.demand(n)
	return slices.Concat(advise(freeRemedies, d), advise(stepRemedies, d))
}

// freeRemedies do not change what a program computes.
var freeRemedies = remedies(
	remedy[*demand]{
		code: "data_on_cpu",
		when: (*demand).hasWholeDataSet,
		text: func(d *demand) string {
			if d.isKnownDataSet() {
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
			return d.state.optimizer*notableShare >= d.state.weights && !d.ever().has(inLeanOptimizer|inSGD)
		},
		text:  says[*demand]("Use an optimizer with less state, such as Adafactor, or SGD without momentum."),
		saves: func(d *demand) int64 { return d.state.optimizer + d.state.temporaries },
	},
	remedy[*demand]{
		code: "half_precision_weights",
		when: func(d *demand) bool { return d.fullPrecisionShare() >= 0.5 && d.fitsInHalfPrecision() },
		text: says[*demand]("Create or load the model in bfloat16. Its weights are float32, which takes twice as much."),
		saves: func(d *demand) int64 {
			return int64(d.fullPrecisionShare() * float64(d.state.bytes()) / 2)
		},
	},
	remedy[*demand]{
		code:  "freeze_weights",
		when:  func(d *demand) bool { return d.state.gradients > 0 && 2*d.state.gradients >= d.state.weights },
		text:  says[*demand]("Train only a small part of the weights: freeze the others, or use LoRA. Frozen weights have no gradients and no optimizer state."),
		saves: func(d *demand) int64 { return d.state.bytes() - d.state.weights },
	},
	remedy[*demand]{
		code: "smaller_model",
		text: says[*demand]("Use a smaller model, or divide this one among several GPUs."),
	},
)

var stepRemedies = remedies(
	remedy[*demand]{
		code: "fused_attention",
		when: (*demand).hasLargeAttention,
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
			if jitted(d.last) != "" {
				return "Reduce the batch size, or what else makes the arguments of " + jitted(d.last) + " large. Its temporary buffer grows with them."
			}
			advice := "Reduce the batch size."
			if !d.last.Allocator.Descriptor().KeepsArenas {
				advice += " `vramprof fit` predicts the largest that fits."
			}
			if d.trains() {
				advice += " To train as before, accumulate the gradients of several small batches."
			}
			return advice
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
			// It also keeps the result of softmax in both precisions.
			kept := d.in(stacks.Activations)
			full, half := precisionOf(kept)
			return d.last.Allocator == allocators.PyTorch && d.isMost(stacks.Activations) && !d.hasLargeAttention() &&
				half == 0 && 2*full >= usedIn(kept) && full >= 2*d.state.weights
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
		when: func(d *demand) bool { return !d.isBatchTheCost() && !d.isKnownDataSet() },
		text: says[*demand]("Do the work in smaller pieces, and free each array as soon as you are done with it, so that less is on the GPU at one time."),
	},
)

package findings

import (
	"regexp"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// clues is a set of things that the frames of a stack show about what the program was doing.
type clues uint32

const (
	inOptimizer clues = 1 << iota
	inForeach
	inSGD
	// inLeanStep is a step of PyTorch's optimizers that has few temporaries.
	inLeanStep
	inLeanOptimizer
	inCheckpoint
	inSoftmax
	inEagerAttention
	inFusedAttention
	inGenerate
	inCacheAppend
	inUpload
	inDataSet
	inKerasStep
	inXLA
	inCUDABlas
	// inEagerJAX is one operation of jax.numpy, which JAX also runs as a jitted function.
	inEagerJAX
)

// clueRules match a frame's file and function, with a space between them.
var clueRules = map[clues]*regexp.Regexp{
	inOptimizer:      regexp.MustCompile(`/torch/optim/| torch::optim::`),
	inForeach:        regexp.MustCompile(`/torch/optim/\w+\.py _multi_tensor_`),
	inSGD:            regexp.MustCompile(`/torch/optim/sgd\.py `),
	inLeanStep:       regexp.MustCompile(`/torch/optim/\w+\.py _(single_tensor|fused)_`),
	inLeanOptimizer:  regexp.MustCompile(`(?i)adafactor|/bitsandbytes/optim/|/torchao/.*optim/`),
	inCheckpoint:     regexp.MustCompile(`/torch/utils/checkpoint\.py |/activation_checkpointing/`),
	inSoftmax:        regexp.MustCompile(` (at::_ops::_?softmax\b|softmax$)`),
	inEagerAttention: regexp.MustCompile(`/transformers/.*\.py eager_attention_forward$`),
	inFusedAttention: regexp.MustCompile(`scaled_dot_product|(flash|flex)_att`),
	inGenerate:       regexp.MustCompile(`/transformers/generation/utils\.py `),
	inCacheAppend:    regexp.MustCompile(`/transformers/cache_utils\.py Dynamic\w+\.update$`),
	inUpload: regexp.MustCompile(` torch::autograd::THPVariable_(to|cuda|tensor|as_tensor)$| tensorflow::EagerCopyToDevice$|` +
		`/jax/.*\.py (batched_)?device_put$|/cupy/_creation/from_data\.py (as)?array$`),
	inDataSet:   regexp.MustCompile(`/data_adapters/array_\w+\.py |/data/ops/from_tensor(s|_slices)_op\.py `),
	inKerasStep: regexp.MustCompile(`/keras/.*trainer\.py `),
	inCUDABlas:  regexp.MustCompile(` at::cuda::\w*CUDABlas`),
	inXLA:       regexp.MustCompile(` xla::gpu::GpuExecutable`),
	inEagerJAX:  regexp.MustCompile(`/jax/_src/(numpy|lax|random|nn)\b|/jax/_src/dispatch\.py apply_primitive$`),
}

// clueReader reads each location once.
type clueReader struct {
	set   *stacks.Set
	known map[*stacks.Location]clues
}

// of also reads the frames that users do not see.
func (r clueReader) of(id event.StackID) (all clues) {
	for _, l := range r.set.Whole(id).Locations {
		found, isKnown := r.known[l]
		if !isKnown {
			found = cluesAt(l)
			r.known[l] = found
		}
		all |= found
	}
	return all
}

func cluesAt(l *stacks.Location) (found clues) {
	for _, frame := range l.Frames {
		text := frame.File + " " + frame.Function
		for clue, rule := range clueRules {
			if rule.MatchString(text) {
				found |= clue
			}
		}
	}
	return found
}

func (c clues) has(clue clues) bool { return c&clue != 0 }

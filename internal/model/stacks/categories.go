package stacks

import (
	"regexp"
	"slices"
	"strings"
)

// The categories.
const (
	Parameters  = "parameters"
	Activations = "activations"
	Gradients   = "gradients"
	Optimizer   = "optimizer"
	Temporaries = "temporaries"
	KVCache     = "kv_cache"
	Workspace   = "workspace"
	Other       = "other"
)

// Categories lists them all.
var Categories = []string{Parameters, Activations, Gradients, Optimizer, Temporaries, KVCache, Workspace, Other}

// frameRules give a category to a frame. The innermost frame that has one
// decides, so a forward pass under an optimizer's closure is still a forward
// pass. file is a script's path, or that of a program or library.
// docs/frameworks.md shows these rules, and a test keeps it in step.
var frameRules = []struct {
	category string
	pattern
}{
	{Workspace, named(`^(cublas|cublasLt|cudnn|cusolver\w*|cusparse)Create|^nccl[A-Z]`)},
	{Workspace, named(`^at::.*([wW]orkspace|getCurrentCUDABlas)`)},
	// Lightning and LBFGS run the whole training step in the closure of an optimizer's step.
	{Other, named(`\bclosure$`)},
	{Optimizer, inFile(`/torch/optim/|/mxnet/optimizer/|/keras/(src/)?optimizers/|/optax/`)},
	{Optimizer, named(`^torch::optim::`)},
	{Parameters, both(`/torch/nn/modules/`, `\b(__init__|reset_parameters|_apply|convert)$`)},
	{Parameters, inFile(`/torch/nn/parameter\.py`)},
	{Parameters, both(`/keras/|/flax/`, `\b(add_weight|param)$`)},
	{Gradients, both(`/mxnet/`, `\b(_init|attach)_grad$`)},
	{Parameters, both(`/mxnet/gluon/parameter\.py`, `\b_init_impl$`)},
	{KVCache, inFile(`/transformers/cache_utils\.py`)},
	{Activations, both(`/torch/nn/modules/module\.py`, `\b_call_impl$`)},
	{Activations, named(`^torch::nn::\w+::forward$`)},
	{Activations, both(`/keras/.*layer\.py`, `\b__call__$`)},
	{Activations, both(`/mxnet/(executor|gluon/block)\.py`, `\b(forward|__call__)$`)},
	// MXNet makes room for the gradients in advance.
	{Temporaries, both(`/mxnet/`, `\bbackward$`)},
	{Gradients, named(`^torch::autograd::Engine::`)},
	{Gradients, both(`/tensorflow/python/eager/backprop\.py`, `\bgradient$`)},
}

const temporaryBuffer = "[temporary buffer]"

// TemporaryOp returns the op of the one buffer in which a function that XLA compiled keeps all its intermediate values.
func TemporaryOp(executable string) string {
	return strings.TrimSpace(executable + " " + temporaryBuffer)
}

// These stand for the op of an array that MXNet makes when it binds a model.
const (
	BoundParameter = "[parameter]"
	BoundGradient  = "[gradient]"
)

// opRules give a category to an op, if no frame has one.
var opRules = []struct {
	category string
	op       *regexp.Regexp
}{
	{Temporaries, regexp.MustCompile(regexp.QuoteMeta(temporaryBuffer) + `$`)},
	{Parameters, regexp.MustCompile(`^` + regexp.QuoteMeta(BoundParameter) + `$`)},
	{Gradients, regexp.MustCompile(`^` + regexp.QuoteMeta(BoundGradient) + `$`)},
	{Gradients, regexp.MustCompile(`(^|/)gradient(s|_tape)/`)},
	{Optimizer, regexp.MustCompile(`(^|/)(?i:Adam\w*|SGD|RMSprop|Adagrad|Adadelta|Adafactor|Nadam|Ftrl|Lion)/`)},
	// Keras names an op after its model and then its layer.
	{Activations, regexp.MustCompile(`^[^/]+/[^/]+/`)},
}

func frameCategory(l *Location) string {
	for _, frame := range l.Frames {
		file := frame.File
		if l.Language == Native && l.File != nil {
			file = l.File.Path
		}
		for _, rule := range frameRules {
			if rule.matches(file, frame.Function) {
				return rule.category
			}
		}
	}
	return ""
}

func opCategory(op string) string {
	if op == "" {
		return Other
	}
	for _, rule := range opRules {
		if rule.op.MatchString(op) {
			return rule.category
		}
	}
	return Other
}

// isLayersOp reports whether a stack is that of a graph's op in the forward pass, if the op is known to be a layer's.
// The op's name alone can mislead, as when a model is called lion, like an optimizer.
func isLayersOp(s *Stack) bool {
	return (s.Category == Other || s.Category == Optimizer) && strings.Contains(s.Op, "/") && s.Category == opCategory(s.Op)
}

// backwardOp returns the name of the autograd node that a location is in, or "".
func backwardOp(l *Location) string {
	for _, frame := range l.Frames {
		if names := autogradNode.FindStringSubmatch(frame.Function); names != nil {
			return slices.Max(names[1:])
		}
	}
	return ""
}

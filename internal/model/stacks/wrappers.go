package stacks

import "slices"

// wrappers are Python functions of libraries that only pass a call on.
var wrappers = append([]pattern{
	inFile(`^<frozen (runpy|importlib)|/(runpy|threading|contextlib|functools)\.py$|/(multiprocessing|asyncio|tornado|pluggy|_pytest|xdist|execnet|vramprof|ipykernel|traitlets)/`),
	inFile(`/IPython/core/(interactiveshell|async_helpers)\.py$|/ipykernel_launcher\.py$`),
	inFile(`/torch/(_ops|overrides|_compile|_jit_internal|_dynamo/eval_frame|utils/_(contextlib|device|python_dispatch|stats))\.py$`),
	inFile(`/traceback_utils?\.py$|/tensorflow/python/util/|/jax/_src/(linear_util|profiler|util)\.py$`),
	both(`/jax/_src/core\.py$`, `\b(bind\w*|_true_bind|process_primitive)$`),
	both(`/transformers/modeling_layers\.py$`, `^GradientCheckpointingLayer\.|^__call__$`),
	named(`(^|\.)_?(wrapper|wrapped|wrapped_f(n|unc|orward)|decorate_\w+|decorated|new_forward)$`),
}, layerCalls...)

// IsWrapper reports whether a location is a dispatcher or a decorator of an installed Python package. Such frames can be
// most of a model's stack, and say nothing about its memory.
func (l *Location) IsWrapper() bool {
	frame := l.Frames[0]
	return l.Language == Python && Python.IsInstalled(frame.File) &&
		slices.ContainsFunc(wrappers, func(p pattern) bool { return p.matches(frame.File, frame.Function) })
}

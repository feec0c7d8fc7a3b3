package tensors

import (
	"strings"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/heap"
)

// evidence gives categories to the tensors of a finished walk. The first category that memory gets stays.
type evidence struct {
	*torch
	memory
	graph *heap.Graph
	// layers has the module of each parameter, by its TensorImpl.
	layers map[uint64]layer
}

// maxNesting is how deep tensors are looked for inside an optimizer's state, a cache or another tensor.
const maxNesting = 4

func (t *torch) annotate(g *heap.Graph) {
	e := &evidence{t, t.through(g.Objects), g, map[uint64]layer{}}
	layers := e.namedModules()
	parameters := e.parameters(layers)
	for _, p := range parameters {
		a, _ := t.autogradOf(e.memory, p)
		for _, found := range e.mark(p, stacks.Parameters, e.layers[p]) {
			found.Trainable = found.Trainable || a.requiresGrad
		}
	}
	e.markEval(layers)
	e.markOptimized()
	for _, p := range parameters {
		a, _ := t.autogradOf(e.memory, p)
		e.mark(a.grad, stacks.Gradients, e.layers[p])
	}
	for optimizer := range g.Instances(&t.pyOptimizer) {
		for parameter, state := range e.Items(e.Attr(optimizer, "state")) {
			e.markInside(state, stacks.Optimizer, e.layers[e.tensorIn(parameter)], maxNesting)
		}
	}
	for cache := range g.Instances(&t.pyCache) {
		for _, value := range e.Attrs(cache) {
			e.markInside(value, stacks.KVCache, layer{}, maxNesting)
		}
	}
	// A buffer is no parameter, and no activation even if it is saved for backward.
	for _, l := range layers {
		for _, buffer := range e.Items(e.Attr(l.object, "_buffers")) {
			e.mark(e.tensorIn(buffer), stacks.Other, l)
		}
	}
	e.markActivations()
}

// tensorIn returns the TensorImpl of a Python object, or 0 if it is not a tensor.
func (m memory) tensorIn(object uint64) (tensor uint64) {
	if m.baseSize(object, pythonTensor) != 0 {
		tensor, _ = m.wrapped(object, tensorClass)
	}
	return tensor
}

// memoryOf returns the results for a tensor. A sparse tensor has its memory in its parts, and a subclass that
// wraps others, such as DTensor, has it in its attributes.
func (e *evidence) memoryOf(tensor uint64, depth int) (all []*holders.Tensor) {
	if !e.isTensor(tensor) || depth < 0 || !e.spend() {
		return nil
	}
	if d, onGPU := e.gpuData(e.Word(tensor + storageAt)); onGPU {
		if found := e.graph.Tensor(d.address); found != nil {
			all = append(all, found)
		}
		return all
	}
	for _, part := range tensorParts[e.classOf(tensor).name] {
		all = append(all, e.memoryOf(e.Word(tensor+e.rankAt+endAfterRank+part.word*wordSize), depth-1)...)
	}
	wrapper, _, _ := e.wrapperOf(tensor, tensorClass, e.rankAt-wordSize)
	if e.TypeOf(wrapper) == nil || e.TypeOf(wrapper).Attr("__tensor_flatten__") == 0 {
		return all
	}
	all = append(all, e.memoryOf(e.tensorIn(e.Attr(wrapper, "_local_tensor")), depth-1)...) // a slot
	for _, value := range e.Attrs(wrapper) {
		all = append(all, e.memoryOf(e.tensorIn(value), depth-1)...)
	}
	return all
}

// mark gives a category to a tensor's memory, and returns that memory.
func (e *evidence) mark(tensor uint64, category string, l layer) []*holders.Tensor {
	all := e.memoryOf(tensor, maxNesting)
	for _, found := range all {
		switch {
		case found.Category == "":
			found.Category, found.Module, found.ModuleClass = category, l.path, l.class
		case found.Category == category && e.isPartOf(tensor, found) && (found.Module != l.path || found.ModuleClass != l.class):
			// Several layers have their parts of one flat storage.
			found.Module, found.ModuleClass = "", ""
		}
	}
	return all
}

// isPartOf reports whether a tensor is smaller than its memory.
func (e *evidence) isPartOf(tensor uint64, found *holders.Tensor) bool {
	s, _ := e.shapeOf(e.memory, tensor)
	return s.bytes() < found.Bytes
}

// markInside marks the tensors in lists, tuples and dicts.
func (e *evidence) markInside(object uint64, category string, l layer, depth int) {
	if tensor := e.tensorIn(object); tensor != 0 {
		e.mark(tensor, category, l)
		return
	}
	if depth == 0 {
		return
	}
	for element := range e.Elements(object) {
		e.markInside(element, category, l, depth-1)
	}
	for _, value := range e.Items(object) {
		e.markInside(value, category, l, depth-1)
	}
}

// markActivations marks what is saved for a backward pass. That says nothing about a leaf, which may be a
// weight, or about the rest of a larger storage, which may be a data set.
func (e *evidence) markActivations() {
	isLeaf := map[*holders.Tensor]bool{}
	for _, leaf := range e.leaves {
		for _, found := range e.memoryOf(leaf, maxNesting) {
			isLeaf[found] = true
		}
	}
	for _, tensor := range e.saved {
		for _, found := range e.memoryOf(tensor, maxNesting) {
			if found.Category == "" && !isLeaf[found] && !e.isPartOf(tensor, found) {
				found.Category = stacks.Activations
			}
		}
	}
}

// markPastKeyValues finds the cache of a model that returns it as plain tuples.
func markPastKeyValues(h *holders.Heap) {
	for i := range h.Tensors {
		found := &h.Tensors[i]
		if path := found.Path.String(); found.Category == "" && strings.Contains(path, "past_key_values") && strings.HasSuffix(path, "[*]") {
			found.Category = stacks.KVCache
		}
	}
}

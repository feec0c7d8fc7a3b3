package tensors

import (
	"cmp"
	"slices"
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

// layer is a module's place in its model.
type layer struct {
	object      uint64
	path, class string
}

const (
	// maxNesting is how deep tensors are looked for inside an optimizer's state, a cache or another tensor.
	maxNesting     = 4
	maxModuleDepth = 30
	maxNameBytes   = 256
)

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
		e.markInside(cache, stacks.KVCache, layer{}, maxNesting)
	}
	// Buffers are loaded and moved with the weights, and stay as long.
	for _, l := range layers {
		for _, buffer := range e.Items(e.Attr(l.object, "_buffers")) {
			e.mark(e.tensorIn(buffer), stacks.Parameters, l)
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

// namedModules returns each module once, with the path that named_modules() of its largest model gives it.
func (e *evidence) namedModules() []layer {
	isModule, isInside := map[uint64]bool{}, map[uint64]bool{}
	all := slices.Collect(e.graph.Instances(&e.pyModule))
	for _, module := range all {
		isModule[module] = true
		for _, child := range e.Items(e.Attr(module, "_modules")) {
			isInside[child] = true
		}
	}
	var models [][]layer
	inModel := map[uint64]bool{}
	// The second round finds the models that are inside themselves, because a child has its parent as an attribute.
	for _, skip := range []map[uint64]bool{isInside, inModel} {
		for _, root := range all {
			if !skip[root] {
				model := e.appendModules(nil, layer{object: root}, isModule, map[uint64]bool{}, maxModuleDepth)
				for _, l := range model {
					inModel[l.object] = true
				}
				models = append(models, model)
			}
		}
	}
	slices.SortStableFunc(models, func(a, b []layer) int { return cmp.Compare(len(b), len(a)) })
	return slices.DeleteFunc(slices.Concat(models...), func(l layer) bool {
		isNew := inModel[l.object]
		delete(inModel, l.object)
		return !isNew
	})
}

func (e *evidence) appendModules(model []layer, l layer, isModule, seen map[uint64]bool, depth int) []layer {
	class := e.TypeOf(l.object)
	if class == nil || !isModule[l.object] || seen[l.object] || depth < 0 {
		return model
	}
	l.class, seen[l.object] = class.ShortName(), true
	model = append(model, l)
	for key, child := range e.Items(e.Attr(l.object, "_modules")) {
		if name := e.Text(key); name != "" && len(name) <= maxNameBytes {
			path := strings.TrimPrefix(l.path+"."+name, ".")
			model = e.appendModules(model, layer{object: child, path: path}, isModule, seen, depth-1)
		}
	}
	return model
}

// parameters returns what modules have as parameters, then other Parameters, and what optimizers change.
func (e *evidence) parameters(layers []layer) (tensors []uint64) {
	add := func(object uint64, l layer) {
		tensor := e.tensorIn(object)
		if _, known := e.layers[tensor]; tensor != 0 && !known {
			e.layers[tensor], tensors = l, append(tensors, tensor)
		}
	}
	for _, l := range layers {
		for _, parameter := range e.Items(e.Attr(l.object, "_parameters")) {
			add(parameter, l)
		}
	}
	for parameter := range e.graph.Instances(&e.pyParameter) {
		add(parameter, layer{})
	}
	for optimizer := range e.graph.Instances(&e.pyOptimizer) {
		for group := range e.Elements(e.Attr(optimizer, "param_groups")) {
			for parameter := range e.Elements(e.Item(group, "params")) {
				add(parameter, layer{})
			}
		}
	}
	return tensors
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

// markInside marks the tensors in a Python object's items and attributes.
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
	if class := e.TypeOf(object); class != nil && strings.Contains(class.FullName(), "ache") || depth == maxNesting {
		for _, value := range e.Attrs(object) {
			e.markInside(value, category, l, depth-1)
		}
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

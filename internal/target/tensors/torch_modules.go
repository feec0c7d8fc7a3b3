package tensors

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/target/modules"
)

// layer is a module's place in its model.
type layer struct {
	object      uint64
	path, class string
}

// isEval reports whether a module is in evaluation mode. One that keeps the flag in C++, as in TorchScript, is not.
func (e *evidence) isEval(module uint64) bool {
	training, ok := e.Int(e.Attr(module, "training"))
	return ok && training == 0
}

// markEval marks the memory whose parameters all belong to modules in evaluation mode. Modules can share a
// parameter, and parameters can share a storage.
func (e *evidence) markEval(layers []layer) {
	seen := map[*holders.Tensor]bool{}
	for _, l := range layers {
		isEval := e.isEval(l.object)
		for _, parameter := range e.Items(e.Attr(l.object, "_parameters")) {
			for _, found := range e.memoryOf(e.tensorIn(parameter), maxNesting) {
				found.Eval, seen[found] = isEval && (found.Eval || !seen[found]), true
			}
		}
	}
}

const (
	maxLayerPath = 1024
	// maxLayers bounds the work for modules that many models share.
	maxLayers = 1 << 20
)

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
	inModel, count := map[uint64]bool{}, 0
	// The second round finds the models that are inside themselves, because a child has its parent as an attribute.
	for _, skip := range []map[uint64]bool{isInside, inModel} {
		for _, root := range all {
			if skip[root] || count > maxLayers {
				continue
			}
			model := e.layersOf(root, isModule)
			for _, l := range model {
				inModel[l.object] = true
			}
			models, count = append(models, model), count+len(model)
		}
	}
	slices.SortStableFunc(models, func(a, b []layer) int { return cmp.Compare(len(b), len(a)) })
	return slices.DeleteFunc(slices.Concat(models...), func(l layer) bool {
		isFirst := inModel[l.object]
		delete(inModel, l.object)
		return !isFirst
	})
}

// layersOf returns the modules of one model. A module whose path cannot be read gets neither a path nor a class.
func (e *evidence) layersOf(root uint64, isModule map[uint64]bool) (model []layer) {
	paths := map[uint64]string{0: ""}
	modules.WalkTorch(e.Reader, root, func(object uint64) bool { return isModule[object] }, func(module, parent, key uint64) {
		l, name, class := layer{object: module}, e.Text(key), e.TypeOf(module)
		if path, named := paths[parent]; named && class != nil && (name != "" || module == root) && len(path)+len(name) < maxLayerPath {
			l.path, l.class = strings.TrimPrefix(path+"."+name, "."), class.ShortName()
			paths[module] = l.path
		}
		model = append(model, l)
	})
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
	e.eachOptimized(func(parameter, _ uint64) { add(parameter, layer{}) })
	return tensors
}

// eachOptimized calls a function for each parameter of each optimizer.
func (e *evidence) eachOptimized(visit func(parameter, optimizer uint64)) {
	for optimizer := range e.graph.Instances(&e.pyOptimizer) {
		for group := range e.Elements(e.Attr(optimizer, "param_groups")) {
			for parameter := range e.Elements(e.Item(group, "params")) {
				visit(parameter, optimizer)
			}
		}
	}
}

func (e *evidence) markOptimized() {
	e.eachOptimized(func(parameter, optimizer uint64) {
		for _, found := range e.memoryOf(e.tensorIn(parameter), maxNesting) {
			if class := e.TypeOf(optimizer); class != nil {
				// Other packages have classes of the same names that keep less state.
				name := class.FullName()
				if strings.HasPrefix(name, "torch.optim.") {
					name = class.ShortName()
				}
				found.Optimizer = cmp.Or(found.Optimizer, name)
			}
		}
	})
}

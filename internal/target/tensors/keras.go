package tensors

import (
	"iter"
	"slices"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/pyobject"
)

const (
	kerasLayerClass    = "keras.src.layers.layer.Layer"
	kerasVariableClass = "keras.src.backend.common.variables.Variable"
	// A Sequential model keeps a second model with the same layers in this attribute.
	kerasTwin = "_functional"
)

// keras says what the variables of Keras 3 are for. Its backend may be TensorFlow or JAX.
type keras struct {
	*process
	layerKind, optimizerKind heap.Kind
}

func startKeras(p *process) heap.Framework {
	k := &keras{process: p, layerKind: heap.Kind{Expand: addLayerShortcuts}}
	return heap.Framework{Annotate: k.annotate, Claim: claims{
		{kerasLayerClass, &k.layerKind},
		{"keras.src.optimizers.base_optimizer.BaseOptimizer", &k.optimizerKind},
		{kerasVariableClass, standsFor("_value")},
	}.claim}
}

// addLayerShortcuts makes the way through a model the cheapest way to its weights, however deep they are.
// Otherwise they would be named as the weights that an optimizer updates.
func addLayerShortcuts(v *heap.Visit) {
	r := v.Objects
	for key, value := range r.Attrs(v.Address) {
		class := r.TypeOf(value)
		if (class.Is(kerasLayerClass) || class.Is(kerasVariableClass)) && r.IsInterned(key) &&
			heap.IsName(r.Text(key)) && r.Text(key) != kerasTwin {
			v.Object(value, heap.Edge{Name: "." + r.Text(key), Cost: 1, Shortcut: true})
		}
	}
	for layer := range kerasList(r, r.Attr(v.Address, "_layers")) {
		v.Object(layer, heap.Edge{Name: "._layers[*]", Cost: 1, Shortcut: true})
	}
}

func (k *keras) annotate(g *heap.Graph) {
	m := k.through(g.Objects)
	mark := func(variable uint64, category string, layer *kerasLayer, trainable bool) {
		value := m.Attr(variable, "_value")
		for _, address := range slices.Concat(m.tfAddresses(value), m.jaxAddresses(value)) {
			if t := g.Tensor(address); t != nil && t.Category == "" {
				t.Category, t.Trainable = category, trainable
				layer.describe(&t.Holding)
			}
		}
	}
	owners := map[uint64]*kerasLayer{} // by variable
	// A model may list a variable of one of its layers too, and the innermost layer is wanted.
	for _, layer := range slices.Backward(kerasLayers(g.Objects, g.Instances(&k.layerKind))) {
		for _, list := range []string{"_trainable_variables", "_non_trainable_variables"} {
			for variable := range kerasList(g.Objects, m.Attr(layer.object, list)) {
				if owners[variable] == nil {
					owners[variable] = layer
				}
				mark(variable, stacks.Parameters, layer, m.IsTrue(m.Attr(variable, "_trainable")))
			}
		}
	}
	for optimizer := range g.Instances(&k.optimizerKind) {
		weights := m.kerasWeightsOf(optimizer)
		for variable := range kerasList(g.Objects, m.Attr(optimizer, "_variables")) {
			mark(variable, stacks.Optimizer, owners[weights[variable]], false)
		}
	}
}

// kerasWeightsOf returns the weight that each of an optimizer's variables belongs to. An optimizer keeps each
// kind of state, such as _momentums, in a list that has the order of its weights.
func (m memory) kerasWeightsOf(optimizer uint64) map[uint64]uint64 {
	weights := slices.Collect(kerasList(m.Reader, m.Attr(optimizer, "_trainable_variables")))
	found := map[uint64]uint64{}
	for name, list := range m.Attrs(optimizer) {
		if state := slices.Collect(kerasList(m.Reader, list)); len(state) == len(weights) && m.Text(name) != "_variables" {
			for i, variable := range state {
				found[variable] = weights[i]
			}
		}
	}
	return found
}

// kerasList yields the elements of a list, which TensorFlow may have wrapped in order to track it.
func kerasList(r *pyobject.Reader, list uint64) iter.Seq[uint64] {
	if r.TypeOf(list).Is("tensorflow.python.trackable.data_structures.List") {
		list = r.Attr(list, "_storage")
	}
	return r.Elements(list)
}

// kerasLayer is a layer or a model.
type kerasLayer struct {
	object uint64
	// path has the names below the outermost model, such as block.up. That model has its own name.
	name, path, class string
	children          []*kerasLayer
}

// describe does nothing for a nil layer.
func (l *kerasLayer) describe(h *holders.Holding) {
	if l != nil {
		h.Module, h.ModuleClass = l.path, l.class
	}
}

const (
	maxKerasLayers = 1 << 16
	maxKerasPath   = 512
)

// kerasLayers returns some layers and all that they contain. A layer comes after the one that contains it.
func kerasLayers(r *pyobject.Reader, objects iter.Seq[uint64]) (ordered []*kerasLayer) {
	var all []*kerasLayer
	known, isInner := map[uint64]*kerasLayer{}, map[*kerasLayer]bool{}
	add := func(object uint64) *kerasLayer {
		if class := r.TypeOf(object); known[object] == nil && len(all) < maxKerasLayers && class.Is(kerasLayerClass) {
			known[object] = &kerasLayer{object: object, name: r.Text(r.Attr(object, "name")), class: class.ShortName()}
			all = append(all, known[object])
		}
		return known[object]
	}
	for object := range objects {
		add(object)
	}
	for i := 0; i < len(all); i++ {
		isInner[add(r.Attr(all[i].object, kerasTwin))] = true
		for object := range kerasList(r, r.Attr(all[i].object, "_layers")) {
			if child := add(object); child != nil {
				all[i].children, isInner[child] = append(all[i].children, child), true
			}
		}
	}
	for _, l := range all {
		if !isInner[l] && l.name != "" && len(l.name) <= maxKerasPath {
			l.path, ordered = l.name, append(ordered, l)
		}
	}
	for i := 0; i < len(ordered); i++ {
		prefix := ""
		if isInner[ordered[i]] {
			prefix = ordered[i].path + "."
		}
		for _, child := range ordered[i].children {
			if child.path == "" && child.name != "" && len(prefix)+len(child.name) <= maxKerasPath {
				child.path, ordered = prefix+child.name, append(ordered, child)
			}
		}
	}
	return ordered
}

package tensors

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// KerasModels has the layers of a process at one moment. The ops of a TensorFlow graph run without Python
// frames. Their names have those of their layers, but also other parts, and no class.
type KerasModels struct{ byName map[string][]*kerasLayer }

// ReadKerasModels finds the models that are near the running frames, in a few milliseconds.
func ReadKerasModels(ctx context.Context, target heap.Process) KerasModels {
	var found []uint64
	layerKind := &heap.Kind{Expand: func(v *heap.Visit) { found = append(found, v.Address) }}
	options := heap.Options{Running: true, FramesOnly: true}
	if _, err := heap.Read(ctx, target, options, heap.Framework{Claim: claims{{kerasLayerClass, layerKind}}.claim}); err != nil {
		return KerasModels{}
	}
	objects := pyobject.New(target.Memory, target.Python.Layout)
	objects.Limit(maxKerasItems)
	return newKerasModels(kerasLayers(objects, slices.Values(found)))
}

// maxKerasItems is enough for the attributes of 10,000 layers.
const maxKerasItems = 1 << 20

func newKerasModels(layers []*kerasLayer) KerasModels {
	models := KerasModels{map[string][]*kerasLayer{}}
	for _, l := range layers {
		models.byName[l.name] = append(models.byName[l.name], l)
	}
	return models
}

// TensorFlow adds a number to a name that a graph has used before.
var repeatNumber = regexp.MustCompile(`_\d+$`)

// LayerOf returns the innermost layer in the name of an op, such as gradient_tape/model/dense/MatMul/MatMul.
// It returns "" if there is none. If two layers fit a part of the name, it returns the layer that contains them.
func (k KerasModels) LayerOf(op string) (path, class string) {
	scopes := strings.Split(op, "/")
	var around []*kerasLayer
	// Older versions of Keras open each scope twice, so that every name has a number.
	numbered := false
	for _, scope := range scopes[:len(scopes)-1] {
		found, repeated := k.named(around, scope), k.named(around, repeatNumber.ReplaceAllString(scope, ""))
		if len(found) == 0 {
			found, numbered = repeated, numbered || around == nil && len(repeated) > 0
		} else if numbered {
			found = slices.Concat(found, repeated)
		}
		if len(found) == 0 {
			continue
		}
		around = found
		if slices.ContainsFunc(found, func(l *kerasLayer) bool { return l.name != found[0].name }) {
			break
		}
		// Several models may have the same name, and yet differ only in some layers.
		if !slices.ContainsFunc(found, func(l *kerasLayer) bool { return l.path != found[0].path || l.class != found[0].class }) {
			path, class = found[0].path, found[0].class
		}
	}
	return path, class
}

// named returns the layers with a name that are directly inside some others, or anywhere if those are nil.
func (k KerasModels) named(around []*kerasLayer, name string) []*kerasLayer {
	return slices.DeleteFunc(slices.Clone(k.byName[name]), func(l *kerasLayer) bool {
		return around != nil && !slices.ContainsFunc(around, func(outer *kerasLayer) bool { return slices.Contains(outer.children, l) })
	})
}

// IsEmpty reports whether no layer was found.
func (k KerasModels) IsEmpty() bool { return len(k.byName) == 0 }

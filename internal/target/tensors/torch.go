package tensors

import (
	"slices"

	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// The Python classes.
const (
	pythonTensor   = "torch._C.TensorBase"
	pythonStorage  = "torch._C.StorageBase"
	pythonFunction = "torch._C._FunctionBase" // the ctx of a torch.autograd.Function
)

// torch reads PyTorch's objects during one walk.
type torch struct {
	*process
	// The kinds of Python object.
	pyTensor, pyParameter, pyStorage, pyNode, pyContext, pyModule, pyOptimizer, pyCache heap.Kind
	pyCapsule, pyFuture, pySaved                                                        heap.Kind
	// The kinds of C++ object.
	tensor, storage, node, savedInContext, savedHooks, future heap.Kind

	// rankAt is chosen by the first tensor that allows only one place.
	rankAt uint64
	// Each of these structures has a layout of its own.
	wrappers, tensors, metas, graphs, nodeSizes *fit
	// saved has the tensors that are saved for a backward pass, and leaves those that it gives a gradient.
	saved, leaves []uint64
}

func startTorch(p *process) heap.Framework {
	t := &torch{process: p}
	for _, f := range []**fit{&t.wrappers, &t.tensors, &t.metas, &t.graphs, &t.nodeSizes} {
		*f = p.newFit("PyTorch")
		(*f).isEssential = true
	}
	for kind, expand := range map[*heap.Kind]func(*heap.Visit, memory){
		&t.pyTensor: t.expandPythonTensor, &t.pyParameter: t.expandPythonTensor, &t.pyStorage: t.expandPythonStorage,
		&t.pyNode: t.expandPythonNode, &t.pyContext: t.expandContext,
		&t.pyCapsule: t.expandCapsule, &t.pyFuture: t.expandPythonFuture, &t.pySaved: t.expandPythonSaved,
		&t.tensor: t.expandTensor, &t.storage: t.expandStorage, &t.node: t.expandNode,
		&t.savedInContext: t.expandSavedInContext, &t.savedHooks: t.expandSavedHooks, &t.future: t.expandFuture,
	} {
		kind.Expand = func(v *heap.Visit) { expand(v, p.through(v.Objects)) }
	}
	t.pyModule.AttributeDicts = []string{"_modules", "_parameters", "_buffers"}
	t.node.IsGraphNode = true
	return heap.Framework{Claim: t.claim, Roots: t.addBackwardPasses, Annotate: t.annotate}
}

func (t *torch) claim(class *pyobject.Type) *heap.Kind {
	kind := claims{
		{"torch.nn.parameter.Parameter", &t.pyParameter},
		{pythonTensor, &t.pyTensor},
		{pythonStorage, &t.pyStorage},
		{pythonFunction, &t.pyContext},
		{"torch.nn.modules.module.Module", &t.pyModule},
		{"torch.optim.optimizer.Optimizer", &t.pyOptimizer},
		{"transformers.cache_utils.Cache", &t.pyCache},
		{"transformers.cache_utils.CacheLayerMixin", &t.pyCache},
		{"transformers.cache_utils.LinearAttentionCacheLayerMixin", &t.pyCache},
		{"torch._C._autograd.SavedTensor", &t.pySaved},
		{"torch._C.Future", &t.pyFuture},
		{"PyCapsule", &t.pyCapsule},
	}.claim(class)
	if kind != nil {
		return kind
	}
	// Each kind of node has a class of its own, and they have no common base.
	if len(class.Bases()) == 2 && class.BasicSize <= pythonHeader+sharedGraph.pointer && class.Attr("next_functions") != 0 {
		return &t.pyNode
	}
	return nil
}

const pythonHeader = 16

// baseSize returns the size of the part of a Python object that belongs to a base class, or 0.
func (m memory) baseSize(object uint64, base string) uint64 {
	if class := m.TypeOf(object); class != nil {
		if i := slices.IndexFunc(class.Bases(), func(b *pyobject.Type) bool { return b.Name == base }); i >= 0 {
			return class.Bases()[i].BasicSize
		}
	}
	return 0
}

// wrapped returns the C++ object in a Python tensor or storage, or 0. In older versions a flag comes first.
func (m memory) wrapped(object uint64, className string) (inner uint64, borrowed bool) {
	if inner = m.Word(object + pythonHeader); m.classOf(inner).is(className) {
		return inner, false
	}
	if inner = m.Word(object + pythonHeader + wordSize); m.classOf(inner).is(className) {
		return inner, m.Byte(object+pythonHeader) != 0
	}
	return 0, false
}

// references returns the count of an object that intrusive_ptr owns. It is 0 once the object is freed.
func (m memory) references(object uint64) uint32 { return uint32(m.Word(object + countsAt)) }

// keepsWrapper reports whether a C++ object has a reference to its Python object, given the pointer to that. Newer
// versions have one while C++ code has the object too. Older ones take it over when Python drops its last one.
func (m memory) keepsWrapper(object, pointer uint64) bool {
	return pointer&1 != 0 || m.Word(object+countsAt)>>63 != 0 && m.references(object) > 1
}

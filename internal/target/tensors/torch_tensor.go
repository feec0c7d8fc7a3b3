package tensors

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/heap"
	"github.com/vramprof/vramprof/internal/target/pinned"
)

const (
	tensorClass  = "c10::TensorImpl"
	storageClass = "c10::StorageImpl"
	metaClass    = "torch::autograd::AutogradMeta"
	viewClass    = "torch::autograd::DifferentiableViewMeta"
)

// isTensor reports whether a live TensorImpl is at an address. An unset at::Tensor points to an undefined one.
func (m memory) isTensor(address uint64) bool {
	c := m.classOf(address)
	return c.is(tensorClass) && c.name != "c10::UndefinedTensorImpl" && m.references(address) != 0
}

func (t *torch) addTensor(v *heap.Visit, m memory, tensor uint64, e heap.Edge) {
	if m.isTensor(tensor) {
		v.Native(tensor, &t.tensor, e)
	}
}

func (t *torch) expandPythonTensor(v *heap.Visit, m memory) {
	tensor, _ := m.wrapped(v.Address, tensorClass)
	if t.wrappers.count(tensor != 0) {
		t.addTensor(v, m, tensor, heap.Edge{})
		hooks := v.Address + m.baseSize(v.Address, pythonTensor) - 2*wordSize
		v.Object(m.Word(hooks), heap.Edge{Name: "._backward_hooks", Cost: 2 * heap.Normal})
		v.Object(m.Word(hooks+wordSize), heap.Edge{Name: "._post_accumulate_grad_hooks", Cost: 2 * heap.Normal})
	}
}

func (t *torch) expandPythonStorage(v *heap.Visit, m memory) {
	storage, _ := m.wrapped(v.Address, storageClass)
	// A tensor on the same storage gives a better path, because it has a shape.
	v.Native(storage, &t.storage, heap.Edge{Cost: 2})
}

// shape is what a TensorImpl says of its elements.
type shape struct {
	dimensions
	dtype allocators.DType
}

// shapeAt reads a shape, and checks that the number of elements is the product of the sizes.
func (m memory) shapeAt(rankAddress uint64) (s shape, ok bool) {
	rank, sizes := m.Word(rankAddress), rankAddress+sizesAfterRank
	if rank > maxRank || m.Byte(rankAddress+hasDeviceAfterRank) != 1 {
		return s, false
	}
	if rank > inlineRank {
		sizes = m.Word(sizes)
	}
	s = shape{m.numbers(sizes, rank), allocators.TorchDType(int(uint16(m.Word(rankAddress + dtypeAfterRank))))}
	return s, s.elements() == m.Word(rankAddress+numelAfterRank)
}

// bytes is 0 if the dtype is not known.
func (s shape) bytes() int64 { return int64(s.elements() * s.dtype.Bytes) }

// shapeOf returns a tensor's shape, and where its rank is. That is 0 if the check fails.
func (t *torch) shapeOf(m memory, tensor uint64) (s shape, rankAt uint64) {
	if t.rankAt == 0 {
		fit := slices.DeleteFunc(slices.Clone(rankOffsets), func(offset uint64) bool {
			_, ok := m.shapeAt(tensor + offset)
			return !ok
		})
		if len(fit) != 1 {
			return s, 0
		}
		// A tensor of one element or none could pass by chance, so it decides only for itself.
		if s, _ = m.shapeAt(tensor + fit[0]); s.elements() > 1 {
			t.rankAt = fit[0]
		}
		return s, fit[0]
	}
	if s, ok := m.shapeAt(tensor + t.rankAt); ok {
		return s, t.rankAt
	}
	return s, 0
}

// tensorParts names the tensors that make up one with no storage of its own. They are so many words
// after the TensorImpl.
var tensorParts = map[string][]struct {
	word uint64
	name string
}{
	"at::SparseTensorImpl":    {{2, "._indices()"}, {3, "._values()"}},
	"at::SparseCsrTensorImpl": {{0, "{compressed indices}"}, {1, "{plain indices}"}, {2, ".values()"}},
}

func (t *torch) expandTensor(v *heap.Visit, m memory) {
	tensor, c := v.Address, m.classOf(v.Address)
	if !m.isTensor(tensor) {
		return
	}
	s, rankAt := t.shapeOf(m, tensor)
	storage := m.Word(tensor + storageAt)
	data, onGPU := m.gpuData(storage)
	// Only a plain tensor must pass. Nested and symbolic ones keep their sizes elsewhere.
	if onGPU && c.name == tensorClass && !t.tensors.count(rankAt != 0) {
		return
	}
	if rankAt != 0 {
		v.Describe(s.dtype.Name, s.String(), s.bytes())
	}
	if !onGPU {
		data = m.pinnedData(storage)
	}
	if onGPU || data.bytes > 0 {
		// Of two tensors that are equally near, the one that has the whole storage gives the path.
		edge := heap.Edge{}
		if s.bytes() < data.bytes {
			edge.Cost = 1
		}
		v.Native(storage, &t.storage, edge)
	}
	if rankAt = max(rankAt, t.rankAt); rankAt == 0 {
		v.References(m.references(tensor))
	} else {
		m.addWrapper(v, tensorClass, heap.Edge{}, rankAt-wordSize)
		for _, part := range tensorParts[c.name] {
			t.addTensor(v, m, m.Word(tensor+rankAt+endAfterRank+part.word*wordSize), heap.Edge{Name: part.name})
		}
	}
	if a, has := t.autogradOf(m, tensor); has {
		t.addTensor(v, m, a.grad, heap.Edge{Name: ".grad", Cost: heap.Normal})
		t.addTensor(v, m, a.base, heap.Edge{Name: "._base", Cost: heap.Normal})
		t.addNode(v, m, a.node, heap.Edge{Name: ".grad_fn", Cost: heap.Normal})
		m.addHooks(v, a.hooks)
	}
}

// wrapperOf returns the Python object of a tensor or storage, or 0. The pointer to it is at an offset.
func (m memory) wrapperOf(object uint64, className string, offset uint64) (wrapper uint64, kept, borrowed bool) {
	pointer := m.Word(object + offset)
	if inner, borrowed := m.wrapped(pointer&^1, className); inner == object && m.TypeOf(pointer&^1) != nil {
		return pointer &^ 1, m.keepsWrapper(object, pointer), borrowed
	}
	return 0, false, false
}

// addWrapper reports the reference count of a tensor or storage, and its reference to its Python object.
func (m memory) addWrapper(v *heap.Visit, className string, e heap.Edge, offset uint64) {
	wrapper, kept, borrowed := m.wrapperOf(v.Address, className, offset)
	if kept {
		v.Object(wrapper, e)
	}
	count := m.references(v.Address)
	if borrowed { // The walk finds the wrapper's edge, which PyTorch does not count.
		count++
	}
	v.References(count)
}

// gpuData is the memory of a storage.
type gpuData struct {
	address uint64
	bytes   int64
	ordinal int
}

func (m memory) gpuData(storage uint64) (d gpuData, onGPU bool) {
	if !m.classOf(storage).is(storageClass) || m.references(storage) == 0 || m.Byte(storage+deviceTypeAt) != deviceIsCUDA {
		return d, false
	}
	d = gpuData{m.Word(storage + dataAt), int64(m.Word(storage + storageBytesAt)), int(int8(m.Byte(storage + ordinalAt)))}
	return d, d.address != 0 && d.bytes > 0
}

// pinnedData has no bytes unless a storage is a block of PyTorch's allocator of pinned memory.
func (m memory) pinnedData(storage uint64) gpuData {
	if !m.classOf(storage).is(storageClass) || m.references(storage) == 0 || m.Byte(storage+deviceTypeAt) != deviceIsCPU {
		return gpuData{}
	}
	// The context of pageable memory is that memory itself, which must not be read.
	address, context := m.Word(storage+dataAt), m.Word(storage+dataContextAt)
	if address == 0 || context == address || !pinned.IsBlockOf(m.Word, context, address) {
		return gpuData{}
	}
	return gpuData{address: address, bytes: int64(m.Word(storage + storageBytesAt))}
}

func (t *torch) expandStorage(v *heap.Visit, m memory) {
	if d, onGPU := m.gpuData(v.Address); onGPU {
		v.Memory(d.address, d.bytes, max(d.ordinal, -1))
	} else if d = m.pinnedData(v.Address); d.bytes > 0 {
		v.Pinned(d.address, d.bytes)
	} else {
		return
	}
	m.addWrapper(v, storageClass, heap.Edge{Name: ".untyped_storage()", Cost: heap.Normal}, storageWrapperAt)
}

// autograd is what a tensor's AutogradMeta refers to.
type autograd struct {
	grad, node, base uint64
	hooks            uint64 // the address of their vector
	requiresGrad     bool
}

func (t *torch) autogradOf(m memory, tensor uint64) (a autograd, has bool) {
	meta := m.Word(tensor + autogradMetaAt)
	c := m.classOf(meta)
	if meta == 0 || !m.isTensor(tensor) || !t.metas.check(c.is(metaClass)) {
		return a, false
	}
	size := m.sizeOf(c, metaDestructor)
	if c.name == viewClass {
		size -= viewMetaExtra
	}
	layout, known := metaLayouts[size]
	a.grad, a.node = m.Word(meta+layout.grad), m.Word(meta+layout.grad+wordSize)
	if !t.metas.count(known && m.classOf(a.grad).is(tensorClass)) || a.node != 0 && !t.graphs.check(m.classOf(a.node).is(nodeClass)) {
		return autograd{}, false
	}
	if c.name == viewClass && m.Byte(meta+size+hasBaseAfterBase) == 1 {
		a.base = m.Word(meta + size)
	}
	a.hooks, a.requiresGrad = meta+layout.hooks, m.Byte(meta+layout.requiresGrad) == 1
	return a, true
}

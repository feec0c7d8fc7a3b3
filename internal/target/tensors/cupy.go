package tensors

import (
	"slices"

	"github.com/vramprof/vramprof/internal/target/heap"
)

// The members of CuPy's Cython classes. They are the same from 13.6 to 14.3.
const (
	cupyElements, cupyShape, cupyDType, cupyData, cupyBase = 32, 40, 104, 112, 120 // of an ndarray
	cupyPointer, cupyMemory                                = 24, 40                // of a MemoryPointer
	cupyAddress, cupySize, cupyDevice                      = 16, 24, 32            // of a BaseMemory

	// The pool rounds every size up to a multiple of this.
	cupyRounding = 512

	cupyPointerClass = "cupy.cuda.memory.MemoryPointer"
	cupyPooledClass  = "cupy.cuda.memory.PooledMemory"
)

// cupyOwners are the classes that own GPU memory. The pool's arenas are of the class Memory too, so an
// object of that class counts only if a MemoryPointer leads to it.
var cupyOwners = []string{
	cupyPooledClass, "cupy.cuda.memory.Memory", "cupy.cuda.memory.MemoryAsync", "cupy.cuda.memory.ManagedMemory",
	"cupy.cuda.memory.CFunctionAllocatorMemory", "cupy.cuda.memory.PythonFunctionAllocatorMemory",
}

// cupy goes from an ndarray through its MemoryPointer to a BaseMemory.
type cupy struct {
	*process
	*fit
}

func startCuPy(p *process) heap.Framework {
	c := cupy{p, p.newFit("CuPy")}
	return heap.Framework{Claim: claims{
		{"cupy._core.core._ndarray_base", &heap.Kind{Expand: c.array}},
		{cupyPointerClass, &heap.Kind{Expand: c.pointer}},
		{cupyPooledClass, &heap.Kind{Expand: func(v *heap.Visit) { c.owner(v, v.Address) }}},
	}.claim}
}

func (c cupy) array(v *heap.Visit) {
	m := c.through(v.Objects)
	data := m.Word(v.Address + cupyData)
	// An array has no memory until its allocation has succeeded, so there is such an array at every failure.
	if class := m.TypeOf(data); class != nil && class.Name == "NoneType" {
		return
	}
	dtype, isDType := m.numpyDType(m.Word(v.Address + cupyDType))
	shape, isShape := m.dimensionsAt(v.Address + cupyShape)
	if !c.check(isDType && isShape && shape.elements() == m.Word(v.Address+cupyElements) && m.TypeOf(data).Is(cupyPointerClass)) {
		return
	}
	size, whole := shape.elements()*elementBytes(dtype), m.Word(m.Word(data+cupyMemory)+cupySize)
	if size == 0 || size+cupyRounding > whole {
		size = whole
	}
	v.Describe(dtype, shape.String(), int64(min(size, maxArrayBytes)))
	// The walk finds these references too, but has no names for them.
	v.Object(data, heap.Edge{Shortcut: true})
	v.Object(m.Word(v.Address+cupyBase), heap.Edge{Name: ".base", Cost: heap.Normal, Shortcut: true})
}

func (c cupy) pointer(v *heap.Visit) {
	m := c.through(v.Objects)
	owner := m.Word(v.Address + cupyMemory)
	class, offset := m.TypeOf(owner), m.Word(v.Address+cupyPointer)-m.Word(owner+cupyAddress)
	if !c.check(class.Is("cupy.cuda.memory.BaseMemory")) {
		return
	}
	v.Object(owner, heap.Edge{Shortcut: true})
	if slices.ContainsFunc(cupyOwners, class.Is) && m.Word(owner+cupyAddress) != 0 && c.check(offset <= m.Word(owner+cupySize)) {
		c.good++
		if !class.Is(cupyPooledClass) {
			c.owner(v, owner)
		}
	}
}

func (c cupy) owner(v *heap.Visit, owner uint64) {
	m := v.Objects
	if address, size := m.Word(owner+cupyAddress), m.Word(owner+cupySize); address != 0 && c.check(size <= maxArrayBytes) {
		v.Memory(address, int64(size), int(int32(m.Word(owner+cupyDevice))))
	}
}

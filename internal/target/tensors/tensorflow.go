package tensors

import "github.com/vramprof/vramprof/internal/target/heap"

const tensorflowFiles = `/libtensorflow_framework\.so`

const (
	tfEagerClass    = "tensorflow.python.framework.ops.EagerTensor"
	tfVariableClass = "tensorflow.python.ops.resource_variable_ops.BaseResourceVariable"

	// Every native object on the way has its reference count here.
	tfCount = 8
	// A TensorHandle's list of copies on other devices begins this far before its Tensor.
	tfMirrorsBefore = 184
	// These are the members of a node of that list.
	tfMirrorDevice, tfMirrorTensor = 8, 16
	maxMirrors                     = 64
)

// The places where a member has been seen, from TensorFlow 2.22 down. The class of what is there decides.
var (
	tfHandles       = []uint64{80, 64}        // in an EagerTensor
	tfHandleTensors = []uint64{272, 280, 288} // in a TensorHandle
	tfResources     = []uint64{192}           // in a ResourceHandle
	tfVarTensors    = []uint64{40, 48}        // in a Var
)

// tensorflow goes from an EagerTensor through its TensorHandle to a TensorBuffer. The buffer of a variable's
// handle leads on to a Var, which has a buffer of its own.
type tensorflow struct {
	*process
	*fit
	handleKind, mirrorKind, varKind, bufferKind heap.Kind
}

func startTensorFlow(p *process) heap.Framework {
	t := &tensorflow{process: p, fit: p.newFit("TensorFlow")}
	t.handleKind.Expand, t.mirrorKind.Expand, t.varKind.Expand, t.bufferKind.Expand = t.handle, t.mirror, t.variable, t.buffer
	return heap.Framework{Claim: claims{
		{tfEagerClass, &heap.Kind{Expand: t.eager}},
		{tfVariableClass, standsFor("_handle")},
	}.claim}
}

// standsFor is the kind of an object that users think of as the tensor in one of its attributes. Paths end at it.
func standsFor(attribute string) *heap.Kind {
	return &heap.Kind{Expand: func(v *heap.Visit) { v.Object(v.Objects.Attr(v.Address, attribute), heap.Edge{Shortcut: true}) }}
}

func (t *tensorflow) eager(v *heap.Visit) {
	if handle := t.through(v.Objects).tfHandle(v.Address); t.check(handle != 0) {
		v.Native(handle, &t.handleKind, heap.Edge{})
	}
}

func (t *tensorflow) handle(v *heap.Visit) {
	m := t.through(v.Objects)
	v.References(m.References(v.Address + tfCount))
	at, tensor := m.tfTensorIn(v.Address, tfHandleTensors)
	if !t.check(at != 0) {
		return
	}
	t.tensor(v, at, tensor, true)
	node := m.Word(at - tfMirrorsBefore)
	for i := 0; i < maxMirrors && m.memberOf(node, "tensorflow::Device", tfMirrorDevice) != 0; i++ {
		v.Native(node+tfMirrorTensor, &t.mirrorKind, heap.Edge{})
		node = m.Word(node)
	}
}

func (t *tensorflow) mirror(v *heap.Visit) {
	if tensor, ok := t.through(v.Objects).tfTensorAt(v.Address); t.check(ok) {
		t.tensor(v, v.Address, tensor, true)
	}
}

func (t *tensorflow) variable(v *heap.Visit) {
	m := t.through(v.Objects)
	v.References(m.References(v.Address + tfCount))
	if at, tensor := m.tfTensorIn(v.Address, tfVarTensors); t.check(at != 0) {
		t.tensor(v, at, tensor, false)
	}
}

// tensor reports a Tensor. A handle has a second one after it, which keeps ops from reusing the buffer.
func (t *tensorflow) tensor(v *heap.Visit, at uint64, tensor tfTensor, inHandle bool) {
	if tensor.dtype != tfResource {
		v.Describe(tensor.dtype, tensor.shape.String(), int64(tensor.shape.elements()*elementBytes(tensor.dtype)))
	}
	v.Native(tensor.buffer, &t.bufferKind, heap.Edge{})
	if inHandle && v.Objects.Word(at+tfTensorSize+tfBuffer) == tensor.buffer {
		v.Native(tensor.buffer, &t.bufferKind, heap.Edge{})
	}
}

func (t *tensorflow) buffer(v *heap.Visit) {
	m := t.through(v.Objects)
	v.References(m.References(v.Address + tfCount))
	switch b, ok := m.tfBufferAt(v.Address); {
	case !t.check(ok):
	case b.whole != 0:
		v.Native(b.whole, &t.bufferKind, heap.Edge{})
	case b.variable != 0:
		v.Native(b.variable, &t.varKind, heap.Edge{})
	default:
		t.good++
		if b.onGPU {
			v.Memory(b.address, int64(b.size), -1)
		}
	}
}

func (m memory) tfHandle(eager uint64) uint64 {
	return m.memberOf(eager, "tensorflow::TensorHandle", tfHandles...)
}

// tfAddresses returns where the memory of an object is, if it is a variable.
func (m memory) tfAddresses(object uint64) []uint64 {
	if !m.TypeOf(object).Is(tfVariableClass) {
		return nil
	}
	_, handle := m.tfTensorIn(m.tfHandle(m.Attr(object, "_handle")), tfHandleTensors)
	resource, _ := m.tfBufferAt(handle.buffer)
	_, value := m.tfTensorIn(resource.variable, tfVarTensors)
	if b, ok := m.tfBufferAt(value.buffer); ok && b.onGPU {
		return []uint64{b.address}
	}
	return nil
}

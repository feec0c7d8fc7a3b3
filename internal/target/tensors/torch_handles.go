package tensors

import "github.com/vramprof/vramprof/internal/target/heap"

// expandCapsule adds the tensor of a DLPack capsule. A consumer renames the capsule as it takes the tensor.
func (t *torch) expandCapsule(v *heap.Visit, m memory) {
	const pointerAt, nameAt = pythonHeader, pythonHeader + wordSize
	managed := m.Word(v.Address + pointerAt)
	var owner uint64
	switch m.CString(m.Word(v.Address + nameAt)) {
	case "dltensor":
		owner = m.Word(managed + dlpackOwnerAt)
	case "dltensor_versioned":
		owner = m.Word(managed + versionedDLPackOwnerAt)
	}
	// PyTorch's owner is a tensor followed by the DLPack structure.
	if owner+wordSize == managed {
		t.addTensor(v, m, m.Word(owner), heap.Edge{Name: "{DLPack}", Cost: heap.Normal})
	}
}

// expandPythonSaved adds the tensor of a SavedTensor, in which newer checkpoints keep their inputs.
func (t *torch) expandPythonSaved(v *heap.Visit, m memory) {
	if m.Byte(v.Address+pybindOwnsAt)&1 == 0 { // It only points into a node.
		return
	}
	saved := m.Word(v.Address + pythonHeader)
	for _, g := range graphLayouts {
		if m.isSaved(g, saved) {
			t.addSaved(v, m, g, saved)
			return
		}
	}
}

const futureClass = "c10::ivalue::Future"

func (t *torch) expandPythonFuture(v *heap.Visit, m memory) {
	if future := m.Word(m.Word(v.Address+pythonHeader) + wrappedFutureAt); m.classOf(future).is(futureClass) {
		v.Native(future, &t.future, heap.Edge{})
	}
}

// expandFuture adds a result that is a Python object or a tensor.
func (t *torch) expandFuture(v *heap.Visit, m memory) {
	if !m.classOf(v.Address).is(futureClass) || m.Byte(v.Address+futureDoneAt) != 1 {
		return
	}
	v.References(m.references(v.Address))
	const heldObjectAt = 16
	value, edge := m.Word(v.Address+futureValueAt), heap.Edge{Name: ".value()", Cost: heap.Normal}
	if m.classOf(value).is("c10::ivalue::ConcretePyObjectHolder") {
		v.Object(m.Word(value+heldObjectAt), edge)
	}
	t.addTensor(v, m, value, edge)
}

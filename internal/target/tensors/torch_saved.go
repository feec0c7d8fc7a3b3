package tensors

import "github.com/vramprof/vramprof/internal/target/heap"

// expandSavedInContext adds what save_for_backward has stored. That is an object of its own for the walk, so
// that its paths are those of the graph's other saved tensors.
func (t *torch) expandSavedInContext(v *heap.Visit, m memory) {
	end := v.Address + m.baseSize(v.Address, pythonFunction)
	for at := v.Address + pythonHeader; at < end; at += wordSize {
		for _, g := range graphLayouts { // The ctx can outlive its node.
			if t.addSavedVector(v, m, g, at) {
				return
			}
		}
	}
}

// addAllSaved adds the SavedVariables among a node's fields. Each of the many classes has its own fields, and
// the unused bytes among them have stale pointers. So only what looks like a whole SavedVariable counts.
func (t *torch) addAllSaved(v *heap.Visit, m memory, g *graphLayout, at, end uint64) {
	for at+3*wordSize <= end {
		switch {
		case at+g.savedSize <= end && m.isSaved(g, at):
			t.addSaved(v, m, g, at)
			at += g.savedSize
		case t.addSavedVector(v, m, g, at):
			at += 3 * wordSize
		default:
			at += wordSize
		}
	}
}

func (t *torch) addSavedVector(v *heap.Visit, m memory, g *graphLayout, address uint64) (found bool) {
	elements, _ := m.vector(address, g.savedSize)
	for saved := range elements {
		if found = m.isSaved(g, saved); !found {
			return false
		}
	}
	for saved := range elements {
		t.addSaved(v, m, g, saved)
	}
	return found
}

func (m memory) isSaved(g *graphLayout, address uint64) bool {
	const fiveBools, notBools = 1<<40 - 1, 0xfefefefefe
	if !m.classOf(m.Word(address)).is(tensorClass) || m.Word(address+g.flags)&fiveBools&notBools != 0 {
		return false
	}
	for i, className := range []string{savedHooksClass, nodeClass, nodeClass} {
		offset := g.hooks
		if i > 0 {
			offset += wordSize + uint64(i-1)*g.pointer
		}
		if pointer := m.Word(address + offset); pointer != 0 && !m.classOf(pointer).is(className) {
			return false
		}
	}
	return true
}

func (t *torch) addSaved(v *heap.Visit, m memory, g *graphLayout, saved uint64) {
	if tensor := m.Word(saved); m.isTensor(tensor) {
		t.saved = append(t.saved, tensor)
		v.Native(tensor, &t.tensor, savedEdge)
	}
	hooks := saved + g.hooks
	v.Native(m.Word(hooks), &t.savedHooks, heap.Edge{})
	t.addNode(v, m, m.Word(hooks+wordSize), heap.Edge{})
	t.addNode(v, m, m.Word(hooks+wordSize+g.pointer), heap.Edge{})
}

// expandSavedHooks adds the two functions of saved_tensors_hooks, and what the first has returned. A checkpoint
// keeps its inputs in the functions' closures.
func (t *torch) expandSavedHooks(v *heap.Visit, m memory) {
	const fields = 3
	c := m.classOf(v.Address)
	if !c.is("torch::autograd::PySavedVariableHooks") || m.sizeOf(c, savedHooksDestructor) == 0 {
		return
	}
	// The fields are of one type, which has grown.
	first, stride := v.Address+wordSize, (c.size-wordSize)/fields
	v.Object(m.Word(first), hookEdge)
	v.Object(m.Word(first+stride), hookEdge)
	packed := m.Word(first + 2*stride)
	v.Object(packed, savedEdge)
	if tensor := m.tensorIn(packed); tensor != 0 {
		t.saved = append(t.saved, tensor)
	}
}

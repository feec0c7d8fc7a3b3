package tensors

import (
	"iter"
	"strings"

	"github.com/vramprof/vramprof/internal/target/heap"
)

const (
	nodeClass       = "torch::autograd::Node"
	savedHooksClass = "torch::autograd::SavedVariableHooks"

	maxVectorLength = 1 << 20
)

// A graph adds one part to a path, however many nodes lie between the variable and the tensor. So all that one
// graph keeps has one path. A variable that names the tensor itself is preferred.
var (
	savedEdge   = heap.Edge{Name: "{saved for backward}", Cost: 5 * heap.Normal}
	contextEdge = heap.Edge{Name: "{ctx}", Cost: 6 * heap.Normal}
	leafEdge    = heap.Edge{Name: "{leaf of the graph}", Cost: heap.Dear}
	hookEdge    = heap.Edge{Name: "{hook}", Cost: heap.Dear}
)

// graphOf returns the layout for a node's class, or nil if the class is not that of a node.
func graphOf(c *class) *graphLayout {
	switch {
	case !c.is(nodeClass):
		return nil
	case c.is("c10::intrusive_ptr_target"):
		return &intrusiveGraph
	default:
		return &sharedGraph
	}
}

// nodeReferences returns 0 if no live node is at an address.
func (m memory) nodeReferences(node uint64) uint32 {
	switch graphOf(m.classOf(node)) {
	case &intrusiveGraph:
		return m.references(node)
	case &sharedGraph:
		return m.references(m.Word(node + sharedCountsAt))
	}
	return 0
}

func (t *torch) addNode(v *heap.Visit, m memory, node uint64, e heap.Edge) {
	if m.nodeReferences(node) != 0 {
		v.Native(node, &t.node, e)
	}
}

// maxElements bounds what one walk reads from C++ containers, since a damaged one can claim any length.
const maxElements = 1 << 25

// spend reports whether one more element may be read.
func (m memory) spend() bool {
	m.process.elements++
	return m.process.elements <= maxElements
}

// vector returns the addresses of the elements of a std::vector. There are none if it is not one.
func (m memory) vector(address, elementSize uint64) (elements iter.Seq[uint64], ok bool) {
	begin, end, limit := m.Word(address), m.Word(address+wordSize), m.Word(address+2*wordSize)
	ok = begin <= end && end <= limit && (begin != 0 || limit == 0) && begin%wordSize == 0 &&
		(end-begin)%elementSize == 0 && (limit-begin)%elementSize == 0 && (end-begin)/elementSize <= maxVectorLength
	return func(yield func(uint64) bool) {
		for at := begin; ok && at < end && m.spend() && yield(at); {
			at += elementSize
		}
	}, ok
}

func (t *torch) expandPythonNode(v *heap.Visit, m memory) {
	t.addNode(v, m, m.Word(v.Address+pythonHeader), heap.Edge{})
}

func (t *torch) expandNode(v *heap.Visit, m memory) {
	node, c := v.Address, m.classOf(v.Address)
	count := m.nodeReferences(node)
	if count == 0 {
		return
	}
	v.References(count)
	g := graphOf(c)
	edges, ok := m.vector(node+g.edges, g.pointer+wordSize)
	for edge := range edges {
		if next := m.Word(edge); next != 0 && !m.classOf(next).is(nodeClass) {
			ok = false
			break
		}
	}
	if !t.graphs.count(ok) {
		return
	}
	for edge := range edges {
		t.addNode(v, m, m.Word(edge), heap.Edge{})
	}
	for _, offset := range []uint64{preHooksAfterEdges, tensorHooksAfterEdges, postHooksAfterEdges} {
		m.addHooks(v, node+g.edges+offset)
	}
	t.addNodesWrapper(v, m, g)

	size := m.sizeOf(c, g.nodeSize)
	switch {
	case size == 0:
	case c.name == "torch::autograd::AccumulateGrad":
		leaf := m.Word(node + size - wordSize)
		t.leaves = append(t.leaves, leaf)
		t.addTensor(v, m, leaf, leafEdge)
	case c.name == "torch::autograd::CopySlices": // It wraps the node of a change to a view.
		t.addNode(v, m, m.Word(node+size-g.pointer), heap.Edge{})
	default:
		t.addAllSaved(v, m, g, node+g.nodeSize, node+size)
	}
}

// addNodesWrapper adds the Python object that a node keeps. That of a torch.autograd.Function is its ctx.
func (t *torch) addNodesWrapper(v *heap.Visit, m memory, g *graphLayout) {
	wrapper := m.Word(v.Address + g.wrapper)
	kept := g == &intrusiveGraph && m.keepsWrapper(v.Address, wrapper)
	if m.classOf(v.Address).name == "torch::autograd::PyNode" {
		if member := m.Word(v.Address + g.nodeSize); m.nodeOfContext(member) == v.Address {
			wrapper, kept = member, true
		}
		if m.nodeOfContext(wrapper) == v.Address {
			v.Native(wrapper, &t.savedInContext, heap.Edge{})
		}
	}
	if kept {
		v.Object(wrapper, contextEdge)
	}
}

// nodeOfContext returns the node of a ctx, which is its last field, or 0.
func (m memory) nodeOfContext(context uint64) uint64 {
	if size := m.baseSize(context, pythonFunction); size != 0 {
		for _, g := range []*graphLayout{&intrusiveGraph, &sharedGraph} {
			if node := m.Word(context + size - g.pointer); m.nodeReferences(node) != 0 {
				return node
			}
		}
	}
	return 0
}

func (t *torch) expandContext(v *heap.Visit, m memory) {
	v.Native(v.Address, &t.savedInContext, heap.Edge{})
	// In older versions the ctx does not own its node.
	if node := m.nodeOfContext(v.Address); graphOf(m.classOf(node)) == &intrusiveGraph && m.Word(node+countsAt)>>63 != 0 {
		t.addNode(v, m, node, heap.Edge{})
	}
}

// expandSavedInContext adds what save_for_backward has stored. That is an object of its own for the walk, so
// that its paths are those of the graph's other saved tensors.
func (t *torch) expandSavedInContext(v *heap.Visit, m memory) {
	end := v.Address + m.baseSize(v.Address, pythonFunction)
	for at := v.Address + pythonHeader; at < end; at += wordSize {
		// The ctx can outlive its node, which would tell the layout.
		if t.addSavedVector(v, m, &intrusiveGraph, at) || t.addSavedVector(v, m, &sharedGraph, at) {
			return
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
	const fields, leastSize = 3, 4 * wordSize
	c := m.classOf(v.Address)
	if !c.is("torch::autograd::PySavedVariableHooks") || m.sizeOf(c, leastSize) == 0 {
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

// addHooks adds the dicts of Python functions that a vector of hooks has.
func (m memory) addHooks(v *heap.Visit, vector uint64) {
	hooks, _ := m.vector(vector, wordSize)
	for at := range hooks {
		if c := m.classOf(m.Word(at)); c != nil && strings.HasPrefix(c.name, "torch::autograd::PyFunction") {
			v.Object(m.Word(m.Word(at)+wordSize), hookEdge)
		}
	}
}

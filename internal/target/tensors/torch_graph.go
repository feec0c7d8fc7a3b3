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

	size := m.sizeOf(c, nodeDestructor)
	switch {
	case !t.nodeSizes.count(size >= g.nodeSize):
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
		for _, g := range graphLayouts {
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

// addHooks adds the dicts of Python functions that a vector of hooks has.
func (m memory) addHooks(v *heap.Visit, vector uint64) {
	hooks, _ := m.vector(vector, wordSize)
	for at := range hooks {
		if c := m.classOf(m.Word(at)); c != nil && strings.HasPrefix(c.name, "torch::autograd::PyFunction") {
			v.Object(m.Word(m.Word(at)+wordSize), hookEdge)
		}
	}
}

package heap

import (
	"iter"
	"math/bits"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// id numbers a node. The node 0 stands for none.
type id = uint32

// node is a Python object, a frame, a native object, a piece of GPU memory or a group of roots.
type node struct {
	address uint64
	// first is the index of the first edge. The edges end where those of the next node begin.
	first uint32
	// unexplained begins as the reference count, and each edge that is found takes one off. If some are
	// left, something that the walk cannot see holds the node too. It is unknown without a count.
	unexplained int32
	// kind is an index into graph.kinds. A Python object has 0, whatever its class.
	kind uint16
	// claim is the kind with which a framework has claimed a Python object's class.
	claim uint16
	// layered marks what a layer holds as its own, such as a parameter and its storage.
	layered bool
	// module marks a module, and plain an instance of a class that is written in Python.
	module, plain bool
	// moved marks a node that has lost an edge since the walk.
	moved bool
}

const unknown = -1 << 31

// The ways of referring that do not come from Python's objects.
const (
	viaFramework = pyobject.Vias + iota // adds the label's name to the path
	viaUnnamed                          // a framework's edge that adds nothing
	viaLayer                            // to one of a kind's AttributeDicts
	viaMain                             // to the globals of __main__
	viaModule                           // to a module, by its key in sys.modules
	viaRoot                             // adds the label's name to the path
	vias
)

// strength says what an edge does for its target.
type strength uint8

const (
	counted  strength = iota // keeps it alive, and is in its reference count
	borrowed                 // keeps it alive through some other reference
	weak                     // may be stale
	dead                     // was found to be wrong, or is gone
)

type edge struct {
	to       id
	cost     uint16
	via      pyobject.Via
	strength strength
}

func (e *edge) holds() bool { return e.strength <= borrowed }

// graph is the heap, without names. They would take most of its memory, and few are needed.
type graph struct {
	nodes list[node]
	edges list[edge]
	// expanded is the number of nodes whose edges have been read.
	expanded uint32
	// table finds a node by its address. It is a hash table with open addressing, because a Go map of
	// millions of nodes needs several times the memory.
	table []id

	kinds   []*Kind
	numbers map[*Kind]uint16
}

func newGraph() *graph {
	g := &graph{table: make([]id, 1<<12), kinds: []*Kind{nil}, numbers: map[*Kind]uint16{}, expanded: 1}
	g.nodes.add(node{unexplained: unknown})
	return g
}

// maxKinds is the most that fit into a node.
const maxKinds = 1 << 16

// number returns the index of a kind. It is 0 for nil, and if there are too many.
func (g *graph) number(kind *Kind) uint16 {
	if kind == nil {
		return 0
	}
	if g.numbers[kind] == 0 && len(g.kinds) < maxKinds {
		g.numbers[kind] = uint16(len(g.kinds))
		g.kinds = append(g.kinds, kind)
	}
	return g.numbers[kind]
}

// slot returns the place in the table where a node is, or would be put.
func (g *graph) slot(address uint64, kind uint16) *id {
	// Objects on one page get neighbouring slots, because they are mostly looked up together.
	const pageBits, alignmentBits, goldenRatio = 12, 4, 0x9e3779b97f4a7c15
	mask := uint64(len(g.table) - 1)
	i := (address>>pageBits)*goldenRatio>>(64-bits.Len64(mask)) + address%(1<<pageBits)>>alignmentBits
	for step := uint64(1); ; i, step = i+step, step+1 {
		slot := &g.table[i&mask]
		if n := g.nodes.at(*slot); *slot == 0 || n.address == address && n.kind == kind {
			return slot
		}
	}
}

func (g *graph) find(address uint64, kind uint16) id { return *g.slot(address, kind) }

// insert adds a node that is not in the graph yet.
func (g *graph) insert(n node) id {
	if int(g.nodes.length) > len(g.table)/2 {
		g.table = make([]id, 2*len(g.table))
		for i := id(1); i < g.nodes.length; i++ {
			old := g.nodes.at(i)
			*g.slot(old.address, old.kind) = i
		}
	}
	added := g.nodes.add(n)
	*g.slot(n.address, n.kind) = added
	return added
}

func (g *graph) edgesOf(from id) iter.Seq[*edge] {
	return func(yield func(*edge) bool) {
		if from >= g.expanded {
			return
		}
		end := g.edges.length
		if from+1 < g.expanded {
			end = g.nodes.at(from + 1).first
		}
		for i := g.nodes.at(from).first; i < end && yield(g.edges.at(i)); i++ {
		}
	}
}

// referrers lists, for each node, the nodes that hold it. One appears once for each of its edges.
type referrers struct {
	ends []uint32
	all  []id
}

func (g *graph) referrers() *referrers {
	r := &referrers{ends: make([]uint32, g.nodes.length)}
	each := func(visit func(from, to id)) {
		for from := range g.expanded {
			for e := range g.edgesOf(from) {
				if e.holds() {
					visit(from, e.to)
				}
			}
		}
	}
	each(func(_, to id) { r.ends[to]++ })
	var total uint32
	for i, count := range r.ends {
		r.ends[i], total = total, total+count
	}
	r.all = make([]id, total)
	each(func(from, to id) {
		r.all[r.ends[to]] = from
		r.ends[to]++
	})
	return r
}

func (r *referrers) of(to id) []id { return r.all[r.ends[to-1]:r.ends[to]] }

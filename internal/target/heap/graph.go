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
	// The node's edges have the indices from first to before end.
	first, end uint32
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
	// table finds a node by its address. It is a hash table with open addressing, because a Go map of
	// millions of nodes needs several times the memory.
	table []uint32

	kinds   []*Kind
	numbers map[*Kind]uint16
}

func newGraph() *graph {
	g := &graph{table: make([]uint32, 1<<12), kinds: []*Kind{nil}, numbers: map[*Kind]uint16{}}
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

// An entry of the table has a node's id in its low bits. The others come from the node's address, so that
// a search seldom has to look at a wrong node.
const (
	idBits = 24
	idMask = 1<<idBits - 1
)

// slot returns the entry of the table where a node is or would be put, and the node's bits for it.
func (g *graph) slot(address uint64, kind uint16) (entry *uint32, tag uint32) {
	// Objects on one page get neighbouring entries, because they are mostly looked up together.
	const pageBits, alignmentBits, goldenRatio = 12, 4, 0x9e3779b97f4a7c15
	mask := uint64(len(g.table) - 1)
	i := (address>>pageBits)*goldenRatio>>(64-bits.Len64(mask)) + address%(1<<pageBits)>>alignmentBits
	tag = uint32(address*goldenRatio>>32) &^ idMask
	for step := uint64(1); ; i, step = i+step, step+1 {
		if entry = &g.table[i&mask]; *entry == 0 {
			return entry, tag
		}
		if *entry&^idMask == tag {
			if n := g.nodes.at(*entry & idMask); n.address == address && n.kind == kind {
				return entry, tag
			}
		}
	}
}

func (g *graph) find(address uint64, kind uint16) id {
	entry, _ := g.slot(address, kind)
	return *entry & idMask
}

// insert adds a node that is not in the graph yet. The budget keeps their number below idMask.
func (g *graph) insert(n node) id {
	added := g.nodes.add(n)
	first := added
	if int(added) > len(g.table)/3*2 {
		g.table, first = make([]uint32, 2*len(g.table)), 1
	}
	for i := first; i <= added; i++ {
		entry, tag := g.slot(g.nodes.at(i).address, g.nodes.at(i).kind)
		*entry = tag | i
	}
	return added
}

func (g *graph) edgesOf(from id) iter.Seq[*edge] {
	return func(yield func(*edge) bool) {
		n := g.nodes.at(from)
		for i := n.first; i < n.end; i++ {
			if !yield(g.edges.at(i)) {
				return
			}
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
		for from := range g.nodes.length {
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

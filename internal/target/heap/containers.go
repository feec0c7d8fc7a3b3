package heap

import (
	"cmp"
	"math"
	"slices"

	"github.com/vramprof/vramprof/internal/model/holders"
)

// This file finds the variables that keep the most host memory alive.

// weight is what one node stands for: itself, and its share of the numbers and strings that it refers to.
type weight struct{ bytes, objects float32 }

// scale weighs the nodes during a walk.
type scale struct {
	weights list[weight] // by node
	bytes   float64      // these two are of the node that is being read
	objects float64
}

// addLeaf counts an object that is no node. All that refer to it share it.
func (w *walker) addLeaf(object uint64) {
	objects := w.source.objects
	if count := objects.References(object); count > 0 && count < math.MaxInt32/2 && w.find(object, 0) == 0 {
		w.scale.bytes += float64(objects.SmallBytes(object)) / float64(count)
		w.scale.objects += 1 / float64(count)
	}
}

// weigh is called once a node has been read.
func (w *walker) weigh(of id) {
	s, n := w.scale, w.nodes.at(of)
	if n.kind == 0 {
		w.source.objects.UncountedKeys(n.address, w.addLeaf)
		s.bytes, s.objects = s.bytes+float64(w.source.objects.SmallBytes(n.address)), s.objects+1
	}
	for s.weights.length <= of {
		s.weights.add(weight{})
	}
	*s.weights.at(of), s.bytes, s.objects = weight{float32(s.bytes), float32(s.objects)}, 0, 0
}

// retained is the weight of a node and of all whose paths lead through it.
type retained struct {
	weight
	nodes uint32
}

func (r retained) container(path holders.Path) holders.Container {
	return holders.Container{Path: path, Bytes: int64(max(r.bytes, 0)), Objects: int64(max(r.objects, 0)), Nodes: int64(r.nodes)}
}

// leastContainer is the weight from which a variable is reported on its own.
const leastContainer = 256 << 10

func (r retained) isHeavy() bool { return new(r.container("")).Weight() >= leastContainer }

// retainedByNode adds each node to its parent, the leaves first.
func (t *tree) retainedByNode() []retained {
	// A float32 would lose a small item once the sum is large.
	type sum struct {
		bytes, objects float64
		nodes, waiting uint32
	}
	sums, all := make([]sum, t.nodes.length), make([]retained, t.nodes.length)
	for _, b := range t.branches {
		sums[b.parent].waiting++
	}
	const done = math.MaxUint32
	for first := id(1); first < t.nodes.length; first++ {
		for at := first; at != 0 && sums[at].waiting == 0; at = t.branches[at].parent {
			s, parent := &sums[at], &sums[t.branches[at].parent]
			if at < t.scale.weights.length {
				own := t.scale.weights.at(at)
				s.bytes, s.objects = s.bytes+float64(own.bytes), s.objects+float64(own.objects)
			}
			if kind := t.kinds[t.nodes.at(at).kind]; kind != nil && kind.IsGraphNode {
				s.nodes++
			}
			all[at], s.waiting = retained{weight{float32(s.bytes), float32(s.objects)}, s.nodes}, done
			*parent = sum{parent.bytes + s.bytes, parent.objects + s.objects, parent.nodes + s.nodes, parent.waiting - 1}
		}
	}
	return all
}

// containers divides the heap among the innermost variables and attributes that are heavy. What is behind an index
// counts for the list or dict, so that a growing container has the same path in every walk.
func (n *namer) containers() []holders.Container {
	weights, heavy := n.tree.retainedByNode(), map[id][]id{}
	for node := id(1); node < n.nodes.length; node++ {
		// Paths do not lead through the nodes of a graph, and a chain of them can be very long.
		if kind := n.kinds[n.nodes.at(node).kind]; weights[node].isHeavy() && n.tree.branches[node].tier != unreached && (kind == nil || !kind.IsGraphNode) {
			heavy[n.parent(node)] = append(heavy[n.parent(node)], node)
		}
	}
	byPath := map[holders.Path]holders.Container{}
	var divide func(node id, depth int)
	divide = func(node id, depth int) {
		at, rest := n.place(node).prefix, weights[node]
		for _, child := range heavy[node] {
			if to := n.place(child).prefix; depth < maxDepth && to != nil && (to == at || to.part != anyItem && to.part != at.part) {
				divide(child, depth+1)
				w := weights[child]
				rest = retained{weight{rest.bytes - w.bytes, rest.objects - w.objects}, rest.nodes - w.nodes}
			}
		}
		if sum, c := byPath[at.path], rest.container(at.path); at.path != "" {
			byPath[at.path] = holders.Container{Path: at.path, Bytes: sum.Bytes + c.Bytes, Objects: sum.Objects + c.Objects, Nodes: sum.Nodes + c.Nodes}
		}
	}
	for _, root := range heavy[0] {
		if n.place(root).prefix != nil {
			divide(root, 0)
		}
	}
	all := []holders.Container{}
	for _, c := range byPath {
		if c.Weight() >= leastContainer && c.IsBounded() {
			all = append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b holders.Container) int {
		return cmp.Or(cmp.Compare(b.Weight(), a.Weight()), cmp.Compare(a.Path, b.Path))
	})
	return all[:min(len(all), holders.MaxContainers)]
}

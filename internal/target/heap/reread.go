package heap

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// rereader reads nodes a second time, for the names of their edges. That also checks each path, because an
// edge that has gone since the walk gets no name.
type rereader struct {
	*graph
	source *source
	// width bounds the references that are read of one Python object.
	width uint32
	// readings has an index into all for each node that has been read again, and otherwise 0.
	readings []uint32
	all      list[reading]
	labels   list[label]
	// left is the number of links that may still be kept.
	left uint32

	// These belong to the node that is being read.
	found   []link
	limit   uint32
	keyless bool
}

type reading struct {
	// links is sorted by target, and then from the best.
	links       []link
	description *description
}

// link is an edge with its name.
type link struct {
	edge
	label uint32
}

// label has the fields of a pyobject.Ref that name it.
type label struct {
	key   uint64
	index uint32
	name  string
}

func newRereader(w *walker, s *source) *rereader {
	r := &rereader{graph: w.graph, source: s, width: w.budget.width, readings: make([]uint32, w.nodes.length), left: w.budget.edges}
	r.all.add(reading{})
	r.labels.add(label{})
	return r
}

// maxNamedItems is the size of the largest dict whose keys could be names, as those of a module are.
const maxNamedItems = 1 << 15

func (r *rereader) reread(from id) *reading {
	if r.readings[from] == 0 {
		n := r.nodes.at(from)
		r.found, r.limit, r.keyless = r.found[:0], r.left, false
		if n.kind == 0 {
			r.limit, r.keyless = min(r.left, r.width), r.source.objects.Len(n.address) > maxNamedItems
		}
		facts := r.source.read(n.address, r.kinds[n.kind], r.receive)
		slices.SortStableFunc(r.found, func(a, b link) int {
			return cmp.Or(cmp.Compare(a.to, b.to), cmp.Compare(a.strength/weak, b.strength/weak), cmp.Compare(a.cost, b.cost))
		})
		r.left -= uint32(len(r.found))
		r.readings[from] = r.all.add(reading{slices.Clone(r.found), facts.description})
	}
	return r.all.at(r.readings[from])
}

func (r *rereader) receive(ref *reference) bool {
	if uint32(len(r.found)) >= r.limit {
		return false
	}
	l := link{edge: edge{to: r.find(ref.Target, r.number(ref.kind)), cost: ref.cost, via: ref.Via, strength: ref.strength}}
	if l.to == 0 {
		return true
	}
	if ref.Name != "" || ref.Key != 0 && (ref.Via != pyobject.Value || !r.keyless) {
		l.label = r.labels.add(label{ref.Key, ref.Index, ref.Name})
	}
	r.found = append(r.found, l)
	return true
}

// links returns the references from one node to another that exist now, the best first.
func (r *rereader) links(from, to id) []link {
	all := r.reread(from).links
	position := func(to id) int {
		i, _ := slices.BinarySearchFunc(all, to, func(l link, to id) int { return cmp.Compare(l.to, to) })
		return i
	}
	return all[position(to):position(to+1)]
}

// isUnchanged reports whether a node still has every edge that holds, and no other reference has been added.
// The graph's referrers must be known.
func (r *rereader) isUnchanged(n id, referrers *referrers) bool {
	found := int32(0)
	for _, from := range slices.Compact(slices.Clone(referrers.of(n))) {
		links := r.links(from, n)
		if len(links) == 0 {
			return false
		}
		for _, l := range links {
			if l.strength == counted {
				found++
			}
		}
	}
	node := r.nodes.at(n)
	return node.kind != 0 || asCount(r.source.objects.References(node.address))-found == node.unexplained
}

package heap

import (
	"cmp"
	"context"
	"slices"

	"github.com/vramprof/vramprof/internal/model/holders"
)

// maxRounds is how often paths are searched. Each round avoids the edges that the one before found to be gone.
const maxRounds = 3

// name finds the paths to the memories.
func (w *walker) name(ctx context.Context, second *source) *namer {
	r := newRereader(w, second)
	for round := 1; ; round++ {
		n := newNamer(w.tree(), r)
		for _, m := range w.memories {
			n.place(m)
		}
		if len(n.broken) == 0 || round == maxRounds || ctx.Err() != nil {
			return n
		}
		parents := map[id]bool{}
		for _, to := range n.broken {
			parents[n.parent(to)] = true
		}
		for from := range parents {
			for e := range w.edgesOf(from) {
				if e.strength != dead && !slices.ContainsFunc(r.links(from, e.to), func(l link) bool { return l.via == e.via }) {
					e.strength, w.nodes.at(e.to).moved = dead, true
				}
			}
		}
	}
}

// tensors returns the result for each memory that the walk can say something about. calm says that the
// process has not run on, so a reference that no edge explains cannot just have moved during the walk.
func (n *namer) tensors(ctx context.Context, extents map[uint64]extent, calm bool) (tensors []holders.Tensor) {
	w := n.tree.walker
	var freedBy map[id]uint64
	var referrers *referrers // only garbage and drops need them, and a walk that was cut has neither
	if !w.cut {
		referrers = w.referrers()
		freedBy = n.freedBy(ctx, w.memories, referrers)
	}
	doubted := n.doubted(referrers)
	for _, m := range w.memories {
		address, tier, place := w.nodes.at(m).address, n.tree.branches[m].tier, n.place(m)
		if tier == unreached && !doubted[m] {
			continue // only stale pointers lead to it
		}
		if tier > named && tier < garbage && !w.listed {
			continue // its real holder may be in what was not read
		}
		e, current := n.source.extents[address]
		if !current {
			e = extents[address]
		}
		t := holders.Tensor{Address: address, Bytes: e.bytes, Ordinal: e.ordinal}
		switch {
		case place.prefix == nil || doubted[m] || !calm && tier != named && tier != garbage:
			t.Path = holders.Changed
		default:
			t.Path, t.FreedBy = cmp.Or(place.prefix.path, holders.Native), freedBy[m]
			if tier == garbage {
				t.FreedBy = 1
			}
			if d := place.description; d != nil {
				if t.DType, t.Shape = d.dtype, d.shape; d.bytes < t.Bytes {
					t.ViewBytes = d.bytes
				}
			}
		}
		tensors = append(tensors, t)
	}
	return tensors
}

// doubted marks the nodes that have no variable as their root, but may only seem so because the heap changed
// during the walk. Garbage never changes, so all that leads to it must read the same the second time.
func (n *namer) doubted(referrers *referrers) []bool {
	doubted, seen := make([]bool, n.nodes.length), make([]bool, n.nodes.length)
	var suspects, pending []id
	add := func(list *[]id, marks []bool, node id) {
		if !marks[node] {
			marks[node], *list = true, append(*list, node)
		}
	}
	for _, m := range n.tree.memories {
		if n.tree.branches[m].tier == garbage {
			add(&suspects, seen, m)
		}
	}
	for i := 0; i < len(suspects); i++ {
		node := suspects[i]
		if left := n.nodes.at(node).unexplained; left != 0 && left != unknown || !n.isUnchanged(node, referrers) {
			add(&pending, doubted, node)
		}
		for _, from := range referrers.of(node) {
			add(&suspects, seen, from)
		}
	}
	for node := range n.nodes.length {
		if n.nodes.at(node).moved && n.tree.branches[node].tier != named {
			add(&pending, doubted, node)
		}
	}
	for i := 0; i < len(pending); i++ {
		for e := range n.edgesOf(pending[i]) {
			if e.holds() && n.tree.branches[e.to].tier != named {
				add(&pending, doubted, e.to)
			}
		}
	}
	return doubted
}

// annotate lets the frameworks add their evidence.
func (n *namer) annotate(tensors []holders.Tensor) {
	g := &Graph{Objects: n.source.objects, instances: map[*Kind][]uint64{}, tensors: map[uint64]*holders.Tensor{}}
	for i := range tensors {
		if tensors[i].Path != holders.Changed {
			g.tensors[tensors[i].Address] = &tensors[i]
		}
	}
	var claimed []id
	for i := range n.nodes.length {
		if n.nodes.at(i).claim != 0 && n.tree.branches[i].tier != unreached {
			claimed = append(claimed, i)
		}
	}
	slices.SortStableFunc(claimed, func(i, j id) int {
		a, b := n.tree.branches[i], n.tree.branches[j]
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.cost, b.cost))
	})
	for _, i := range claimed {
		node := n.nodes.at(i)
		kind := n.kinds[node.claim]
		if t := g.Objects.TypeOf(node.address); t != nil && n.source.claim(t) == kind && g.Objects.References(node.address) != 0 {
			g.instances[kind] = append(g.instances[kind], node.address)
		}
	}
	for _, f := range n.source.frameworks {
		if f.Annotate != nil {
			f.Annotate(g)
		}
	}
}

package heap

import (
	"github.com/vramprof/vramprof/internal/model/holders"
)

// prefix is the start of some paths. With indices collapsed, many nodes share one.
type prefix struct {
	parent *prefix
	part   string
	path   holders.Path
	// depth is the number of parts, and repeats the number of times that the last one comes in a row.
	depth, repeats int
	children       map[string]*prefix
}

// A linked list would give a path of any length. What is too long or too repetitive is replaced by ellipsis.
const (
	ellipsis   = "{...}"
	maxRepeats = 4
	maxDepth   = 32
)

// with returns the prefix that has one more part. It is p if the part is empty or is left out.
func (p *prefix) with(part string) *prefix {
	switch {
	case part == "" || p.depth >= maxDepth || p.part == ellipsis && part == p.parent.part:
		return p
	case p.depth == maxDepth-1 || part == p.part && p.repeats == maxRepeats:
		part = ellipsis
	}
	child := p.children[part]
	if child == nil {
		child = &prefix{parent: p, part: part, path: p.path.Join(part), depth: p.depth + 1, repeats: 1}
		if part == p.part {
			child.repeats += p.repeats
		}
		if p.children == nil {
			p.children = map[string]*prefix{}
		}
		p.children[part] = child
	}
	return child
}

func (p *prefix) startsWith(start *prefix) bool {
	for p.depth > start.depth {
		p = p.parent
	}
	return p == start
}

// place is the end of a node's path.
type place struct {
	// prefix is nil if the path has changed since the walk.
	prefix *prefix
	// last is the link from the node's parent.
	last link
	// description is that of the last tensor on the path.
	description *description
}

// namer turns the tree's branches into paths, for the nodes that are asked about.
type namer struct {
	*rereader
	tree  *tree
	words *words
	empty *prefix
	// placed has an index into places for each node that has been asked about, and otherwise 0.
	placed []uint32
	places list[place]
	// broken has the nodes whose edge from their parent has gone.
	broken []id
}

func newNamer(t *tree, r *rereader) *namer {
	n := &namer{rereader: r, tree: t, words: newWords(r.source.objects), empty: &prefix{}, placed: make([]uint32, t.nodes.length)}
	n.places.add(place{})
	return n
}

// place returns the end of a node's path. Its prefix is nil if the node has no path.
func (n *namer) place(of id) *place {
	if n.placed[of] == 0 && n.tree.branches[of].tier != unreached {
		// A path can be millions of nodes long, so this is not recursive.
		var chain []id
		for at := of; at != 0 && n.placed[at] == 0; at = n.tree.branches[at].parent {
			chain = append(chain, at)
		}
		for i := len(chain) - 1; i >= 0; i-- {
			n.placed[chain[i]] = n.places.add(n.extend(chain[i]))
		}
	}
	return n.places.at(n.placed[of])
}

// extend works out the place of a node whose parent has one.
func (n *namer) extend(to id) place {
	b := n.tree.branches[to]
	if b.parent == 0 {
		return place{prefix: n.start(to, b.tier)}
	}
	from := n.place(b.parent)
	if from.prefix == nil {
		return place{}
	}
	for _, l := range n.links(b.parent, to) {
		if l.via == b.via && (l.holds() || b.tier != named) {
			p := place{from.prefix.with(n.part(b.parent, l)), l, from.description}
			if d := n.reread(b.parent).description; d != nil {
				p.description = d
			}
			return p
		}
	}
	n.broken = append(n.broken, to)
	return place{}
}

// start returns the path of a root.
func (n *namer) start(root id, tier tier) *prefix {
	if tier == named {
		return n.empty
	}
	p, node := n.empty.with(string(holders.Native)), n.nodes.at(root)
	if tier == garbage {
		p = n.empty.with(string(holders.Garbage))
	}
	if node.kind != 0 {
		return p
	}
	t := n.source.objects.TypeOf(node.address)
	if t == nil || n.source.objects.References(node.address) == 0 {
		return nil
	}
	if kind := n.kinds[node.claim]; tier != garbage && kind != nil && kind.Expand != nil {
		return p // it is the tensor itself
	}
	return p.with("{" + title(t.ShortName()) + "}")
}

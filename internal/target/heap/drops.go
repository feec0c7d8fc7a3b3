package heap

import "context"

// dropper works out what would be freed if the references that a prefix names were dropped.
//
// Dominators answer that for one reference, but history[*] names many, and several of them may lead to the
// same memory. So each prefix is tried: only the nodes whose paths start with it can die, because every other
// node keeps the path that it has. Cycles count as freed, as they are at the next collection.
type dropper struct {
	*namer
	referrers *referrers
	// marks has the number of the last trial that looked at each node. It is negative if the node survived.
	marks []int32
	trial int32
}

// freedBy returns Holding.FreedBy for each of the memories. It gives up, with fewer bits set, when the context ends.
func (n *namer) freedBy(ctx context.Context, memories []id, referrers *referrers) map[id]uint64 {
	under := map[*prefix][]id{}
	for _, m := range memories {
		if n.tree.branches[m].tier == named {
			for p := n.place(m).prefix; p != nil && p.depth > 0; p = p.parent {
				under[p] = append(under[p], m)
			}
		}
	}
	d := &dropper{namer: n, referrers: referrers, marks: make([]int32, n.nodes.length)}
	bits := map[id]uint64{}
	for p, candidates := range under {
		if ctx.Err() != nil {
			break
		}
		d.try(p, candidates)
		for _, m := range candidates {
			if d.marks[m] > 0 {
				bits[m] |= 1 << (p.depth - 1)
			}
		}
	}
	return bits
}

func (d *dropper) try(dropped *prefix, memories []id) {
	d.trial++
	// Go back from the memories, to find the nodes that something else still holds.
	var pending, survivors []id
	look := func(n id) {
		if d.marks[n] != d.trial {
			d.marks[n] = d.trial
			pending = append(pending, n)
		}
	}
	for _, m := range memories {
		look(m)
	}
	for i := 0; i < len(pending); i++ {
		if n := pending[i]; d.isHeldFromOutside(n, dropped, look) {
			survivors = append(survivors, n)
		}
	}
	// Then go forward, because what they hold survives too.
	for _, n := range survivors {
		d.marks[n] = -d.trial
	}
	for i := 0; i < len(survivors); i++ {
		for e := range d.edgesOf(survivors[i]) {
			if e.holds() && d.marks[e.to] == d.trial {
				d.marks[e.to] = -d.trial
				survivors = append(survivors, e.to)
			}
		}
	}
}

// isHeldFromOutside reports whether a node survives a drop whatever happens to the other nodes under the
// prefix. It gives look those of them that hold the node.
func (d *dropper) isHeldFromOutside(n id, dropped *prefix, look func(id)) bool {
	// Fewer references than edges means that the heap has changed, or that an edge is wrong.
	if left := d.nodes.at(n).unexplained; left != 0 && left != unknown {
		return true
	}
	var previous id
	for _, from := range d.referrers.of(n) {
		tier := d.tree.branches[from].tier
		if from == previous || tier == garbage {
			continue
		}
		previous = from
		if tier != named || d.place(from).prefix == nil {
			return true
		}
		if d.place(from).prefix.startsWith(dropped) {
			look(from)
		} else if !d.isDropped(from, n, dropped) {
			return true
		}
	}
	return false
}

// isDropped reports whether a prefix names all references from one node to another.
func (d *dropper) isDropped(from, to id, dropped *prefix) bool {
	start := d.place(from).prefix
	if start != dropped.parent {
		return false
	}
	links := d.links(from, to)
	for _, l := range links {
		if l.holds() && start.with(d.part(from, l)) != dropped {
			return false
		}
	}
	return len(links) > 0
}

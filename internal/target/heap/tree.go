package heap

import (
	"slices"

	"github.com/vramprof/vramprof/internal/target/pyobject"
)

// tier says what kind of root a node's path has. A later tier gets only what the earlier ones do not reach.
type tier uint8

const (
	unreached  tier = iota
	named           // a variable or a module, and every edge holds
	uncertain       // a variable or a module, and some edge is weak
	underOwner      // a Python object that native code holds, and that is not a framework's
	onStack         // a thread's native stack
	bare            // a framework's object that native code holds
	garbage         // a cycle that nothing holds
)

// tree has the cheapest path to each node.
type tree struct {
	*walker
	branches []branch
	// queue has a bucket for each cost, modulo its length. The costs in it never differ by more than maxCost.
	queue  [maxCost + 1][]id
	queued int
}

type branch struct {
	parent  id // 0 for a root
	cost    uint32
	via     pyobject.Via
	tier    tier
	settled bool
}

func (w *walker) tree() *tree {
	t := &tree{walker: w, branches: make([]branch, w.nodes.length)}
	t.grow(named, w.modules, w.threads)
	if w.cut { // what no variable seems to hold may have one in the rest of the heap
		return t
	}
	t.growWeakly()
	t.grow(underOwner, t.heldNatively(func(n *node) bool { return n.kind == 0 && n.claim == 0 })...)
	t.grow(onStack, w.stacks)
	t.grow(bare, t.heldNatively(func(n *node) bool { return n.kind == 0 })...)
	t.grow(bare, t.heldNatively(func(*node) bool { return true })...)
	for _, cycle := range t.cycles() {
		t.grow(garbage, cycle)
	}
	return t
}

func (t *tree) heldNatively(wanted func(*node) bool) (found []id) {
	for i := id(1); i < t.nodes.length; i++ {
		if n := t.nodes.at(i); t.branches[i].tier == unreached && n.unexplained > 0 && wanted(n) {
			found = append(found, i)
		}
	}
	return found
}

// grow adds the nodes that some roots lead to.
func (t *tree) grow(tier tier, roots ...id) {
	for _, root := range roots {
		t.offer(root, branch{tier: tier})
	}
	t.settle(tier)
}

// growWeakly adds what the weak edges of the nodes with names lead to.
func (t *tree) growWeakly() {
	for from := range t.nodes.length {
		if t.branches[from].tier != named {
			continue
		}
		for e := range t.edgesOf(from) {
			if e.strength == weak && t.isUsable(e, uncertain) {
				cost := min(t.branches[from].cost+uint32(e.cost), maxCost)
				t.offer(e.to, branch{parent: from, cost: cost, via: e.via, tier: uncertain})
			}
		}
	}
	t.settle(uncertain)
}

// isUsable reports whether a path may have an edge. A weak edge is stale if other edges explain all of its
// target's references.
func (t *tree) isUsable(e *edge, tier tier) bool {
	if e.strength != weak || tier == named || tier == garbage {
		return e.holds()
	}
	left := t.nodes.at(e.to).unexplained
	return left > 0 || left == unknown
}

func (t *tree) offer(to id, b branch) {
	if old := &t.branches[to]; old.tier == unreached || !old.settled && b.cost < old.cost {
		*old = b
		bucket := &t.queue[b.cost%uint32(len(t.queue))]
		*bucket = append(*bucket, to)
		t.queued++
	}
}

// settle is Dijkstra's algorithm. Of two paths that cost the same, the one that was found first stays.
func (t *tree) settle(tier tier) {
	for cost := uint32(0); t.queued > 0; cost++ {
		bucket := &t.queue[cost%uint32(len(t.queue))]
		for i := 0; i < len(*bucket); i++ {
			t.queued--
			from := (*bucket)[i]
			if t.branches[from].settled {
				continue
			}
			t.branches[from].settled = true
			for e := range t.edgesOf(from) {
				if !t.branches[e.to].settled && t.isUsable(e, tier) {
					t.offer(e.to, branch{parent: from, cost: cost + t.costOf(from, e), via: e.via, tier: tier})
				}
			}
		}
		if *bucket = (*bucket)[:0]; cap(*bucket) > chunkLength {
			*bucket = nil
		}
	}
}

func (t *tree) costOf(from id, e *edge) uint32 {
	switch {
	case t.branches[from].via == viaLayer && e.via == pyobject.Value:
		return layerCost
	case t.nodes.at(e.to).layered && (e.via != viaUnnamed || !t.nodes.at(from).layered):
		return uint32(e.cost) + detourCost
	}
	return uint32(e.cost)
}

// cycles returns nodes that lead to all that is still unreached and has a reference count. Each node that the
// earlier ones do not lead to is in a cycle that nothing else holds. Instances of the program's classes are
// preferred, since they say more than a list or a cell does.
func (t *tree) cycles() (starts []id) {
	seen := make([]bool, t.nodes.length)
	var pending []id
	for _, plain := range []bool{true, false} {
		for start := id(1); start < t.nodes.length; start++ {
			if n := t.nodes.at(start); seen[start] || t.branches[start].tier != unreached || n.kind != 0 || n.plain != plain {
				continue
			}
			starts, pending, seen[start] = append(starts, start), append(pending, start), true
			for len(pending) > 0 {
				from := pending[len(pending)-1]
				pending = pending[:len(pending)-1]
				for e := range t.edgesOf(from) {
					if e.holds() && !seen[e.to] && t.branches[e.to].tier == unreached {
						pending, seen[e.to] = append(pending, e.to), true
					}
				}
			}
		}
	}
	// No start is reached from an earlier one, so the outermost cycles are last.
	slices.Reverse(starts)
	return starts
}

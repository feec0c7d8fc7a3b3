package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Holder is the blocks that one path leads to. The names in JSON are a promise to users.
type Holder struct {
	Process *event.Process `json:"-"`
	Device  *event.Device  `json:"-"`

	Path    string `json:"path"`
	Bytes   int64  `json:"bytes"`
	Objects int64  `json:"objects"`
	// FreesBytes is what dropping the references that Path names would free.
	FreesBytes int64 `json:"frees_bytes"`
	// These are set if all the blocks agree. ViewBytes is the size of the tensors, if they are views of larger storages.
	Category  string `json:"category,omitempty"`
	DType     string `json:"dtype,omitempty"`
	Shape     string `json:"shape,omitempty"`
	ViewBytes int64  `json:"view_bytes,omitempty"`
	// Drops has each beginning of Path, the shortest first.
	Drops []Drop `json:"drops,omitempty"`
}

// Drop is what the process would free on the device, by any path, if it dropped the references that a path names.
type Drop struct {
	Path       string `json:"path"`
	FreesBytes int64  `json:"frees_bytes"`
}

// HasVariable reports whether the path is more than a reason why there is none.
func (h *Holder) HasVariable() bool { return len(h.Drops) > 0 }

// node is one beginning of a path, in the tree of all paths of a process and device.
type node struct {
	parent   *node
	part     string
	children []*node
	byPart   map[string]*node
	// below is all that the path leads to, and here is that which needs no further part.
	below, here tally
	frees       int64
}

// tally adds up blocks, and keeps what they have in common.
type tally struct {
	Holder
	// owned has the bytes by the owner that their category points to.
	owned map[string]int64
}

// owners says which categories belong together in one row.
var owners = map[string]string{stacks.Parameters: "model", stacks.Gradients: "model", stacks.Optimizer: "optimizer", stacks.KVCache: "cache"}

func (t *tally) add(e *Entry) {
	h := e.Holding
	if t.owned == nil {
		t.Holder = Holder{Process: e.Process, Device: e.Device, Category: cmp.Or(e.Path.Category, h.Category), DType: h.DType, Shape: h.Shape}
		t.owned = map[string]int64{}
	}
	keepIfSame := func(common *string, value string) {
		if *common != value {
			*common = ""
		}
	}
	keepIfSame(&t.Category, cmp.Or(e.Path.Category, h.Category))
	keepIfSame(&t.DType, h.DType)
	keepIfSame(&t.Shape, h.Shape)
	if h.ViewBytes > 0 && (t.Bytes == 0 || t.ViewBytes > 0) {
		t.ViewBytes += h.ViewBytes * e.InUse.Objects
	} else {
		t.ViewBytes = 0
	}
	t.Bytes, t.Objects = t.Bytes+e.InUse.Bytes, t.Objects+e.InUse.Objects
	t.owned[owners[h.Category]] += e.InUse.Bytes
}

func (n *node) child(part string) *node {
	if n.byPart[part] == nil {
		if n.byPart == nil {
			n.byPart = map[string]*node{}
		}
		n.byPart[part] = &node{parent: n, part: part}
		n.children = append(n.children, n.byPart[part])
	}
	return n.byPart[part]
}

// trees returns the first parts of all paths. Only the entries that are chosen count as held, but all count as freed.
func (v View) trees(isChosen func(*Entry) bool) (firsts []*node) {
	type owner struct {
		*event.Process
		*event.Device
	}
	roots := map[owner]*node{}
	for i := range v {
		e := &v[i]
		if e.Holding == nil || !e.OnDevice() || e.InUse == (snapshot.Amount{}) {
			continue
		}
		if roots[owner{e.Process, e.Device}] == nil {
			roots[owner{e.Process, e.Device}] = &node{}
		}
		n, chosen := roots[owner{e.Process, e.Device}], isChosen(e)
		for depth, part := range e.Holding.Path.Parts() {
			if n = n.child(part); e.Holding.FreedBy>>depth&1 != 0 {
				n.frees += e.InUse.Bytes
			}
			if chosen && depth == 0 && n.below.owned == nil {
				firsts = append(firsts, n)
			}
			if chosen {
				n.below.add(e)
			}
		}
		if chosen {
			n.here.add(e)
		}
	}
	return firsts
}

func (n *node) holder(t *tally) Holder {
	h := t.Holder
	var chain []*node
	for at := n; at.parent != nil; at = at.parent {
		chain = append(chain, at)
	}
	for _, at := range slices.Backward(chain) {
		h.Path += at.part
		h.Drops = append(h.Drops, Drop{h.Path, at.frees})
	}
	if h.FreesBytes = n.frees; len(chain) == 1 && strings.HasPrefix(h.Path, "[") && h.Path != string(holders.Garbage) {
		h.Drops = nil
	}
	return h
}

// rows lists the holders at some nodes, the largest first. It goes down to a node's children if it is told to.
func rows(nodes []*node, goesDown func(*node) bool) (all []Holder) {
	for len(nodes) > 0 {
		n := nodes[0]
		switch nodes = nodes[1:]; {
		case n.below.owned == nil:
		case !goesDown(n):
			all = append(all, n.holder(&n.below))
		default:
			if nodes = append(nodes, n.children...); n.here.owned != nil {
				all = append(all, n.holder(&n.here))
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Holder) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path)) })
	return all
}

func everyEntry(*Entry) bool { return true }

// Paths lists each whole path, the largest first. Processes and devices stay apart.
func (h Holders) Paths() []Holder { return rows(h.trees(everyEntry), func(*node) bool { return true }) }

// Largest is like Paths, but has one row for the many paths into a model, an optimizer or a graph.
func (h Holders) Largest() []Holder { return rows(h.trees(everyEntry), (*node).hasDistinctChildren) }

// fewChildren is how many attributes or keys are worth a row each.
const fewChildren = 3

// hasDistinctChildren reports whether rows for a node's children tell more than one row for the node.
func (n *node) hasDistinctChildren() bool {
	var largest int64
	var children int
	for _, c := range n.children {
		if c.below.owned != nil {
			largest, children = max(largest, c.below.Bytes), children+1
		}
	}
	for owner, bytes := range n.below.owned {
		switch {
		case children <= 1 || bytes < n.below.Bytes-n.below.Bytes/50:
		case owner != "":
			return false
		default:
			return children <= fewChildren || largest >= n.below.Bytes/4*3
		}
	}
	return true
}

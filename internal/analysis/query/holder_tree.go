package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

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
	// freedBy has the bits that any of the blocks has in Holding.FreedBy.
	freedBy uint64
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
	if e.State() == snapshot.StatePreexisting {
		t.PreexistingBytes += e.InUse.Bytes
	}
	t.owned[owners[h.Category]] += e.InUse.Bytes
	t.freedBy |= h.FreedBy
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

// forest has a root for each process and device, whose children are the first parts of its paths.
type forest map[Site]*node

func (v View) forest() forest {
	f := forest{}
	for i := range v {
		e, owner := &v[i], Site{Process: v[i].Process, Device: deviceOf(&v[i])}
		if e.Holding == nil || !e.OnDevice() && !isKnown(e.Holding.Path) || e.InUse == (snapshot.Amount{}) {
			continue
		}
		if f[owner] == nil {
			f[owner] = &node{}
		}
		n := f[owner]
		for depth, part := range e.Holding.Path.Parts() {
			n = n.child(part)
			if n.below.add(e); e.Holding.FreedBy>>depth&1 != 0 {
				n.frees += e.InUse.Bytes
			}
		}
		n.here.add(e)
	}
	return f
}

// takeFrees is for a tree of only some blocks. A drop also frees the others, which are in the whole tree.
func (n *node) takeFrees(whole *node) {
	n.frees = whole.frees
	for _, c := range n.children {
		c.takeFrees(whole.byPart[c.part])
	}
}

func (n *node) holder(t *tally) Holder {
	h := t.Holder
	var chain []*node
	for at := n; at.parent != nil; at = at.parent {
		chain = append(chain, at)
	}
	for _, at := range slices.Backward(chain) {
		h.Path += at.part
		h.Drops = append(h.Drops, Drop{h.Path, at.frees, at.frees > 0 && t.freedBy>>len(h.Drops)&1 == 0})
	}
	if h.FreesBytes = n.frees; len(chain) == 1 && strings.HasPrefix(h.Path, "[") && h.Path != string(holders.Garbage) {
		h.Drops = nil
	}
	return h
}

// rows lists the holders, the largest first. It goes down to a node's children if it is told to.
func (f forest) rows(goesDown func(*node) bool) (all []Holder) {
	var nodes []*node
	for _, root := range f {
		nodes = append(nodes, root.children...)
	}
	for len(nodes) > 0 {
		n := nodes[0]
		if nodes = nodes[1:]; !goesDown(n) {
			all = append(all, n.holder(&n.below))
		} else if nodes = append(nodes, n.children...); n.here.owned != nil {
			all = append(all, n.holder(&n.here))
		}
	}
	slices.SortStableFunc(all, func(a, b Holder) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Path, b.Path),
			cmp.Compare(a.Process.Host, b.Process.Host), cmp.Compare(a.Process.PID, b.Process.PID), cmp.Compare(a.Device.Index, b.Device.Index))
	})
	return all
}

// fewChildren is how many attributes or keys are worth a row each.
const fewChildren = 3

// hasDistinctChildren reports whether rows for a node's children tell more than one row for the node.
func (n *node) hasDistinctChildren() bool {
	var largest int64
	for _, c := range n.children {
		largest = max(largest, c.below.Bytes)
	}
	nearlyAll := n.below.Bytes - n.below.Bytes/50
	for owner, bytes := range n.below.owned {
		switch {
		case len(n.children) <= 1 || bytes < nearlyAll:
		case owner != "":
			// A model's few buffers are not worth rows of their own.
			return owner != owners[stacks.Parameters] && largest >= nearlyAll
		default:
			return len(n.children) <= fewChildren || largest >= n.below.Bytes/4*3
		}
	}
	return true
}

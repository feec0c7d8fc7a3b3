package heap

import (
	"cmp"
	"slices"
)

// agenda has the nodes whose edges have not been read, and decides their order.
//
// The newest node comes first, because its memory has just been read. But if a walk is cut short, it should
// have seen the program's own data. So classes and modules, which lead to all libraries, wait for the other
// nodes, and huge containers wait until the end.
type agenda struct {
	near, far []id
	huge      []sized // the largest first
	// breadthFirst takes the oldest of the near nodes first, for a walk that stays close to its roots.
	breadthFirst bool
}

type sized struct {
	node   id
	length int
}

// hugeLength is the number of items from which a container is huge.
const hugeLength = 100_000

func (a *agenda) add(n id, far bool, length int) {
	switch {
	case length >= hugeLength && !a.breadthFirst:
		i, _ := slices.BinarySearchFunc(a.huge, length, func(s sized, length int) int { return cmp.Compare(length, s.length) })
		a.huge = slices.Insert(a.huge, i, sized{n, length})
	case far && !a.breadthFirst:
		a.far = append(a.far, n)
	default:
		a.near = append(a.near, n)
	}
}

// next returns 0 if no node is left.
func (a *agenda) next() (n id) {
	switch {
	case len(a.near) > 0 && a.breadthFirst:
		n, a.near = a.near[0], a.near[1:]
	case len(a.near) > 0:
		n, a.near = a.near[len(a.near)-1], a.near[:len(a.near)-1]
	case len(a.far) > 0:
		n, a.far = a.far[len(a.far)-1], a.far[:len(a.far)-1]
	case len(a.huge) > 0:
		n, a.huge = a.huge[len(a.huge)-1].node, a.huge[:len(a.huge)-1]
	}
	return n
}

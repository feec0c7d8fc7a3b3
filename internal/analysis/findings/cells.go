package findings

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
)

// cellsOf returns the numbers of the notebook's cells that reached some sites, in order. Each run of a cell has a new one.
func cellsOf(sites []*series) (cells []int) {
	for _, s := range sites {
		if cell := s.stack.Cell(); cell > 0 {
			cells = append(cells, cell)
		}
	}
	slices.Sort(cells)
	return slices.Compact(cells)
}

// growsWithCells reports whether some sites have added a notable part of the memory, cell after cell. Cells are
// steps however little of the work they do, and however long the user waits between them.
func growsWithCells(sum *series, members []*series) bool {
	first := members[0]
	if largeShare*sum.held.Bytes < first.life.held[first.place()].Bytes {
		return false
	}
	holder := first.seen.container()
	if holder == "Out[*]" {
		return true
	}
	own := cellsOf(members)
	// Without a container, only many blocks of one size that no variable is seen to hold are a sign of a bug.
	isLost := len(own) >= 2*stepsToLeak && len(sum.sizes) == 1 && first.allocator == allocators.CUDA && first.seen.path == ""
	if len(own) < stepsToLeak || slices.ContainsFunc(members, func(s *series) bool { return s.seen.container() != holder }) || holder == "" && !isLost {
		return false
	}
	// A list that was filled early on, and then left alone, has stopped growing.
	since := slices.DeleteFunc(cellsOf(first.life.series), func(cell int) bool { return cell < own[0] })
	return 2*len(own) >= len(since)
}

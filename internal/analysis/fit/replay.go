package fit

import (
	"math"
	"slices"
)

// orders are ways in which CUDA may place arenas: upward, downward, and in holes that earlier ones left.
var orders = []func(n int64) int64{
	func(n int64) int64 { return n },
	func(n int64) int64 { return -n },
	func(n int64) int64 { return int64(uint64(n) * 0x9e3779b97f4a7c15) },
}

// replay makes a worker's calls at some batch, and reports whether all succeed.
func (w *worker) replay(c *cachingAllocator, batch int64, size sizer) bool {
	blocks := make([]*block, len(w.moves))
	for i, m := range w.moves {
		switch {
		case m.action == emptyCache:
			c.emptyCache()
		case m.action == free && m.isDirect:
			c.taken -= size(m.made, batch)
		case m.action == free:
			blocks[m.made].free()
		case m.isDirect:
			if !c.take(size(i, batch)) {
				return false
			}
		default:
			if blocks[i] = c.allocate(size(i, batch)); blocks[i] == nil {
				return false
			}
		}
	}
	return true
}

// fitsInOrders returns in how many of the orders a batch fits.
func (m *model) fitsInOrders(batch, room int64, size sizer) (count int) {
	for _, order := range orders {
		if m.replay(&cachingAllocator{room: room, order: order}, batch, size) {
			count++
		}
	}
	return count
}

// replaysTruly reports whether a replay of the recorded blocks reserves what the real allocator did.
func (w *worker) replaysTruly() bool {
	return slices.ContainsFunc(orders, func(order func(int64) int64) bool {
		c := &cachingAllocator{room: math.MaxInt64, order: order}
		w.replay(c, w.batch, func(position int, _ int64) int64 { return max(w.moves[position].block, 1) })
		return math.Abs(float64(c.mostReserved-w.reserved)) <= missedShare*float64(w.reserved)
	})
}

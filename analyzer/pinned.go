package analyzer

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// sortPinned moves pinned allocations between use and their allocator's cache. One that is cached counts as an
// arena with no block. The moves are no allocations or frees, because their number depends on when the allocator
// was read, and a verdict must not.
func (l *ledger) sortPinned(e *event.Event) {
	for _, b := range slices.SortedFunc(slices.Values(e.Pinned), func(x, y event.PinnedBlock) int { return cmp.Compare(x.Address, y.Address) }) {
		c, known := l.allocations.get(b.Address)
		if !known || c.size != b.Size {
			continue
		}
		origin := l.accounts[c.account].Origin
		if origin.Space != event.PinnedSpace || origin.Arena != b.InUse {
			continue
		}
		if origin.Arena, origin.Allocator = !b.InUse, e.Allocator; b.InUse {
			origin.Allocator = allocators.CUDA
		}
		l.revision++
		l.change(c.account, snapshot.Amount{}.Minus(c.amount()))
		c.account = l.account(origin, c.size)
		l.debit(c)
		l.allocations.put(b.Address, c)
	}
}

// pinnedShares gives holders to pinned allocations. A block that has a tensor is in use, whatever the allocator
// said when it was last read.
func (l *ledger) pinnedShares(tensors []holders.Tensor) []snapshot.Share {
	sum := shareSum{}
	for _, t := range inOrder(tensors) {
		c, known := l.allocations.get(t.Address)
		if !known || l.accounts[c.account].Space != event.PinnedSpace {
			continue
		}
		origin := l.accounts[c.account].Origin
		origin.Arena, origin.Allocator = false, allocators.CUDA
		sum.add(snapshot.Share{Account: l.account(origin, c.size), Amount: c.amount(), Holding: t.Holding})
	}
	return sum.list()
}

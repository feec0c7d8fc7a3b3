package analyzer

import (
	"cmp"
	"slices"
	"sort"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// tensorList is by address. Of two tensors that begin at one address, the larger comes first.
type tensorList []holders.Tensor

// inOrder leaves out the tensors that cannot be true, because the heap is not trusted.
func inOrder(found []holders.Tensor) tensorList {
	tensors := slices.DeleteFunc(slices.Clone(found), func(t holders.Tensor) bool { return t.Bytes <= 0 || endOf(t) < t.Address })
	for i := range tensors {
		if !tensors[i].IsBounded() {
			tensors[i].Holding = holders.Holding{Path: holders.Unread}
		}
	}
	slices.SortStableFunc(tensors, func(x, y holders.Tensor) int {
		return cmp.Or(cmp.Compare(x.Address, y.Address), cmp.Compare(y.Bytes, x.Bytes))
	})
	return tensors
}

func endOf(t holders.Tensor) uint64 { return t.Address + uint64(t.Bytes) }

// in returns the tensors that lie in an extent. Only in mapped memory can a tensor go on into the next one.
func (all tensorList) in(e extent) (inside tensorList) {
	from := sort.Search(len(all), func(i int) bool { return all[i].Address >= e.address })
	if e.mapped && from > 0 && endOf(all[from-1]) > e.address {
		from--
	}
	for _, t := range all[from:] {
		if t.Address >= e.address+e.size {
			break
		}
		if e.mapped || endOf(t) <= e.address+e.size {
			inside = append(inside, t)
		}
	}
	return inside
}

// mostPadding is how much an allocation may exceed its tensors, however small they are, and still be only theirs.
const mostPadding = 512

// divide shares an allocation out among its tensors. The largest counts as the object.
func (l *ledger) divide(e extent, tensors tensorList) (shares []snapshot.Share) {
	next, rest, largest := e.address, int64(e.size), 0
	for _, t := range tensors {
		// Two frameworks can each have a tensor for the same memory.
		if start, end := max(t.Address, next), min(endOf(t), e.address+e.size); start < end {
			shares = append(shares, snapshot.Share{Account: e.account, Amount: snapshot.Amount{Bytes: int64(end - start)}, Holding: t.Holding})
			if next, rest = end, rest-int64(end-start); int64(end-start) > shares[largest].Bytes {
				largest = len(shares) - 1
			}
		}
	}
	if shares == nil {
		return nil
	}
	shares[largest].Objects = 1
	// Memory straight from CUDA may be a pool that vramprof does not follow. Its free part is then the pool's.
	if l.accounts[e.account].Allocator == allocators.CUDA && rest > mostPadding && (l.hidesPool() || rest > int64(e.size)/2) {
		shares = append(shares, unnamed(e.account, snapshot.Amount{Bytes: rest}, holders.Native))
	} else {
		shares[largest].Bytes += rest
	}
	if len(tensors) > 1 {
		limitFreedBy(shares, tensors)
	}
	return shares
}

// limitFreedBy is for an allocation with several tensors, which is freed only by a drop that frees them all.
func limitFreedBy(shares []snapshot.Share, tensors tensorList) {
	first, freedBy := tensors[0].Path.Parts(), ^uint64(0)
	for _, t := range tensors {
		parts, common := t.Path.Parts(), 0
		for common < min(len(first), len(parts)) && first[common] == parts[common] {
			common++
		}
		freedBy &= t.FreedBy & (1<<common - 1)
	}
	for i := range shares {
		shares[i].FreedBy &= freedBy
	}
}

// preexistingShares returns the tensors that lie in memory from before the attach. No allocation tells their
// sizes, so their own are taken, as long as the preexisting account has that much.
func (l *ledger) preexistingShares(w *walk, found *event.Walk) (shares []snapshot.Share) {
	known := slices.Clone(w.extents)
	known = append(known, l.usedExtents()...)
	l.eachExtent(func(e extent, _ uint64) { known = append(known, e) })
	for address, size := range w.gone.all() {
		known = append(known, extent{address: address, size: size})
	}
	slices.SortFunc(known, func(x, y extent) int { return cmp.Compare(x.address, y.address) })

	taken := map[uint32]int64{}
	var covered uint64 // the end of all that begins before the end of the tensor
	for _, t := range inOrder(found.Heap.Tensors) {
		for ; len(known) > 0 && known[0].address < endOf(t); known = known[1:] {
			covered = max(covered, known[0].address+known[0].size)
		}
		s := l.origins[event.Origin{Device: found.Devices[t.Ordinal], Class: event.Preexisting}]
		if s == nil || t.Address < covered || l.imports[t.Address] > 0 || taken[s.sum.Account]+t.Bytes > w.inUse[s.sum.Account].Bytes {
			continue
		}
		covered, taken[s.sum.Account] = endOf(t), taken[s.sum.Account]+t.Bytes
		shares = append(shares, snapshot.Share{Account: s.sum.Account, Amount: snapshot.Amount{Objects: 1, Bytes: t.Bytes}, Holding: t.Holding})
	}
	return shares
}

func unnamed(account uint32, amount snapshot.Amount, why holders.Path) snapshot.Share {
	return snapshot.Share{Account: account, Amount: amount, Holding: holders.Holding{Path: why}}
}

// shareSum adds up the shares that differ only in their amounts. Its keys have no amount.
type shareSum map[snapshot.Share]snapshot.Amount

func (sum shareSum) add(shares ...snapshot.Share) {
	for _, s := range shares {
		if amount := s.Amount; amount != (snapshot.Amount{}) {
			s.Amount = snapshot.Amount{}
			amount.Add(sum[s])
			sum[s] = amount
		}
	}
}

func (sum shareSum) byAccount() map[uint32]snapshot.Amount {
	totals := map[uint32]snapshot.Amount{}
	for s, amount := range sum {
		amount.Add(totals[s.Account])
		totals[s.Account] = amount
	}
	return totals
}

// list returns the shares by account. Beyond maxShares, the smallest lose their holders.
func (sum shareSum) list() []snapshot.Share {
	shares := sum.sorted()
	if len(shares) <= maxShares {
		return shares
	}
	slices.SortStableFunc(shares, func(x, y snapshot.Share) int { return cmp.Compare(y.Bytes, x.Bytes) })
	fewer := shareSum{}
	fewer.add(shares[:maxShares]...)
	for _, s := range shares[maxShares:] {
		fewer.add(unnamed(s.Account, s.Amount, holders.Unread))
	}
	return fewer.sorted()
}

func (sum shareSum) sorted() (shares []snapshot.Share) {
	for s, amount := range sum {
		s.Amount = amount
		shares = append(shares, s)
	}
	slices.SortFunc(shares, func(x, y snapshot.Share) int {
		if order := cmp.Or(cmp.Compare(x.Account, y.Account), cmp.Compare(x.Path, y.Path)); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(x.Module, y.Module), cmp.Compare(x.Shape, y.Shape), cmp.Compare(x.DType, y.DType),
			cmp.Compare(x.FreedBy, y.FreedBy), cmp.Compare(x.ViewBytes, y.ViewBytes), cmp.Compare(x.Category, y.Category),
			cmp.Compare(x.ModuleClass, y.ModuleClass), falseFirst(x.Trainable, y.Trainable), falseFirst(x.Eval, y.Eval),
			cmp.Compare(x.Optimizer, y.Optimizer))
	})
	return shares
}

func falseFirst(x, y bool) int {
	switch {
	case x == y:
		return 0
	case y:
		return -1
	default:
		return 1
	}
}

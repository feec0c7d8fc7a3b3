package page

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// budget bounds the page's size and the script's work.
type budget struct {
	rows, changes, nodes, textBytes, pieces int
	// packedBytes is the final limit. The others are halved until the page fits it.
	packedBytes int
}

// fullBudget keeps the page under 10 MB, with base64 and the script.
var fullBudget = budget{rows: 20_000, changes: 1_000_000, nodes: 200_000, textBytes: 8 << 20, pieces: 100_000, packedBytes: 7_000_000}

func (b budget) halved() budget {
	return budget{b.rows / 2, b.changes / 2, b.nodes / 2, b.textBytes / 2, b.pieces / 2, b.packedBytes}
}

// site is a stack, as users see it, in one process. It is shown or folded as
// a whole, so that a stack that is named has all its bytes.
type site struct {
	accounts []int
	changes  int
	largest  snapshot.Amount
	// weight is its share of all bytes or of all blocks, since a leak of many
	// small blocks would vanish in a ranking by size.
	weight  float64
	finding bool
}

// sites returns those that ever held anything, most important first.
func (b *builder) sites() []*site {
	type key struct {
		process *event.Process
		stack   stacks.Key
	}
	var all []*site
	var total snapshot.Amount
	known, named := map[key]*site{}, map[key]bool{}
	for _, f := range b.findings {
		if f.Stack != nil {
			named[key{f.Process, f.Stack.KeyOfFrames()}] = true
		}
		if root := f.Root; root.Stack != nil {
			named[key{root.Process, root.Stack.KeyOfFrames()}] = true
		}
	}
	for i, account := range b.Accounts {
		a := &b.activity[i]
		if stacks.Synthetic(account.Origin) != nil && account.Class != event.Cached || a.largest == (snapshot.Amount{}) {
			continue
		}
		k := key{account.Process, b.Stacks.Stack(account.Stack).KeyOfFrames()}
		if known[k] == nil {
			known[k] = &site{finding: named[k]}
			all = append(all, known[k])
		}
		h := known[k]
		h.accounts, h.changes = append(h.accounts, i), h.changes+min(a.changes, len(b.doc.Times))
		h.largest.Add(a.largest)
		total.Add(a.largest)
	}
	for _, h := range all {
		h.weight = max(float64(h.largest.Bytes)/float64(max(total.Bytes, 1)), float64(h.largest.Objects)/float64(max(total.Objects, 1)))
		if h.finding {
			h.weight++
		}
	}
	slices.SortStableFunc(all, func(x, y *site) int {
		return cmp.Or(cmp.Compare(y.weight, x.weight), cmp.Compare(y.largest.Bytes, x.largest.Bytes))
	})
	return all
}

// chooseRows gives a row to each account of a stack, or a share of "other".
func (b *builder) chooseRows() {
	changes := 0
	for _, h := range b.sites() {
		shown := h.finding || len(b.doc.Rows)+len(h.accounts) <= b.budget.rows && changes+h.changes <= b.budget.changes && b.hasRoomForNames()
		if shown {
			changes += h.changes
		} else {
			b.doc.FoldedStacks++
		}
		for _, i := range h.accounts {
			b.links[i].isShown = shown
			b.links[i].row = b.rowOf(i, b.StackOf(i).Category)
		}
	}
}

// rowOf returns the row for an account's blocks of a category.
func (b *builder) rowOf(i int, category string) int {
	account := &b.Accounts[i]
	if account.Class == event.Cached {
		return b.cachedRow(i)
	}
	if !b.links[i].isShown {
		return b.row(account, b.names.folded(category), 0)
	}
	return b.row(account, b.names.stack(b.Stacks.As(b.StackOf(i), category), b.Stacks.Whole(account.Stack).Locations), account.Size)
}

// cachedRow returns the row for an account of cached bytes. If its stack is folded, only the leaf is left.
func (b *builder) cachedRow(i int) int {
	account := &b.Accounts[i]
	if !b.links[i].isShown {
		return b.row(account, b.names.shown(stacks.Synthetic(account.Origin)), 0)
	}
	return b.row(account, b.names.stack(b.StackOf(i), b.Stacks.Cached(account.Origin, b.Stacks.Full(account.Stack)).Locations), 0)
}

func (b *builder) hasRoomForNames() bool {
	return len(b.names.nodes) < b.budget.nodes && b.names.textBytes < b.budget.textBytes
}

package page

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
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

type siteKey struct {
	process *event.Process
	stack   stacks.Key
	isHost  bool
}

func (b *builder) siteOf(s *snapshot.Sample) siteKey {
	return siteKey{s.Process, b.Stacks.Stack(s.Stack).KeyOfFrames(), s.Space == event.HostSpace}
}

// site is a stack, as users see it, in one process. It is shown or folded as
// a whole, so that a stack that is named has all its bytes.
type site struct {
	accounts      []int
	rows, changes int
	largest       snapshot.Amount
	// weight is its share of all bytes or of all blocks, since a leak of many
	// small blocks would vanish in a ranking by size.
	weight           float64
	finding, isShown bool
}

// findSites returns those that ever held anything, most important first.
func (b *builder) findSites() (all []*site) {
	var total snapshot.Amount
	b.sites = make(map[siteKey]*site, min(len(b.accounts), b.Stacks.Len()))
	for i := range b.accounts {
		account, a := &b.accounts[i], &b.activity[i]
		if stacks.Synthetic(account.Origin) != nil && account.Class != event.Cached || a.largest == (snapshot.Amount{}) {
			continue
		}
		k := b.siteOf(account)
		h := b.sites[k]
		if h == nil {
			h = &site{}
			b.sites[k], all = h, append(all, h)
		}
		h.accounts, h.rows, h.changes = append(h.accounts, i), h.rows+1+a.exceptions, h.changes+a.changesIn(len(b.doc.Times))
		h.largest.Add(a.largest)
		total.Add(a.largest)
	}
	for _, f := range b.findings {
		for _, h := range []*site{b.siteFor(f.Process, f.Stack, spaceOf(&f)), b.siteFor(f.Root.Process, f.Root.Stack, f.Space())} {
			if h != nil {
				h.finding, h.weight = true, 1
			}
		}
	}
	for _, h := range all {
		h.weight += max(float64(h.largest.Bytes)/float64(max(total.Bytes, 1)), float64(h.largest.Objects)/float64(max(total.Objects, 1)))
	}
	slices.SortStableFunc(all, func(x, y *site) int {
		return cmp.Or(cmp.Compare(y.weight, x.weight), cmp.Compare(y.largest.Bytes, x.largest.Bytes))
	})
	return all
}

// siteFor returns nil if there is no such stack, or if it never held anything at a tick.
func (b *builder) siteFor(p *event.Process, s *stacks.Stack, space event.Space) *site {
	if s == nil {
		return nil
	}
	return b.sites[siteKey{p, s.KeyOfFrames(), space == event.HostSpace}]
}

// chooseRows gives a row to each account of a stack, or a share of "other".
func (b *builder) chooseRows() {
	var rows, changes int
	var folded []int
	link := func(accounts []int) {
		for _, i := range accounts {
			b.links[i].row = b.usualRow(i)
		}
	}
	for _, h := range b.findSites() {
		h.isShown = h.finding || rows+h.rows <= b.budget.rows && changes+h.changes <= b.budget.changes && b.hasRoomForNames()
		if h.isShown {
			rows, changes = rows+h.rows, changes+h.changes
			link(h.accounts)
		} else {
			b.doc.FoldedStacks++
			folded = append(folded, h.accounts...)
		}
	}
	b.foldsLayers = !b.hasRoomForLayers(folded)
	link(folded)
}

func (b *builder) hasRoomForNames() bool {
	return len(b.names.nodes) < b.budget.nodes && b.names.textBytes < b.budget.textBytes
}

// hasRoomForLayers reports whether the accounts of folded stacks fit in half of a budget with a row for each layer.
func (b *builder) hasRoomForLayers(accounts []int) bool {
	type key struct {
		process *event.Process
		device  *event.Device
		layer   query.Layer
	}
	byLayer, columns := map[key]int{}, len(b.doc.Times)
	var rows, changes int
	for _, i := range accounts {
		account, a := &b.accounts[i], &b.activity[i]
		if layer := query.LayerOf(account.Labels); layer != (query.Layer{}) {
			byLayer[key{account.Process, account.Device, layer}] += a.changes
		}
		rows, changes = rows+a.exceptions, changes+a.exceptions*min(a.changes, columns)
	}
	for _, own := range byLayer {
		rows, changes = rows+1, changes+min(own, columns)
	}
	return rows <= b.budget.rows/2 && changes <= b.budget.changes/2
}

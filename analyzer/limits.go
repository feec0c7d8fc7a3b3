package analyzer

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/model/event"
)

// The limits of docs/limits.md. Past one, only what would add is left out, so
// all that has been counted can still be freed. Tests lower them.
var (
	maxLive     = 16_000_000 // allocations, blocks and objects, over all processes
	maxAccounts = 2_000_000
	maxHandles  = 1_000_000 // in one process
	maxTallied  = 250_000   // ways to fail
	maxShares   = 16_000    // with a holder, in one census
)

const (
	// Each open failure has a copy of all accounts. Past this many, the oldest is taken as final.
	maxOpenOOMs = 1024
	// One drift is enough to mark a profile.
	maxDrifts = 1024
	// These bound the censuses of all ended processes together.
	maxEndedCensuses, maxEndedShares = 2048, 250_000
)

type limit uint8

const (
	liveLimit limit = iota
	accountLimit
	handleLimit
	tallyLimit
	limits
)

// Exceeded says, in sentences for the user, which limits have been passed.
func (a *Analyzer) Exceeded() (reasons []string) {
	for i, row := range [limits]struct {
		most           int
		things, effect string
	}{
		liveLimit:    {maxLive, "live blocks", "some allocations are not counted"},
		accountLimit: {maxAccounts, "combinations of process, stack and size", "allocations with a new one are not counted"},
		handleLimit:  {maxHandles, "handles, mappings and imports in one process", "some are not followed"},
		tallyLimit:   {maxTallied, "distinct failures", "later ones are not listed"},
	} {
		if a.exceeded[i] {
			reasons = append(reasons, fmt.Sprintf("there were more than %s %s, and %s", humanize.Comma(int64(row.most)), row.things, row.effect))
		}
	}
	return reasons
}

// isFull is all that the limits cost an allocation until one is reached.
func (a *Analyzer) isFull() bool {
	return a.liveCount >= int64(maxLive) || len(a.accounts) >= maxAccounts
}

// refuses is for an analyzer that isFull.
func (l *ledger) refuses(origin event.Origin, size uint64) bool {
	if l.liveCount >= int64(maxLive) {
		l.exceeded[liveLimit] = true
		return true
	}
	if s := l.origins[origin]; s != nil && slices.ContainsFunc(s.sizes, func(known sized) bool {
		return known.size == size || len(s.sizes) >= maxExactSizes && known.size == rounded(size)
	}) {
		return false
	}
	l.exceeded[accountLimit] = true
	return true
}

// hasRoom guards the tables whose entries need not count as live blocks.
func (l *ledger) hasRoom() bool {
	if len(l.imports)+len(l.handles)+len(l.mappings)+len(l.exported)+len(l.pools) < maxHandles {
		return true
	}
	l.exceeded[handleLimit] = true
	return false
}

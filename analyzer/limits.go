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

	// A stack has accounts for each layer that runs it. So labels give way first, which keeps the numbers whole.
	maxWithShapes, maxWithModules = 250_000, 1_000_000 // accounts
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
	hostLimit
	limits
)

// Exceeded says, in sentences for the user, which limits have been passed.
func (a *Analyzer) Exceeded() (reasons []string) {
	for i, row := range [limits]struct {
		most           int
		things, effect string
	}{
		liveLimit:    {maxLive, "live blocks", "some allocations are not counted"},
		accountLimit: {maxAccounts, "combinations of process, stack, labels and size", "allocations with a new one are not counted"},
		handleLimit:  {maxHandles, "handles, mappings and imports in one process", "some are not followed"},
		tallyLimit:   {maxTallied, "distinct failures", "later ones are not listed"},
		hostLimit:    {maxHandles, "samples of host memory in one process, or too many stacks of them", "some are not counted"},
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
	if s := l.origins[origin]; s != nil {
		if _, _, known := l.accountIn(s, size); known {
			return false
		}
	}
	if plainer := l.plainer(origin); plainer != origin {
		return l.refuses(plainer, size)
	}
	l.exceeded[accountLimit] = true
	return true
}

// plainer returns the origin that takes the place of one with too many labels for a new account. That is the same
// origin if there is room.
func (a *Analyzer) plainer(origin event.Origin) event.Origin {
	for _, step := range []struct {
		from    int
		without [2]string
	}{
		{maxWithShapes, [2]string{event.RangeLabel}},
		{maxWithShapes, [2]string{event.DTypeLabel, event.ShapeLabel}},
		{maxWithModules, [2]string{event.ModuleLabel, event.ModuleClassLabel}},
	} {
		if len(a.accounts) < step.from || origin.Labels.Get(step.without[0])+origin.Labels.Get(step.without[1]) == "" {
			continue
		}
		var kept event.Labels
		for name, value := range origin.Labels.All() {
			if !slices.Contains(step.without[:], name) {
				kept = kept.With(name, value)
			}
		}
		origin.Labels, a.lostLabels = kept, true
		break
	}
	return origin
}

// HasLostLabels reports whether some allocations were counted without labels that they had, because of a limit.
func (a *Analyzer) HasLostLabels() bool { return a.lostLabels }

// hasRoom guards the tables whose entries need not count as live blocks.
func (l *ledger) hasRoom() bool {
	if len(l.imports)+len(l.handles)+len(l.mappings)+len(l.exported)+len(l.pools) < maxHandles {
		return true
	}
	l.exceeded[handleLimit] = true
	return false
}

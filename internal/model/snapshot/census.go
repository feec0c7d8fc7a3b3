package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
)

// Census is what held the GPU memory of one process at one moment: a walk of its Python heap, matched with its
// live allocations.
type Census struct {
	Process  *event.Process
	Time     time.Duration
	Occasion holders.Occasion
	// Shares has every allocation that was in use once, so the shares of an account add up to what it had in use.
	// After an attach, it also has the tensors that were found in preexisting memory, under that memory's account.
	Shares []Share
	// Pinned has those allocations of pinned host memory for which a tensor was found.
	Pinned []Share
}

// Share is the allocations of one account that are held in the same way.
type Share struct {
	Account uint32
	Amount
	holders.Holding
}

// SortCensuses puts censuses in order of time. It breaks ties, so that the order is the same wherever they are read.
func SortCensuses(all []Census) {
	slices.SortStableFunc(all, func(x, y Census) int {
		return cmp.Or(cmp.Compare(x.Time, y.Time), cmp.Compare(x.Process.PID, y.Process.PID), cmp.Compare(y.Occasion, x.Occasion))
	})
}

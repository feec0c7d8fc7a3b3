package snapshot

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
)

// Host is ordinary host memory. Its amounts are estimates from samples, so it stays apart from the exact accounts.
type Host struct {
	// Accounts and Ended are like those of a Snapshot. An account has no Size.
	Accounts []Sample
	Ended    map[uint32]Amount
	// Inventories is in order of time for each process.
	Inventories []Inventory
}

// Inventory is the largest containers of a Python heap at one moment.
type Inventory struct {
	Process    *event.Process
	Time       time.Duration
	Resident   int64
	Containers []holders.Container
}

// Held is like Snapshot.Held.
func (h *Host) Held() []Sample {
	accounts := slices.Clone(h.Accounts)
	for i, amount := range h.Ended {
		accounts[i].InUse = amount
	}
	return accounts
}

// ApplyToHost is like Apply, for the accounts of host memory.
func (t *Tick) ApplyToHost(accounts []Sample) { (&Tick{Changes: t.HostChanges}).Apply(accounts) }

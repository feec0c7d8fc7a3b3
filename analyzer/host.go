package analyzer

import (
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// hostBook has the sampled host memory of all processes. It does not advance a process's clock, which counts GPU work.
type hostBook struct {
	snapshot.Host
	changes map[uint32]snapshot.Change // since the last tick
}

// hostLedger is one process's part of that.
type hostLedger struct {
	accounts map[event.Origin]uint32
	samples  map[uint64]hostSample // by address
	// beforeTeardown has what each account had when an interpreter began to free everything.
	beforeTeardown map[uint32]snapshot.Amount
	// residentAtWalk is from the beginning of the latest walk, and residentAtInventory from the latest one that was kept.
	residentAtWalk, residentAtInventory int64
}

type hostSample struct {
	account uint32
	snapshot.Amount
}

func (b *hostBook) change(account uint32, allocated, inUse snapshot.Amount) {
	if b.changes == nil {
		b.changes = map[uint32]snapshot.Change{}
	}
	c, a := b.changes[account], &b.Accounts[account]
	c.Account = account
	c.Allocated.Add(allocated)
	c.InUse.Add(inUse)
	b.changes[account] = c
	a.Allocated.Add(allocated)
	a.InUse.Add(inUse)
}

func (b *hostBook) peek() (all []snapshot.Change) {
	for _, account := range slices.Sorted(maps.Keys(b.changes)) {
		all = append(all, b.changes[account])
	}
	return all
}

func (b *hostBook) snapshot() snapshot.Host {
	return snapshot.Host{Accounts: slices.Clone(b.Accounts), Ended: maps.Clone(b.Ended), Inventories: slices.Clip(b.Inventories)}
}

func (l *ledger) allocHost(e *event.Event) {
	l.freeHost(e.Address)
	h := &l.hostLedger
	if h.accounts == nil {
		h.accounts, h.samples = map[event.Origin]uint32{}, map[uint64]hostSample{}
	}
	origin := event.Origin{Space: event.HostSpace, Device: event.NoDevice, Stack: e.Stack, Labels: e.Labels}
	account, known := h.accounts[origin]
	if !known && len(l.host.Accounts) >= maxAccounts || len(h.samples) >= maxHandles {
		l.exceeded[hostLimit] = true
		return
	}
	if !known {
		account = uint32(len(l.host.Accounts))
		h.accounts[origin], l.host.Accounts = account, append(l.host.Accounts, snapshot.Sample{Process: l.process, Origin: origin})
	}
	amount := snapshot.Amount{Objects: int64(e.Handle), Bytes: int64(e.Total)}
	h.samples[e.Address] = hostSample{account, amount}
	l.host.change(account, amount, amount)
}

func (l *ledger) freeHost(address uint64) {
	if s, known := l.hostLedger.samples[address]; known {
		delete(l.hostLedger.samples, address)
		l.host.change(s.account, snapshot.Amount{}, snapshot.Amount{}.Minus(s.Amount))
	}
}

func (l *ledger) hostInUse() map[uint32]snapshot.Amount {
	all := map[uint32]snapshot.Amount{}
	for _, account := range l.hostLedger.accounts {
		if inUse := l.host.Accounts[account].InUse; inUse != (snapshot.Amount{}) {
			all[account] = inUse
		}
	}
	return all
}

func (l *ledger) exitHost() {
	held := l.hostInUse()
	for account, amount := range held {
		l.host.change(account, snapshot.Amount{}, snapshot.Amount{}.Minus(amount))
	}
	if l.teardown != running {
		held = l.hostLedger.beforeTeardown
	}
	if l.host.Ended == nil && len(held) > 0 {
		l.host.Ended = map[uint32]snapshot.Amount{}
	}
	maps.Copy(l.host.Ended, held)
}

// inventoryShare is by how much of itself resident memory must have risen for another inventory to be kept.
// So their number grows with the logarithm of the memory, and not with time.
const inventoryShare = 32

func (l *ledger) takeInventory(w *event.Walk) {
	h := &l.hostLedger
	// The containers were read at some time during the walk.
	resident := (h.residentAtWalk + l.progress.Resident) / 2
	if w.Heap == nil || w.Heap.Containers == nil || l.teardown != running ||
		w.Occasion != holders.AtExit && resident <= h.residentAtInventory+h.residentAtInventory/inventoryShare {
		return
	}
	h.residentAtInventory = resident
	l.host.Inventories = append(l.host.Inventories, snapshot.Inventory{Process: l.process, Time: l.now, Resident: resident, Containers: w.Heap.Containers})
}

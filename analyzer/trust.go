package analyzer

import (
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// trust says whether a process's reports of one allocator's blocks can be believed.
// A hook that was found by its name may never be called, or may have a new
// meaning. Then the ledger falls back to CUDA's allocations, which are always right.
type trust struct {
	hookState hookState
	since     time.Duration // when it became awaited
	peaks     uint64        // how many had been taken when it became silent
	// unfollowed says that a block has been left out or dropped, so a free may name no block without being wrong.
	unfollowed bool
}

type hookState uint8

const (
	untried hookState = iota
	awaited           // it has taken an arena, and its first block is due
	silent            // that block has not come, but it still may
	trusted
	broken // permanently
)

// firstBlockWithin is a wide margin, because an allocator takes an arena only in order to cut a block from it at once.
const firstBlockWithin = 5 * time.Second

func (t trust) fellBack() bool { return t.hookState == silent || t.hookState == broken }

// makePlainIfUnfollowed makes a request for an arena a plain one, if its blocks are not followed.
func (l *ledger) makePlainIfUnfollowed(e *event.Event) {
	if l.trust[e.Allocator].fellBack() {
		e.Allocator, e.Arena = allocators.CUDA, false
	}
}

// await takes CUDA memory that has just been given an address.
func (l *ledger) await(c charge) {
	a := &l.accounts[c.account]
	if t := &l.trust[a.Allocator]; a.Arena && t.hookState == untried {
		t.hookState, t.since = awaited, l.now
		l.awaiting = append(l.awaiting, l)
	}
}

// follows reports whether a block that has come should be entered. A late first
// block is not, if its arena has meanwhile been a part of a peak as memory in use.
func (l *ledger) follows(allocator allocators.ID) bool {
	t := &l.trust[allocator]
	if t.hookState == silent && t.peaks != l.peaksTaken() {
		t.hookState = broken
	}
	return t.hookState != broken
}

func (a *Analyzer) peaksTaken() (n uint64) {
	for _, d := range a.devices {
		n += d.layers[snapshot.Used].number
	}
	return n
}

// trustHook takes a block that lies in its allocator's arena.
func (l *ledger) trustHook(allocator allocators.ID) {
	if l.trust[allocator].hookState == silent {
		l.fallbacks = slices.DeleteFunc(l.fallbacks, func(f snapshot.Fallback) bool {
			return f.Process == l.process && f.Allocator == allocator
		})
	}
	l.trust[allocator].hookState = trusted
}

// endWaitAt gives up on an allocator that frees an arena before its first block.
func (l *ledger) endWaitAt(address uint64) {
	if !slices.Contains(l.awaiting, l) {
		return
	}
	l.blockLayer()
	if c, _, found := l.memoryAt(address); found {
		if allocator := l.accounts[c.account].Allocator; l.trust[allocator].hookState == awaited {
			l.fallBack(allocator, snapshot.NoBlock)
		}
	}
}

// endWaits gives up on the first blocks that are overdue.
func (a *Analyzer) endWaits() {
	a.awaiting = slices.DeleteFunc(a.awaiting, func(l *ledger) bool { return !l.endWait(a.now - firstBlockWithin) })
}

// endWait gives up on the first blocks that have been awaited since some time
// or longer, and reports whether any other still is.
func (l *ledger) endWait(since time.Duration) (waits bool) {
	for allocator, t := range l.trust {
		if t.hookState == awaited && t.since <= since {
			l.fallBack(allocators.ID(allocator), snapshot.NoBlock)
		} else if t.hookState == awaited {
			waits = true
		}
	}
	return waits
}

// verify makes the checks that are otherwise delayed. It comes before a state that will be shown.
func (l *ledger) verify() {
	l.endWait(l.now)
	if l.layer != nil && l.layer.unaudited > 0 {
		l.audit()
	}
}

// The search for overlaps sorts all blocks, so it runs only after auditRatio times as many new ones.
const (
	auditRatio   = 16
	auditMinimum = 64
)

func (b *blockLayer) auditIsDue() bool { return b.unaudited > auditMinimum+auditRatio*b.blocks.count }

func (l *ledger) audit() {
	l.layer.unaudited = 0
	if l.lossy {
		return
	}
	var overlaps [allocators.MaxKnown]bool
	var end uint64
	for _, address := range l.layer.blocks.addresses() {
		b := l.layer.blocks.at(address)
		if address < end {
			overlaps[l.accounts[b.account].Allocator] = true
		}
		end = address + b.size
	}
	for allocator, found := range overlaps {
		if found {
			l.distrust(allocators.ID(allocator), snapshot.Overlap)
		}
	}
}

// distrust takes a report that cannot be true, and says whether the ledger has
// fallen back. Lost events explain any such report, and have their own warning.
func (l *ledger) distrust(allocator allocators.ID, fault snapshot.Fault) bool {
	if l.lossy || l.teardown != running {
		return false
	}
	l.fallBack(allocator, fault)
	return true
}

// isStray reports whether a free that names no block should have named one.
func (l *ledger) isStray(e *event.Event) bool {
	t := l.trust[e.Allocator]
	if t.hookState != trusted || t.unfollowed || l.teardownFrees != nil || l.exceeded != [limits]bool{} {
		return false
	}
	if !e.MayBeHost {
		return true
	}
	c, _, found := l.memoryAt(e.Address)
	return found && l.accounts[c.account].Allocator == e.Allocator
}

// fallBack drops an allocator's blocks, and makes its arenas plain allocations.
func (l *ledger) fallBack(allocator allocators.ID, fault snapshot.Fault) {
	l.revision++
	l.trust[allocator].hookState = broken
	if len(l.fallbacks) < maxDrifts {
		l.fallbacks = append(l.fallbacks, snapshot.Fallback{Process: l.process, Allocator: allocator, Fault: fault})
	}
	l.forgetBlocks(allocator)

	makePlain := func(c *charge) {
		if origin := l.accounts[c.account].Origin; origin.Allocator == allocator {
			origin.Allocator, origin.Arena = allocators.CUDA, false
			l.transfer(c, origin)
		}
	}
	for _, address := range l.allocations.addresses() {
		c := l.allocations.at(address)
		makePlain(&c)
		l.allocations.put(address, c)
	}
	for _, m := range l.mappings {
		if m.memory != nil {
			makePlain(&m.memory.charge)
		}
	}
	for _, value := range slices.Sorted(maps.Keys(l.handles)) {
		if memory := l.handles[value].memory; memory != nil {
			makePlain(&memory.charge)
		}
	}
	if fault == snapshot.NoBlock {
		l.trust[allocator].hookState, l.trust[allocator].peaks = silent, l.peaksTaken()
	}
}

// forgetBlocks removes an allocator's blocks, and the totals that they made.
func (l *ledger) forgetBlocks(allocator allocators.ID) {
	isIts := func(account uint32) bool { return l.accounts[account].Allocator == allocator }
	for address, b := range l.blockLayer().blocks.where(func(b block) bool { return isIts(b.account) }) {
		l.removeBlock(address, b)
	}
	for address := range l.sleepers.where(func(s sleeper) bool { return isIts(s.account) }) {
		l.sleepers.delete(address)
	}
	l.holes, l.ordered = slices.DeleteFunc(l.holes, func(h hole) bool { return isIts(h.account) }), false
	for _, i := range l.own {
		if a := &l.accounts[i]; isIts(i) && !a.Arena && a.device != nil {
			a.Allocated, a.device.allocators[allocator].peak = snapshot.Amount{}, 0
			l.change(i, snapshot.Amount{}) // so that the next tick has it
		}
	}
	l.drifts = slices.DeleteFunc(l.drifts, func(d snapshot.Drift) bool { return d.Process == l.process && d.Allocator == allocator })
}

// hidesPool reports whether some of what counts as in use may be free in a pool.
func (l *ledger) hidesPool() bool {
	return l.unhookedPool || slices.ContainsFunc(l.trust[:], trust.fellBack)
}

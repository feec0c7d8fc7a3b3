// Package analyzer keeps the live-allocation graph: which process holds which
// arena and block, on which device, from which call stack. It is a deterministic
// function of its events, with no clock, file or goroutine.
//
// It serves the vramprof command, and its interface is in terms of that
// command's internal types. To read recordings, use the package
// github.com/vramprof/vramprof.
package analyzer

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Analyzer is the live-allocation graph. The zero value is empty and ready.
type Analyzer struct {
	// SkipSequences saves the memory of Snapshot.Sequences.
	SkipSequences bool

	now      time.Duration
	live     map[*event.Process]*ledger
	latest   *ledger // of the last event
	accounts []account
	devices  []*device
	thread   uint32 // of the event that is being applied
	address  uint64 // of the same

	sequences []*snapshot.Sequence
	moves     int // in all of them

	host hostBook

	// revision must rise with every change that a snapshot shows, apart from NVML's figures for whole devices.
	revision uint64
	taken    *snapshot.Snapshot
	takenAt  uint64 // a revision

	liveCount  int64 // the objects in use in all accounts
	exceeded   [limits]bool
	lostLabels bool

	// What ended processes held before their teardown.
	held          map[uint32]snapshot.Amount
	endedLayouts  []snapshot.Layout
	endedSettings map[*event.Process]allocators.Settings
	endedCensuses []snapshot.Census
	endedShares   int // in those censuses

	// These have changed since the last tick.
	changed []uint32
	inTick  []*sum
	working []*ledger
	due     bool

	failures, refusals tally
	failedCalls        []snapshot.FailedCall
	refused            []refusedRequest
	open               []*oomFailure
	confirmed          *oomFailure
	oomCount           uint64

	awaiting  []*ledger // for an allocator's first block
	fallbacks []snapshot.Fallback
	lossy     bool // events have been lost

	drifts                                    []snapshot.Drift
	unknownFrees, refusedFrees, exportedBytes int64
}

// Apply takes the next event.
func (a *Analyzer) Apply(e *event.Event) {
	switch e.Op {
	case event.Clock:
		a.now = time.Duration(e.Total)
		a.keepRefused(func(r *refusedRequest) bool { return a.now-r.time > retryWithin })
		a.endWaits()
	case event.Finish:
		a.keepRefused(func(*refusedRequest) bool { return true })
	case event.BeginReading:
		a.beginReading()
	case event.Lose:
		a.lossy = true
	case event.Occupy:
		a.applyOccupancy(e)
	default:
		// Readings go on while a program is idle, and mostly change nothing.
		if e.Op != event.Resident && e.Op != event.Measure && e.Op != event.EstimateContext && e.Op != event.SortPinned {
			a.revision++
		}
		a.thread, a.address = e.Thread, e.Address
		a.ledgerOf(e.Process).apply(e)
	}
}

func (a *Analyzer) ledgerOf(p *event.Process) *ledger {
	if a.latest != nil && a.latest.process == p {
		return a.latest
	}
	if a.live[p] == nil {
		if a.live == nil {
			a.live, a.held = map[*event.Process]*ledger{}, map[uint32]snapshot.Amount{}
		}
		a.revision++
		a.live[p] = newLedger(a, p)
		a.working = append(a.working, a.live[p])
	}
	a.latest = a.live[p]
	return a.latest
}

func (l *ledger) apply(e *event.Event) {
	switch e.Op {
	case event.Import, event.Map, event.Retain, event.Export, event.Reimport:
		if !l.hasRoom() {
			return
		}
	case event.Fail:
		if e.Code == event.OutOfMemory {
			l.verify()
		}
	}
	if e.Arena {
		l.makePlainIfUnfollowed(e)
	}
	switch e.Op {
	case event.Alloc:
		l.checkRetry(e)
		l.alloc(e)
	case event.Import:
		l.imports[e.Address]++
	case event.Fail:
		l.fail(e)
	case event.Free, event.Unmap, event.Unreserve, event.Release:
		l.beginRelease(e)
	case event.Done, event.Refused:
		l.endRelease(e)
	case event.Create:
		l.checkRetry(e)
		l.create(e)
	case event.Map:
		l.mapHandle(e)
	case event.Retain:
		l.retain(e)
	case event.Export:
		l.export(e)
	case event.Reimport:
		l.reimport(e)
	case event.AllocBlock:
		l.roundToArena(e)
		l.checkRetry(e)
		l.allocBlock(e)
		l.denied.delete(uint64(e.Thread) + 1)
	case event.FreeBlock:
		l.freeBlock(e)
	case event.AllocHost:
		l.allocHost(e)
	case event.FreeHost:
		l.freeHost(e.Address)
	case event.AddObject:
		l.addObject(e)
	case event.DropObject:
		l.dropObject(objectKey{e.Class, e.Handle}, false)
	case event.PoolThreshold, event.PoolTrim:
		if l.pools[e.Pool] != nil || l.hasRoom() {
			l.tunePool(e)
		}
	case event.Measure:
		l.measure(e)
	case event.EstimateContext:
		l.estimateContext(e)
	case event.Resident:
		l.progress.Resident = int64(e.Size)
	case event.Attach:
		l.preexisting = map[*event.Device]*preexisting{}
	case event.DestroyContext:
		l.destroyContext(e.Context)
	case event.HidePool:
		l.unhookedPool = true
	case event.SortPinned:
		l.sortPinned(e)
	case event.Configure:
		l.settings = e.Settings
	case event.BeginTeardown:
		l.verify()
		l.keepLayouts()
		l.teardown, l.teardownEpoch = tearingDown, l.epoch
		l.hostLedger.beforeTeardown = l.hostInUse()
	case event.EndTeardown:
		l.teardown = tornDown
	case event.ExitThread:
		l.exitThread(e.Thread)
	case event.Exit:
		l.exit()
	case event.BeginWalk:
		l.hostLedger.residentAtWalk = l.progress.Resident
		l.beginWalk(e)
	case event.FindHolders:
		l.findHolders(e.Walk)
	case event.EndWalk:
		l.takeInventory(e.Walk)
		l.endWalk(e.Walk)
	}
}

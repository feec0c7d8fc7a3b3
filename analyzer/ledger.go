package analyzer

import (
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// ledger is the live memory of one process.
type ledger struct {
	*Analyzer
	process     *event.Process
	origins     map[event.Origin]*series
	sums        map[event.Origin]*sum // by an origin without labels
	recent      []*series             // by stack and labels, since hashing a whole origin is slow
	own         []uint32              // its accounts
	allocations table[charge]         // CUDA's
	usedOn      map[*device]*int64    // without padding
	sequence    *snapshot.Sequence
	// movesAtRise is the length of the sequence when a watermark last rose.
	movesAtRise int
	imports     map[uint64]int // references, by address
	virtual
	sleep
	censusBook
	misses
	hostLedger hostLedger
	watch      *watch      // nil unless a stretch of the run is being watched
	layer      *blockLayer // nil until a framework hands out a block
	trust      [allocators.MaxKnown]trust
	// unhookedPool says that a library with no usable hook has taken memory for a pool.
	unhookedPool bool
	settings     allocators.Settings
	// denied has the size that CUDA has refused to each thread since its last block, by thread from 1.
	denied      table[uint64]
	releasing   table[*release] // by thread, from 1
	objects     map[objectKey]charge
	pools       map[uint32]*pool
	preexisting map[*event.Device]*preexisting // nil unless vramprof attached to the running process

	progress, ticked snapshot.Progress
	moved            []*sum // since the last allocation

	lastLayouts []snapshot.Layout
	ended       bool
	teardown    teardown
	// teardownFrees is what teardown has freed since the last allocation, by account.
	// If the process ends here, that is what it was holding.
	teardownFrees map[uint32]snapshot.Amount
	epoch         uint64 // from 1, and rises whenever teardownFrees is emptied
	teardownEpoch uint64 // the epoch in which teardown began
}

type teardown uint8

const (
	running teardown = iota
	tearingDown
	// tornDown lasts while static destructors run. An allocation ends it: the
	// interpreter was embedded in a program that carries on.
	tornDown
)

func newLedger(a *Analyzer, p *event.Process) *ledger {
	return &ledger{
		Analyzer: a,
		process:  p,
		epoch:    1,
		origins:  map[event.Origin]*series{},
		sums:     map[event.Origin]*sum{},
		usedOn:   map[*device]*int64{},
		sequence: &snapshot.Sequence{Process: p},
		objects:  map[objectKey]charge{},
		pools:    map[uint32]*pool{},
		progress: snapshot.Progress{Process: p},
		imports:  map[uint64]int{},
		virtual:  virtual{handles: map[uint64]*handle{}, exported: map[uint64]*physical{}},
	}
}

func (l *ledger) alloc(e *event.Event) {
	// An address that is handed out again was freed, whether or not we saw it.
	if stale, ok := l.allocations.get(e.Address); ok {
		l.remove(e.Address, stale)
		l.evict(e.Address)
	}
	if l.isFull() && l.refuses(e.Origin, e.Size) {
		return
	}
	c := l.charge(e.Origin, e.Size, e.Context)
	l.put(e.Address, c)
	l.noteBorn(e.Address, c)
	l.noteGrowth(e.Thread, e.Address, c)
	l.await(c)
}

// put stores an allocation whose account has been debited.
func (l *ledger) put(address uint64, c charge) {
	c.born = l.latestPeak(c.account)
	l.allocations.put(address, c)
	l.layer.addSpan(address)
}

func (l *ledger) remove(address uint64, c charge) {
	l.allocations.delete(address)
	l.credit(c)
	l.depart(c.at(address))
	l.layer.removeSpan(address)
}

func (l *ledger) destroyContext(context uint32) {
	l.verify()
	l.keepLayouts()
	// This may be the teardown, even of a context that holds nothing.
	if l.teardownFrees == nil {
		l.teardownFrees = map[uint32]snapshot.Amount{}
	}
	l.destroyObjects(context)
	if l.isAttached() {
		l.freePreexisting()
	}
	for address, c := range l.allocations.where(func(c charge) bool { return c.diesWith(context) }) {
		l.remove(address, c)
		l.noteTeardownFree(c)
	}
	l.destroyBlocks(context)
	for _, r := range l.releasing.all() {
		r.destroyed = r.destroyed || r.allocation.diesWith(context)
	}
}

func (l *ledger) noteTeardownFree(c charge) { l.noteTeardownAmount(c.account, c.amount()) }

func (l *ledger) noteTeardownAmount(account uint32, freed snapshot.Amount) {
	if l.teardownFrees == nil {
		l.teardownFrees = map[uint32]snapshot.Amount{}
	}
	amount := l.teardownFrees[account]
	amount.Add(freed)
	l.teardownFrees[account] = amount
	if cache := l.accounts[account].cache; cache != 0 {
		l.noteTeardownAmount(cache, snapshot.Amount{Bytes: freed.Bytes})
	}
}

// resume notes that the process is still working, so its earlier frees were not a teardown.
func (l *ledger) resume() {
	l.teardownFrees = nil
	l.epoch++
	if l.teardown == tornDown {
		l.teardown = running
	}
}

// keepLayouts saves the layout of the arenas, unless teardown has begun to empty them.
func (l *ledger) keepLayouts() {
	if l.teardown == running && l.teardownFrees == nil {
		l.lastLayouts = l.layouts()
	}
}

// addSettings leaves out a process that has no account, because nothing else refers to it.
func (l *ledger) addSettings(to *map[*event.Process]allocators.Settings) {
	if l.settings == nil || len(l.own) == 0 {
		return
	}
	if *to == nil {
		*to = map[*event.Process]allocators.Settings{}
	}
	(*to)[l.process] = l.settings
}

func (l *ledger) exit() {
	l.verify()
	l.keepLayouts()
	l.endedLayouts = append(l.endedLayouts, l.lastLayouts...)
	l.addSettings(&l.endedSettings)
	l.closeOOMs()
	l.closeCensuses()
	l.noteEnd()
	l.exitHost()
	for _, i := range l.own {
		l.accounts[i].notePeaks()
		held := l.accounts[i].InUse
		if held.Add(l.teardownFrees[i]); held != (snapshot.Amount{}) {
			l.held[i] = held
		}
	}
	l.eachExtent(l.depart)
	l.ended = true
	for _, i := range l.own {
		l.change(i, snapshot.Amount{}.Minus(l.accounts[i].InUse))
	}
	delete(l.live, l.process)
	l.latest = nil
}

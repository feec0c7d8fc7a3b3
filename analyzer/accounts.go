package analyzer

import (
	"math/bits"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// maxExactSizes bounds the samples of an origin whose sizes never repeat.
const maxExactSizes = 32

// account is the running total of the allocations that have one process, origin and size. It stays after its process has ended.
type account struct {
	snapshot.Sample
	series *series
	device *device // nil unless it is on a GPU
	tenant *tenant // likewise
	saved  [peakKinds]saved
	cache  uint32 // for arenas, the account of their cached bytes, and otherwise 0

	counts  [snapshot.Layers]bool // toward each peak
	changed bool
	ticked  snapshot.Change // the totals at the last tick
	// oomsBefore is how many out-of-memory failures there had been at its latest allocation.
	oomsBefore uint64
	walked     int64 // its bytes in use at the latest census
	watermark  watermark
}

// charge is one allocation's record in an account. It holds no pointer, so that
// the garbage collector skips the millions of them.
type charge struct {
	size    uint64
	account uint32
	context uint32
	born    uint64 // the number of the latest peak when it was made; see departed
}

func (c charge) amount() snapshot.Amount { return snapshot.Amount{Objects: 1, Bytes: int64(c.size)} }

func (c charge) diesWith(context uint32) bool { return c.context == context && context != 0 }

func (l *ledger) debit(c charge) { l.change(c.account, c.amount()) }

func (l *ledger) credit(c charge) {
	l.accounts[c.account].notePeaks()
	l.progress.Frees++
	l.change(c.account, snapshot.Amount{}.Minus(c.amount()))
}

// change is the one place where an amount in use changes, apart from changeCache.
func (l *ledger) change(number uint32, by snapshot.Amount) {
	a := &l.accounts[number]
	a.device.change(a, number, l.thread, by.Bytes, l.now)
	a.InUse.Add(by)
	l.liveCount += by.Objects
	if a.counts[snapshot.Used] {
		l.used += by.Bytes
		if a.watermark.change(by) {
			l.movesAtRise = len(l.sequence.Moves)
		}
		l.unseen += max(a.InUse.Bytes-a.walked, 0) - max(a.InUse.Bytes-by.Bytes-a.walked, 0)
	}
	if !a.changed {
		a.changed = true
		l.changed = append(l.changed, number)
	}
	if !l.sequence.IsCut {
		l.noteMove(number, by)
	}
	l.move(a.series.sum, by)
	if !l.ended {
		l.changeCache(a.cache, by.Bytes)
	}
	if a.Pool != 0 && a.Class == event.Allocation && !l.ended {
		l.usePool(a.Origin, by.Bytes)
	}
}

// charge adds a new allocation to its account.
func (l *ledger) charge(origin event.Origin, size uint64, context uint32) charge {
	if origin.Class == event.Allocation {
		l.resume()
	}
	c := charge{size: size, account: l.account(origin, size), context: context}
	c.born = l.latestPeak(c.account)
	l.accounts[c.account].Allocated.Add(c.amount())
	l.accounts[c.account].oomsBefore = l.oomCount
	l.debit(c)
	l.advance()
	return c
}

// mostRecent bounds a ledger's table of recent series.
const mostRecent = 1 << 16

func (l *ledger) seriesOf(origin event.Origin) *series {
	if len(l.recent) < min(4*len(l.origins)+1, mostRecent) {
		l.recent = make([]*series, max(2*len(l.recent), 4))
	}
	recent := &l.recent[(int(origin.Stack)+origin.Labels.Hash())&(len(l.recent)-1)]
	if *recent != nil && (*recent).origin == origin {
		return *recent
	}
	if *recent = l.origins[origin]; *recent == nil {
		*recent = &series{origin: origin, sum: l.sumOf(origin)}
		l.origins[origin] = *recent
	}
	return *recent
}

func (s *series) accountOf(size uint64) (uint32, bool) {
	for _, known := range s.sizes {
		if known.size == size {
			return known.account, true
		}
	}
	return 0, false
}

// rounded returns the largest power of two within a size, or 0.
func rounded(size uint64) uint64 { return 1 << 63 >> bits.LeadingZeros64(size) }

func (l *ledger) account(origin event.Origin, size uint64) uint32 {
	for s := l.seriesOf(origin); ; s = s.plainer {
		i, filedAs, known := l.accountIn(s, size)
		if known {
			return i
		}
		if s.plainer == nil {
			plainer := l.plainer(s.origin)
			if plainer == s.origin {
				return l.openAccount(s, filedAs)
			}
			s.plainer = l.seriesOf(plainer)
		}
	}
}

// accountIn returns a series's account for a size, and the size that the account has or would have.
func (l *ledger) accountIn(s *series, size uint64) (account uint32, filedAs uint64, known bool) {
	if account, known = s.accountOf(size); known {
		return account, size, true
	}
	if len(s.sizes) >= maxExactSizes || len(l.accounts) >= maxWithShapes && s.origin.Labels != (event.Labels{}) {
		size = rounded(size)
		account, known = s.accountOf(size)
	}
	return account, size, known
}

func (l *ledger) openAccount(s *series, size uint64) uint32 {
	i := uint32(len(l.accounts))
	s.sizes = append(s.sizes, sized{size, i})
	a := account{Sample: snapshot.Sample{Process: l.process, Origin: s.origin, Size: size}, series: s}
	for layer := range snapshot.Layers {
		a.counts[layer] = layer.Counts(s.origin)
	}
	if a.OnDevice() {
		a.device = l.deviceOf(a.Device)
		a.tenant = a.device.tenantOf(l.process)
		a.device.accounts, a.tenant.accounts = append(a.device.accounts, i), append(a.tenant.accounts, i)
		for len(a.device.allocators) <= int(a.Allocator) {
			a.device.allocators = append(a.device.allocators, mark{})
		}
	}
	a.watermark = l.newWatermark(&a)
	if len(l.accounts) == cap(l.accounts) {
		// Accounts are large, and append's small steps would copy each about five times.
		l.accounts = append(make([]account, 0, max(2*len(l.accounts), 8)), l.accounts...)
	}
	l.accounts, l.own = append(l.accounts, a), append(l.own, i)
	if cached := s.origin; a.Arena && a.Class == event.Allocation && a.OnDevice() {
		cached.Arena, cached.Class = false, event.Cached
		cache := l.account(cached, 0)
		l.accounts[i].cache = cache
	}
	return i
}

// setSynthetic sets the bytes of an account that is calculated, because no allocation made it.
func (l *ledger) setSynthetic(origin event.Origin, bytes int64) {
	if l.origins[origin] == nil && bytes == 0 {
		return
	}
	number := l.account(origin, 0)
	by := snapshot.Amount{Bytes: bytes - l.accounts[number].InUse.Bytes}
	if by.Bytes == 0 {
		return
	}
	l.revision++
	l.change(number, by)
	if l.teardown != running || l.teardownFrees != nil {
		l.noteTeardownAmount(number, snapshot.Amount{}.Minus(by))
	}
}

package analyzer

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// censusBook is the censuses of one process.
type censusBook struct {
	walks    []*walk           // that are under way
	censuses []snapshot.Census // in order of time
	// beforeFailure has a finished walk for each thread, from 1, that has yet to report its failure.
	beforeFailure table[*walk]
	exitEpoch     uint64 // the ledger's epoch at the walk before teardown
	used          int64  // bytes in use on all GPUs
	unseen        int64  // of those, what the accounts have beyond the latest census
	isWalked      bool
	usedAtPeak    int64 // those of the census near the peak
}

// Level is what decides whether a process's heap is worth a walk.
type Level struct {
	// Used is the bytes that it has in use on all GPUs, and Preexisting those from before an attach.
	Used, Preexisting int64
	// Unseen is how much of that the latest census cannot have seen, because its account had less then.
	Unseen int64
	// AtPeakCensus is what it had in use at its census near the peak, or 0.
	AtPeakCensus int64
	// Resident is its resident host memory.
	Resident int64
	// Ending says that Python has begun its teardown, and that the program has not allocated since.
	Ending bool
}

// Level returns that of a running process.
func (a *Analyzer) Level(p *event.Process) Level {
	l := a.live[p]
	if l == nil {
		return Level{}
	}
	level := Level{Used: l.used, Unseen: l.unseen, AtPeakCensus: l.usedAtPeak, Resident: l.progress.Resident}
	level.Ending = l.teardown == tornDown || l.teardown == tearingDown && l.teardownEpoch == l.epoch
	for _, o := range l.preexisting {
		level.Preexisting += o.bytes
	}
	if !l.isWalked {
		level.Unseen += level.Preexisting
	}
	return level
}

// Levels yields that of each running process, in no particular order.
func (a *Analyzer) Levels() iter.Seq2[*event.Process, Level] {
	return func(yield func(*event.Process, Level) bool) {
		for p := range a.live {
			if !yield(p, a.Level(p)) {
				return
			}
		}
	}
}

func (l *ledger) takeCensus(w *walk) {
	var used int64
	l.unseen, l.isWalked = 0, true
	for _, i := range l.own {
		if a := &l.accounts[i]; a.counts[snapshot.Used] {
			a.walked = w.inUse[i].Bytes
			used, l.unseen = used+a.walked, l.unseen+max(a.InUse.Bytes-a.walked, 0)
		}
	}
	switch w.Occasion {
	case holders.AtFailure:
		l.beforeFailure.put(uint64(w.thread)+1, w)
		return
	case holders.AtExit:
		l.exitEpoch = w.epoch
	case holders.NearPeak:
		// Memory can fall between the decision to walk and the walk.
		if used <= l.usedAtPeak {
			w.Occasion = holders.OnGrowth
		}
		l.usedAtPeak = max(l.usedAtPeak, used)
	}
	l.keepCensus(w.Census)
	l.explainLate(w.Census)
}

// failsWithin is how soon after its walk a thread reports a failure. A failure in host memory is never
// reported, and its walk must not be taken for that of a later one.
const failsWithin = 2 * time.Second

// walkBefore returns the walk for which a thread waited before it reported a failure, or nil.
func (l *ledger) walkBefore(thread uint32) *walk {
	defer l.beforeFailure.delete(uint64(thread) + 1)
	return l.beforeFailure.at(uint64(thread) + 1)
}

// giveCensus stamps a failure's census with the failure's own time, by which the outputs match the two.
func (l *ledger) giveCensus(s *oomFailure, shares []snapshot.Share) {
	s.census = &snapshot.Census{Process: l.process, Time: s.Time, Occasion: holders.AtFailure, Shares: shares}
	l.keepCensus(*s.census)
}

// maxEarlier is how many censuses of a process are kept that are not the last of their occasion.
const maxEarlier = 3

// keepCensus adds a census, and drops what it replaces. The earlier ones that stay show how holders grew.
func (l *ledger) keepCensus(c snapshot.Census) {
	showsGrowth := func(c snapshot.Census) bool { return c.Occasion == holders.OnGrowth || c.Occasion == holders.NearPeak }
	l.censuses = slices.DeleteFunc(l.censuses, func(old snapshot.Census) bool { return old.Occasion == c.Occasion && !showsGrowth(old) })
	l.censuses = append(l.censuses, c)
	snapshot.SortCensuses(l.censuses)

	var earlier []int
	for i, old := range l.censuses {
		if slices.ContainsFunc(l.censuses[i+1:], func(later snapshot.Census) bool { return later.Occasion == old.Occasion }) {
			earlier = append(earlier, i)
		}
	}
	if len(earlier) > maxEarlier {
		// The first stays. Of the others, the one whose neighbors are closest together goes.
		drop := slices.MinFunc(earlier[1:], func(x, y int) int {
			return cmp.Compare(l.censuses[x+1].Time-l.censuses[x-1].Time, l.censuses[y+1].Time-l.censuses[y-1].Time)
		})
		l.censuses = slices.Delete(l.censuses, drop, drop+1)
	}
}

// ownCensuses returns a copy of the list. Python begins its teardown by waiting for the other threads. If those
// allocate, the walk before teardown no longer shows the end.
func (l *ledger) ownCensuses() []snapshot.Census {
	own := slices.Clone(l.censuses)
	for i := range own {
		if own[i].Occasion == holders.AtExit && l.exitEpoch != l.epoch {
			own[i].Occasion = holders.OnGrowth
		}
	}
	return own
}

// closeCensuses keeps those of a process that ends. Past a limit, those that ended first are dropped.
func (l *ledger) closeCensuses() {
	l.walks = nil
	for _, c := range l.ownCensuses() {
		l.endedCensuses, l.endedShares = append(l.endedCensuses, c), l.endedShares+len(c.Shares)+len(c.Pinned)
	}
	for l.endedShares > maxEndedShares || len(l.endedCensuses) > maxEndedCensuses {
		l.endedShares -= len(l.endedCensuses[0].Shares) + len(l.endedCensuses[0].Pinned)
		l.endedCensuses = slices.Delete(l.endedCensuses, 0, 1)
	}
}

func (a *Analyzer) allCensuses() []snapshot.Census {
	all := slices.Clone(a.endedCensuses)
	for _, l := range a.working {
		if !l.ended {
			all = append(all, l.ownCensuses()...)
		}
	}
	// A later failure that a retry has made good must not take the place of the one that is shown.
	if last := a.latestOOM(); last != nil && last.census != nil {
		all = slices.DeleteFunc(all, func(c snapshot.Census) bool { return c.Process == last.Process && c.Occasion == holders.AtFailure })
		all = append(all, *last.census)
	}
	snapshot.SortCensuses(all)
	return all
}

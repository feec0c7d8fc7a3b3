package findings

import (
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// siteReader turns the ticks of a recording into a series for each site. A site can have several origins, which take turns:
// Python reaches one line through other native functions once it has optimized it.
type siteReader struct {
	accounts []accountOfSite
	// moved has the series that have a range in the tick that is being read.
	moved []movedSeries
}

type movedSeries struct {
	*series
	sum snapshot.Range
}

type accountOfSite struct {
	*series // nil if no allocation made the account
	size    *sized
	// counts is the loop whose steps its allocations count, if there is one.
	counts *loop
	// last is what its origin held at the latest reading.
	last snapshot.Amount
}

// readSites leaves out what the ticks and the censuses say.
func readSites(r *recording.Recording) *siteReader {
	reader := &siteReader{accounts: make([]accountOfSite, len(r.Accounts))}
	bySite := make(map[site]*series, min(len(r.Accounts), r.Stacks.Len()))
	for i := range r.Accounts {
		a := &r.Accounts[i]
		if stacks.Synthetic(a.Origin) != nil {
			continue
		}
		key := site{a.Process, a.Device, a.Space, a.Class, r.Stacks.Stack(a.Stack)}
		if a.Space == event.PinnedSpace {
			key.device = nil
		}
		s := bySite[key]
		if s == nil {
			s = &series{
				site: key, scope: r.Stacks.ScopeOf(key.stack), language: languageOf(key.stack), allocator: a.Allocator,
				shown: r.Stacks.Of(a.Origin), whole: r.Stacks.Whole(a.Stack),
			}
			s.isState = isState(s.shown.Category) || s.scope.Within&stacks.InLoading != 0
			bySite[key] = s
		}
		held, hasEnded := r.Ended[uint32(i)]
		if !hasEnded {
			held = a.InUse
		}
		blocks := s.sizes.entry(a.Size)
		reader.accounts[i] = accountOfSite{series: s, size: blocks}
		s.held.Add(held)
		blocks.held.Add(held)
		blocks.allocated.Add(a.Allocated)
	}
	for _, a := range r.Accounts {
		if a.Space != event.PinnedSpace || !a.Arena {
			continue
		}
		if s := bySite[site{a.Process, nil, a.Space, a.Class, r.Stacks.Stack(a.Stack)}]; s != nil {
			s.isSampled = true
		}
	}
	if r.OOM != nil {
		for i, amount := range r.OOM.InUse {
			if s := reader.accounts[i].series; s != nil {
				s.atFailure += amount.Bytes
			}
		}
	}
	reader.findLoops(r.Accounts)
	return reader
}

// join is a tensor that a process made by concatenating others, outside any model.
type join struct {
	*series
	size int64
}

// joinsOf leaves out the sites that concatenate in every step.
func (reader *siteReader) joinsOf(r *recording.Recording, l *life) (all []join) {
	concatenates, counts, largest := map[event.StackID]bool{}, map[*series]int64{}, map[*series]int64{}
	for i, a := range r.Accounts {
		s := reader.accounts[i].series
		if s == nil || s.life != l || s.isInModel() {
			continue
		}
		if _, known := concatenates[a.Stack]; !known {
			concatenates[a.Stack] = r.Stacks.Whole(a.Stack).Concatenates()
		}
		if concatenates[a.Stack] {
			counts[s], largest[s] = counts[s]+a.Allocated.Objects, max(largest[s], int64(a.Size))
		}
	}
	for s, size := range largest {
		if counts[s] < stepsToLeak {
			all = append(all, join{s, size})
		}
	}
	return all
}

func isState(category string) bool {
	return category == stacks.Parameters || category == stacks.Optimizer || category == stacks.Gradients
}

func languageOf(s *stacks.Stack) stacks.Language {
	if i := slices.IndexFunc(s.Locations, func(l *stacks.Location) bool { return l.Language != stacks.Native }); i >= 0 {
		return s.Locations[i].Language
	}
	return stacks.Native
}

// makeRoom sizes the lists of readings in advance, as far as the first ticks tell. They are most of the
// memory for a run with many stacks, and lists that grow by doubling would take twice as much.
func (reader *siteReader) makeRoom(r *recording.Recording) {
	counts, ticks := make([]uint16, len(reader.accounts)), 0
	for tick := range r.Ticks(recording.WithRanges) {
		if ticks++; ticks > maxReadings {
			break
		}
		for _, span := range tick.Ranges {
			counts[span.Account]++
		}
	}
	for i, count := range counts {
		if s := reader.accounts[i].series; s != nil && int(count) > cap(s.readings) {
			s.readings = make([]reading, 0, min(count, maxReadings))
		}
	}
}

// add takes a tick whose progress the timeline has already taken.
func (reader *siteReader) add(t *timeline, tick *snapshot.Tick) {
	for _, change := range tick.Changes {
		a := &reader.accounts[change.Account]
		if a.series == nil {
			continue
		}
		if a.life == nil {
			a.life = t.lifeOf(a.process, tick.Time)
			a.active.from = a.life.before
		}
		if a.allocated.Add(change.Allocated); change.Allocated.Objects > 0 {
			a.active.to = a.life.Allocations
			a.counts.advance(a.life, change.Allocated.Objects)
		}
		a.size.inUse += change.InUse.Objects
	}
	for _, change := range tick.Changes {
		if size := reader.accounts[change.Account].size; size != nil {
			size.most = max(size.most, size.inUse)
		}
	}
	reader.moved = slices.Grow(reader.moved, len(tick.Ranges))
	for _, span := range tick.Ranges {
		if a := &reader.accounts[span.Account]; a.series != nil && a.life != nil {
			reader.addRange(a, span)
		}
	}
	for _, s := range reader.moved {
		s.add(reading{
			Low: s.sum.Low, High: s.sum.High, Last: s.sum.Last, Burst: s.sum.Burst,
			allocated: s.allocated, clock: s.life.Allocations, frees: s.life.Frees, time: tick.Time,
		})
		s.inMoved = 0
	}
	reader.moved = reader.moved[:0]
}

// addRange adds an origin's range to its site's. The site's other origins stay where they were, unless they have a range too.
func (reader *siteReader) addRange(a *accountOfSite, span snapshot.Range) {
	if a.inMoved == 0 {
		var last snapshot.Amount
		if len(a.readings) == 0 {
			a.life.series = append(a.life.series, a.series)
		} else {
			last = a.readings[len(a.readings)-1].Last
		}
		reader.moved = append(reader.moved, movedSeries{a.series, snapshot.Range{Low: last, High: last, Last: last}})
		a.inMoved = int32(len(reader.moved))
	}
	sum := &reader.moved[a.inMoved-1].sum
	sum.Low.Add(span.Low.Minus(a.last))
	sum.High.Add(span.High.Minus(a.last))
	sum.Last.Add(span.Last.Minus(a.last))
	sum.Burst.Add(span.Burst)
	a.last = span.Last
}

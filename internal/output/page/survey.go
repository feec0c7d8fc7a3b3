package page

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// survey is what must be known of a whole report before any of it is folded.
type survey struct {
	*report.Report

	levels   []level
	activity []activity // by account
	lives    map[*event.Process]*life
}

// level is the used bytes of all devices after the last tick with some time.
type level struct {
	time time.Duration
	used int64
}

// activity is what an account would cost to show, and how much it matters.
type activity struct {
	// changes is of the accounts that differ only in labels, since they share a row. All but the first that held anything have 0.
	changes            int
	end, peak, failure snapshot.Amount
	largest            snapshot.Amount
}

func (a *activity) reach(amount snapshot.Amount) snapshot.Amount {
	a.largest = snapshot.Amount{Objects: max(a.largest.Objects, amount.Objects), Bytes: max(a.largest.Bytes, amount.Bytes)}
	return amount
}

type life struct {
	query.Life
	readings int
}

func newSurvey(r *report.Report) *survey {
	s := &survey{
		Report: r,
		levels: []level{{}}, activity: make([]activity, len(r.Accounts)), lives: map[*event.Process]*life{},
	}
	end, peak, failure := r.AccountsAt(query.End, snapshot.Used), r.AccountsAt(query.Peak, snapshot.Used), r.AccountsAt(query.OOM, snapshot.Used)
	for i := range s.activity {
		a := &s.activity[i]
		a.end, a.peak, a.failure = a.reach(end[i].InUse), a.reach(peak[i].InUse), a.reach(failure[i].InUse)
	}
	s.readTicks()
	first := map[snapshot.Sample]*activity{}
	for i, key := range snapshot.Emptied(r.Accounts) {
		switch a := &s.activity[i]; {
		case a.largest == (snapshot.Amount{}):
		case first[withoutLabels(key)] == nil:
			first[withoutLabels(key)] = a
		default:
			first[withoutLabels(key)].changes += a.changes
			a.changes = 0
		}
	}
	return s
}

func withoutLabels(s snapshot.Sample) snapshot.Sample {
	s.Labels = event.Labels{}
	return s
}

func (s *survey) readTicks() {
	accounts := snapshot.Emptied(s.Accounts)
	var used int64
	for tick := range s.Ticks() {
		tick.Apply(accounts)
		for _, c := range tick.Changes {
			s.activity[c.Account].changes++
			s.activity[c.Account].reach(accounts[c.Account].InUse)
			if snapshot.Used.Counts(s.Accounts[c.Account].Origin) {
				used += c.InUse.Bytes
			}
		}
		for _, p := range tick.Progress {
			if s.lives[p.Process] == nil {
				s.lives[p.Process] = &life{}
			}
			s.lives[p.Process].Advance(p, tick.Time)
			s.lives[p.Process].readings++
		}
		if last := &s.levels[len(s.levels)-1]; last.time == tick.Time {
			last.used = used
		} else {
			s.levels = append(s.levels, level{tick.Time, used})
		}
	}
}

// A timeline has a number of columns in this range, if the recording has enough ticks.
const fewestColumns, mostColumns = 500, 8000

// columns chooses the ticks to show. To save space it drops ticks before it drops stacks.
func (s *survey) columns(b budget) []time.Duration {
	count := mostColumns
	for count > fewestColumns && s.changesIn(count) > b.changes {
		count /= 2
	}
	levels := s.levels
	if len(levels) > count {
		levels = extremes(levels, count/2)
	}
	times := make([]time.Duration, len(levels))
	for i, l := range levels {
		times[i] = l.time
	}
	return times
}

func (s *survey) changesIn(columns int) (changes int) {
	for i := range s.activity {
		changes += min(s.activity[i].changes, columns)
	}
	for _, l := range s.lives {
		changes += min(l.readings, columns)
	}
	return changes
}

// extremes keeps the ends, and the lowest and the highest of each equal span of
// time. Evenly spaced ticks could miss a spike, or make repeated rises and falls look like steady growth.
func extremes(levels []level, spans int) []level {
	last := levels[len(levels)-1]
	width := last.time/time.Duration(spans) + 1
	kept := []level{levels[0]}
	for len(levels) > 0 {
		low, high, n := 0, 0, 0
		for ; n < len(levels) && levels[n].time/width == levels[0].time/width; n++ {
			if levels[n].used < levels[low].used {
				low = n
			}
			if levels[n].used > levels[high].used {
				high = n
			}
		}
		kept, levels = append(kept, levels[min(low, high)], levels[max(low, high)]), levels[n:]
	}
	return slices.Compact(append(kept, last))
}

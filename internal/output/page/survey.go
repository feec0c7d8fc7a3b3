package page

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// namedMoments has those that lie between ticks. web/src/data.ts has the same order.
var namedMoments = [...]query.Moment{query.End, query.Peak, query.OwnPeak, query.OOM}

// survey is what must be known of a whole report before any of it is folded.
type survey struct {
	*report.Report

	server *server

	// accounts has the job's, and then those of sampled host memory.
	accounts []snapshot.Sample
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
	// changes is of the accounts that differ only in type or shape, since they share a row. All but the first that held anything have 0.
	changes int
	// exceptions is how many more rows it can have, each of which can change as often.
	exceptions int
	named      [len(namedMoments)]snapshot.Amount
	largest    snapshot.Amount
}

func (a *activity) changesIn(columns int) int { return min(a.changes, columns) * (1 + a.exceptions) }

func (a *activity) reach(amount snapshot.Amount) snapshot.Amount {
	a.largest = snapshot.Amount{Objects: max(a.largest.Objects, amount.Objects), Bytes: max(a.largest.Bytes, amount.Bytes)}
	return amount
}

type life struct {
	query.Life
	readings int
}

func newSurvey(r *report.Report) *survey {
	s := &survey{Report: r, accounts: append(slices.Clip(r.Accounts), r.HostMemory.Accounts...), levels: []level{{}}, lives: map[*event.Process]*life{}}
	s.activity = make([]activity, len(s.accounts))
	for n, m := range namedMoments {
		accounts := r.AccountsAt(m, snapshot.Used)
		// At the other moments, host memory is that of the tick before.
		if m == query.End {
			accounts = append(accounts, r.HostMemory.Held()...)
		}
		for i := range accounts {
			s.activity[i].named[n] = s.activity[i].reach(accounts[i].InUse)
		}
	}
	s.readTicks()
	for i := range r.Accounts {
		s.activity[i].exceptions = r.MostExceptions(i)
	}
	if slices.ContainsFunc(r.Accounts, func(a snapshot.Sample) bool { return a.Labels != event.Labels{} }) {
		s.joinChanges()
	}
	return s
}

// joinChanges gives the changes of the accounts that share a row to the first of them.
func (s *survey) joinChanges() {
	type key struct {
		process *event.Process
		size    uint64
		event.Origin
		query.Layer
	}
	first := map[key]*activity{}
	for i, account := range s.Accounts {
		a, k := &s.activity[i], key{account.Process, account.Size, account.Origin, query.LayerOf(account.Labels)}
		switch k.Labels = (event.Labels{}); {
		case a.largest == (snapshot.Amount{}):
		case first[k] == nil:
			first[k] = a
		case a.exceptions == 0:
			first[k].changes += a.changes
			a.changes = 0
		}
	}
}

// ticks is like Job.Ticks, but the changes are of the survey's accounts.
func (s *survey) ticks(yield func(*snapshot.Tick) bool) {
	for tick := range s.Ticks() {
		all := snapshot.Tick{Time: tick.Time, Changes: slices.Clip(tick.Changes), Progress: tick.Progress}
		for _, c := range tick.HostChanges {
			c.Account += uint32(len(s.Accounts))
			all.Changes = append(all.Changes, c)
		}
		if !yield(&all) {
			return
		}
	}
}

func (s *survey) readTicks() {
	inUse := make([]snapshot.Amount, len(s.accounts))
	var used int64
	for tick := range s.ticks {
		for _, c := range tick.Changes {
			inUse[c.Account].Add(c.InUse)
			s.activity[c.Account].changes++
			s.activity[c.Account].reach(inUse[c.Account])
			if snapshot.Used.Counts(s.accounts[c.Account].Origin) {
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
		changes += s.activity[i].changesIn(columns)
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

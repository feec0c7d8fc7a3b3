package query

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// occasions has the walks that are made in order to show a moment.
var occasions = map[Moment]holders.Occasion{
	End: holders.AtExit, Peak: holders.NearPeak, OwnPeak: holders.NearPeak, OOM: holders.AtFailure, LastWalk: holders.OnDemand,
}

// censusesOf returns, for each process that has one, the census that was taken to show a moment.
func (j *Job) censusesOf(m Moment, accounts []snapshot.Sample) map[*event.Process]*census {
	own := map[*event.Process]*census{}
	for process, all := range j.evidence().censuses {
		for _, c := range all {
			if (c.Occasion == occasions[m] || m == LastWalk && c.Occasion == holders.AtExit) && j.shows(c, m, accounts) {
				own[process] = c
			}
		}
	}
	return own
}

// shows reports whether a census that was taken for a moment of some kind is close enough to the final one.
func (j *Job) shows(c *census, m Moment, accounts []snapshot.Sample) bool {
	switch m {
	case OOM:
		return j.isOfLastFailure(c, accounts)
	case Peak, OwnPeak:
		// A walk at an early, lower peak saw another phase of the program.
		var then, atPeak int64
		for _, i := range j.evidence().inUse[c.Process] {
			then, atPeak = then+total(c.shares[i]).Bytes, atPeak+accounts[i].InUse.Bytes
		}
		return then >= atPeak/4*3
	default:
		return true
	}
}

// isOfLastFailure also accepts the census of an earlier failure, if the process held just the same then.
// Not every failure of a process that catches them is walked.
func (j *Job) isOfLastFailure(c *census, accounts []snapshot.Sample) bool {
	if slices.ContainsFunc(j.OOMs(), func(o *snapshot.OOM) bool { return o.Process == c.Process && o.Time <= c.Time }) {
		return true
	}
	return !slices.ContainsFunc(j.evidence().inUse[c.Process], func(i int) bool { return accounts[i].InUse != total(c.shares[i]) })
}

// atLastWalk returns the accounts of now, in which the blocks are those of each process's census on demand.
func (j *Job) atLastWalk() []snapshot.Sample {
	accounts := j.Held()
	own := j.censusesOf(LastWalk, accounts)
	// A process that has ended since its walk holds nothing.
	hasMemory := map[*event.Process]bool{}
	for i := range accounts {
		hasMemory[accounts[i].Process] = hasMemory[accounts[i].Process] || accounts[i].InUse.Bytes > 0
	}
	changed := map[snapshot.Sample]bool{}
	for i := range accounts {
		if a := &accounts[i]; own[a.Process] != nil && hasMemory[a.Process] && a.OnDevice() && a.State() == snapshot.StateUsed {
			cache, _ := CacheOf(a)
			walked := total(own[a.Process].shares[i])
			changed[cache], a.InUse = changed[cache] || walked != a.InUse, walked
		}
	}
	// A census does not tell in which arenas its blocks lay, so that cache is charged to no stack.
	for i := range accounts {
		if cache, _ := CacheOf(&accounts[i]); accounts[i].Class == event.Cached && changed[cache] {
			accounts[i].InUse = snapshot.Amount{}
		}
	}
	return accounts
}

// timeFor returns when a moment came for an account.
func (j *Job) timeFor(m Moment, account int, ends map[*event.Process]time.Duration, peaks map[tenant]time.Duration) time.Duration {
	if m >= 0 {
		return time.Duration(m)
	}
	n, _ := slices.BinarySearch(j.firstAccount, account+1)
	r, a := j.Recordings[n-1], &j.Accounts[account]
	if m == OOM && r.OOM != nil {
		return r.OOM.Time
	}
	if at, has := peaks[tenant{a.Process, a.Device}]; m == OwnPeak && has {
		return at
	}
	if i := slices.IndexFunc(r.Devices, func(d snapshot.Device) bool { return d.Device == a.Device }); m.isPeak() && i >= 0 {
		return r.Devices[i].Peaks[snapshot.Used].Time
	}
	if ended, has := ends[a.Process]; has {
		return ended
	}
	return r.Duration
}

// loan is the use of a census for an account at another moment.
type loan struct {
	*census
	account int
	at      time.Duration // of the moment
	// doubtful is how many of the census's blocks may not have existed at the moment.
	doubtful int64
	// allocated is at least how many of the moment's blocks are newer than the census, if the frees were not counted.
	allocated int64
}

// loansFor returns the nearest earlier and later census for each of some accounts.
func (j *Job) loansFor(m Moment, accounts []int) map[int][]*loan {
	loans, ends, peaks := map[int][]*loan{}, j.Ends(), j.storedPeakTimes()
	for _, account := range accounts {
		at := j.timeFor(m, account, ends, peaks)
		var before, after *census
		for _, c := range j.evidence().censuses[j.Accounts[account].Process] {
			switch {
			case !slices.ContainsFunc(c.shares[account], func(s snapshot.Share) bool { return isKnown(s.Path) }):
			case c.Time <= at:
				before = c
			case after == nil:
				after = c
			}
		}
		for _, c := range []*census{before, after} {
			if c != nil {
				loans[account] = append(loans[account], &loan{census: c, account: account, at: at})
			}
		}
	}
	if len(loans) > 0 {
		j.countDoubtful(loans, m)
	}
	return loans
}

// countDoubtful counts the blocks that were freed since an earlier census, or allocated before a later one.
// It counts all of a tick that is partly in between.
func (j *Job) countDoubtful(loans map[int][]*loan, m Moment) {
	var preexisting []*loan
	for account, all := range loans {
		if j.Accounts[account].Class == event.Preexisting {
			preexisting = append(preexisting, all...)
		}
	}
	// previous has each process's latest tick before the current one.
	previous, progress := map[*event.Process]time.Duration{}, map[*event.Process]snapshot.Progress{}
	for tick := range j.Ticks() {
		isBetween := func(l *loan) bool {
			if m >= 0 && (tick.Time <= l.at) != (l.Time <= l.at) {
				return false // a time has whole ticks
			}
			return tick.Time >= min(l.at, l.Time) && previous[l.Process] <= max(l.at, l.Time)
		}
		for _, c := range tick.Changes {
			for _, l := range loans[int(c.Account)] {
				switch {
				case !isBetween(l):
				case l.Time > l.at:
					l.doubtful += c.Allocated.Objects
				case m == End:
					// The frees of the teardown come after the end, so they are worked out from what was left.
					l.allocated += c.Allocated.Objects
				default:
					l.doubtful += c.Allocated.Objects - c.InUse.Objects
				}
			}
		}
		for _, p := range tick.Progress {
			for _, l := range preexisting {
				if l.Process == p.Process && l.Time <= l.at && isBetween(l) && !p.Over {
					l.doubtful += p.PreexistingFrees - progress[p.Process].PreexistingFrees
				}
			}
			previous[p.Process], progress[p.Process] = tick.Time, p
		}
	}
}

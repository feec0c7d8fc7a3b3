package query

import (
	"errors"
	"fmt"
	"time"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Moment is a time since the start of a run, or one of the constants below.
type Moment time.Duration

const (
	// End has what each running process holds, and what each ended one held before its teardown.
	End Moment = -1 - iota
	// Peak has each device at its own peak.
	Peak
	// OOM has each recording at its last out-of-memory failure.
	OOM
	// LastWalk is End, but a process that has been walked on demand has the blocks of that walk.
	LastWalk
	// OwnPeak has each process at its own peak of used bytes on each device, whichever layer is shown.
	// A process that Job.OwnPeaks does not list for a device is at that device's peak.
	OwnPeak
)

func (m Moment) isPeak() bool { return m == Peak || m == OwnPeak }

// ParseMoment takes end, peak, oom or a time such as 90s.
func ParseMoment(text string) (Moment, error) {
	if m, named := map[string]Moment{"end": End, "peak": Peak, "oom": OOM}[text]; named {
		return m, nil
	}
	t, err := quantity.ParseTime(text)
	return Moment(t), err
}

// ErrNoOOM is the error for the moment OOM of a job that has none.
var ErrNoOOM = errors.New("no allocation ran out of memory, or every retry succeeded")

// TimeOf returns the time of a moment, or an error if the job has no such moment. If a moment
// comes at several times, such as the peaks of several devices, it returns the latest.
func (j *Job) TimeOf(m Moment, layer snapshot.Layer) (t time.Duration, err error) {
	switch m {
	case End, LastWalk:
		t = j.Duration()
	case Peak:
		for _, d := range j.Devices {
			t = max(t, d.Peaks[layer].Time)
		}
	case OwnPeak:
		t = j.lastOwnPeak()
	case OOM:
		err = ErrNoOOM
		for _, o := range j.OOMs() {
			t, err = max(t, o.Time), nil
		}
	default:
		if t = time.Duration(m); t > j.Duration() {
			err = fmt.Errorf("%v is after the end of the recording, which lasts %v", t, j.Duration().Truncate(time.Millisecond))
		}
	}
	return t, err
}

// AccountsAt returns the job's accounts at a moment that is not a time. At OOM, a recording without a failure has nothing.
func (j *Job) AccountsAt(m Moment, layer snapshot.Layer) []snapshot.Sample {
	switch m {
	case End:
		return j.Held()
	case Peak:
		return j.AtPeak(layer)
	case OwnPeak:
		return j.atOwnPeaks()
	case LastWalk:
		return j.atLastWalk()
	}
	accounts := snapshot.Emptied(j.Accounts)
	for n, r := range j.Recordings {
		if r.OOM != nil {
			copy(accounts[j.firstAccount[n]:], r.At(&r.OOM.Moment))
		}
	}
	return accounts
}

// AtPeak returns the accounts with each device at its peak in each recording.
func (j *Job) AtPeak(layer snapshot.Layer) []snapshot.Sample {
	accounts := j.Snapshot.At()
	for n, r := range j.Recordings {
		own := accounts[j.firstAccount[n]:]
		for _, d := range r.Devices {
			for i, amount := range d.Peaks[layer].InUse {
				own[i].InUse.Add(amount)
			}
		}
	}
	return accounts
}

// At returns what was held at a moment, with each block under its own stack.
func (j *Job) At(m Moment) View { return j.AtLayer(m, snapshot.Used) }

// AtLayer is At with a choice of layer.
func (j *Job) AtLayer(m Moment, layer snapshot.Layer) View {
	return j.at(m, layer, layer == snapshot.Used)
}

// at takes categories from the moment's own censuses if it is to be exact. A growth must not: a block
// could then have different categories at its two ends.
func (j *Job) at(m Moment, layer snapshot.Layer, isExact bool) (view View) {
	if m < 0 {
		var own map[*event.Process]*census
		accounts := j.AccountsAt(m, layer)
		if isExact {
			own = j.censusesOf(m, accounts)
		}
		return j.withEvidence(ViewOf(accounts, layer, j.Stacks), accounts, own)
	}
	for _, view = range j.Over(layer, time.Duration(m)) {
		break
	}
	return view
}

// comparable returns a test for the entries whose process has a figure of its own at both ends of a growth.
func (j *Job) comparable(from time.Duration, to Moment) func(*Entry) bool {
	leftOut := map[*event.Process]bool{}
	switch to {
	case End:
		// End has what a process held before its teardown, which would look like growth after that.
		for process, ended := range j.Ends() {
			leftOut[process] = ended <= from
		}
	case OOM:
		for _, r := range j.Recordings {
			for i := range r.Accounts {
				leftOut[r.Accounts[i].Process] = r.OOM == nil
			}
		}
	}
	return func(e *Entry) bool { return !leftOut[e.Process] }
}

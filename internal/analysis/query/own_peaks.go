package query

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// tenant is one process on one device.
type tenant struct {
	process *event.Process
	device  *event.Device
}

// OwnPeaks returns the peak of each process on each device on which it had bytes in use.
// An older recording has none for a device that several of its processes used.
func (j *Job) OwnPeaks() (all []snapshot.OwnPeak) {
	for _, r := range j.Recordings {
		all = append(all, ownPeaksOf(r)...)
	}
	return all
}

// ownPeaksOf adds to a recording's stored peaks those of the devices that only one process used.
func ownPeaksOf(r *recording.Recording) []snapshot.OwnPeak {
	users, isShared := map[*event.Device]*event.Process{}, map[*event.Device]bool{}
	for _, p := range r.ProcessPeaks {
		isShared[p.Device] = true
	}
	atPeak := r.AtPeak(snapshot.Used)
	for i := range atPeak {
		if a := &atPeak[i]; snapshot.Used.Counts(a.Origin) && (a.Allocated.Bytes > 0 || a.InUse.Bytes > 0) {
			if other := users[a.Device]; other != nil && other != a.Process {
				isShared[a.Device] = true
			}
			users[a.Device] = a.Process
		}
	}
	all := slices.Clone(r.ProcessPeaks)
	for _, d := range r.Devices {
		if peak := &d.Peaks[snapshot.Used]; peak.Bytes > 0 && users[d.Device] != nil && !isShared[d.Device] {
			all = append(all, snapshot.OwnPeak{Process: users[d.Device], Device: d.Device, Time: peak.Time, Bytes: peak.Bytes})
		}
	}
	return all
}

// storedPeakTimes returns when each process peaked on the devices that it shared.
func (j *Job) storedPeakTimes() map[tenant]time.Duration {
	times := map[tenant]time.Duration{}
	for _, r := range j.Recordings {
		for _, p := range r.ProcessPeaks {
			times[tenant{p.Process, p.Device}] = p.Time
		}
	}
	return times
}

// atOwnPeaks leaves a process at its device's peak if it has no stored peak there.
func (j *Job) atOwnPeaks() []snapshot.Sample {
	accounts, stored := j.AtPeak(snapshot.Used), j.storedPeakTimes()
	for n, r := range j.Recordings {
		for i, amount := range r.AtProcessPeaks {
			a := &accounts[j.firstAccount[n]+i]
			if _, has := stored[tenant{a.Process, a.Device}]; has {
				a.InUse = amount
			}
		}
	}
	return accounts
}

func (j *Job) lastOwnPeak() (last time.Duration) {
	for _, r := range j.Recordings {
		isStored := map[*event.Device]bool{}
		for _, p := range r.ProcessPeaks {
			last, isStored[p.Device] = max(last, p.Time), true
		}
		for _, d := range r.Devices {
			if !isStored[d.Device] {
				last = max(last, d.Peaks[snapshot.Used].Time)
			}
		}
	}
	return last
}

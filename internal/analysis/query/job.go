// Package query answers every question about the numbers of a run: what was held at a
// moment, what grew between two moments, how a device was divided, and which stacks
// belong together. The outputs only ask and print, so they cannot disagree.
package query

import (
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// Job is one or more recordings taken as one, such as the ranks of a training job.
// It names stacks on demand, so it is for one goroutine at a time.
type Job struct {
	// The Snapshot has the recordings' accounts one after another. It has no OOM, Layouts, ProcessPeaks, Watermarks or
	// Sequences, because each recording has its own. For the same reason, its censuses and peaks have no amounts by account.
	snapshot.Snapshot
	Status snapshot.Status
	Stacks *stacks.Set
	// Recordings share the job's stacks and devices.
	Recordings []*recording.Recording

	firstAccount     []int // of each recording
	firstHostAccount []uint32
	hosts            map[*event.Device]string
	duration         time.Duration
	// These are nil until they are needed.
	learned *evidence
	summed  *sums
}

type deviceKey struct {
	event.Device
	host      string
	recording int // only for an unknown device, which cannot be matched with another recording's
}

// Merge makes a job of recordings. It adds the others' stacks to the set of the first.
func Merge(all ...*recording.Recording) *Job {
	j := newJob(all[0].Stacks)
	j.Ended = make(map[uint32]snapshot.Amount, len(all[0].Ended))
	if len(all) > 1 {
		accounts := 0
		for _, r := range all {
			accounts += len(r.Accounts)
		}
		j.Accounts = make([]snapshot.Sample, 0, accounts)
	}
	devices := map[deviceKey]*event.Device{}
	for n, r := range all {
		device := func(d *event.Device) *event.Device {
			key := deviceKey{Device: *d, host: r.Run.Host}
			if d.Index == event.UnknownIndex {
				key.recording = n
			}
			if devices[key] == nil {
				devices[key], j.hosts[d] = d, r.Run.Host
			}
			return devices[key]
		}
		var firstStack event.StackID
		if n > 0 {
			firstStack = j.Stacks.Append(r.Stacks)
		}
		r = new(*r)
		r.Snapshot, r.Stacks = r.Renumbered(firstStack, device), j.Stacks
		for i, amount := range r.Ended {
			j.Ended[uint32(len(j.Accounts))+i] = amount
		}
		j.add(r)
	}
	snapshot.SortCensuses(j.Censuses)
	if len(all) > 1 {
		j.Status.Warnings.Add(warnings.SeveralRecordings.New(
			"peaks are approximate: each recording's own peak is exact, but they may have come at different times"))
	}
	return j
}

// Alone returns the job of one recording, and copies nothing of it.
func Alone(r *recording.Recording) *Job {
	j := newJob(r.Stacks)
	j.Ended = r.Ended
	for _, d := range r.Devices {
		j.hosts[d.Device] = r.Run.Host
	}
	j.add(r)
	snapshot.SortCensuses(j.Censuses)
	return j
}

func newJob(set *stacks.Set) *Job {
	j := &Job{Stacks: set, hosts: map[*event.Device]string{}}
	j.Settings, j.HostMemory.Ended = map[*event.Process]allocators.Settings{}, map[uint32]snapshot.Amount{}
	return j
}

func (j *Job) add(r *recording.Recording) {
	first := len(j.Accounts)
	j.Recordings, j.firstAccount = append(j.Recordings, r), append(j.firstAccount, first)
	if j.duration = max(j.duration, r.Duration); j.Accounts == nil {
		j.Accounts = slices.Clip(r.Accounts) // most jobs have one recording, and need no copy
	} else {
		j.Accounts = append(j.Accounts, r.Accounts...)
		r.Accounts = slices.Clip(j.Accounts[first:])
	}
	for _, d := range r.Devices {
		j.addDevice(d, first)
	}
	j.Failures, j.FailedCalls = append(j.Failures, r.Failures...), append(j.FailedCalls, r.FailedCalls...)
	j.Drifts, j.Fallbacks = append(j.Drifts, r.Drifts...), append(j.Fallbacks, r.Fallbacks...)
	j.ArenaMaps = append(j.ArenaMaps, r.ArenaMaps...)
	for _, c := range r.Censuses {
		j.Censuses = append(j.Censuses, snapshot.Census{Process: c.Process, Time: c.Time, Occasion: c.Occasion})
	}
	j.addHost(&r.HostMemory)
	maps.Copy(j.Settings, r.Settings)
	j.UnknownFrees += r.UnknownFrees
	j.RefusedFrees += r.RefusedFrees
	j.ExportedBytes += r.ExportedBytes

	s := &j.Status
	s.Lost, s.Running = s.Lost+r.Status.Lost, s.Running+r.Status.Running
	s.Warnings.Add(r.Status.Warnings...)
	s.SawCall, s.SawLibrary = s.SawCall || r.Status.SawCall, s.SawLibrary || r.Status.SawLibrary
	s.Attached, s.Live = s.Attached || r.Status.Attached, s.Live || r.Status.Live
}

func (j *Job) addDevice(d snapshot.Device, firstAccount int) {
	i := slices.IndexFunc(j.Devices, func(known snapshot.Device) bool { return known.Device == d.Device })
	if i < 0 {
		i, j.Devices = len(j.Devices), append(j.Devices, snapshot.Device{Device: d.Device, Occupancy: d.Occupancy, AllocatorPeaks: map[allocators.ID]int64{}})
	} else {
		// Each recording of this device counts the processes of the others as "other processes".
		j.Devices[i].Others, j.Devices[i].Doubtful = snapshot.Unknown, 0
	}
	sum := &j.Devices[i]
	sum.Capacity, sum.Reserved = max(sum.Capacity, d.Capacity), max(sum.Reserved, d.Reserved)
	for layer, peak := range d.Peaks {
		to := &sum.Peaks[layer]
		if n := peak.Maker.Number(); n >= 0 && peak.Bytes > to.Bytes {
			to.Maker = snapshot.RefTo(firstAccount + n)
		}
		to.Bytes, to.Time = to.Bytes+peak.Bytes, max(to.Time, peak.Time)
	}
	for allocator, bytes := range d.AllocatorPeaks {
		sum.AllocatorPeaks[allocator] += bytes
	}
}

// Host returns the name of the machine that a device is in.
func (j *Job) Host(d *event.Device) string { return j.hosts[d] }

// Started returns when the first recording began.
func (j *Job) Started() time.Time { return time.Unix(0, j.Recordings[0].Run.Started) }

// Duration returns that of the longest recording.
func (j *Job) Duration() time.Duration { return j.duration }

// OOMs returns the last out-of-memory failure of each recording that had one.
func (j *Job) OOMs() (all []*snapshot.OOM) {
	for _, r := range j.Recordings {
		if r.OOM != nil {
			all = append(all, r.OOM)
		}
	}
	return all
}

// HasMemory reports whether any process allocated memory, or had some at an attach.
func (j *Job) HasMemory() bool {
	return slices.ContainsFunc(j.Accounts, func(s snapshot.Sample) bool {
		return s.Space != event.ObjectSpace && s.Allocated.Objects > 0 || s.Class == event.Preexisting
	})
}

package query

import (
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// DevicePeak is the two peaks of a device. They can be far apart, because a cache can grow while little is in use.
type DevicePeak struct {
	snapshot.Device
	// MostUsed is the device when the most was in use. Fullest is the device when the most was in use or cached.
	MostUsed, Fullest *Split
	// processes is how many processes had memory on the device at either moment.
	processes int
}

// Reserved returns the peak of the memory that was in use or cached. PyTorch calls it max_memory_reserved.
func (p *DevicePeak) Reserved() int64 { return p.Fullest.Used + p.Fullest.Cached }

// Summed is as for a View.
func (p *DevicePeak) Summed() string { return summedOver(p.processes, 1) }

// DevicePeaks returns those of each device that a process has used.
func (j *Job) DevicePeaks() (all []DevicePeak) {
	used, taken := j.sums().peak, j.sums().taken
	for _, d := range j.UsedDevices() {
		p := DevicePeak{Device: d, MostUsed: used.Split(d.Device, nil, d.Occupancy)}
		p.Fullest = p.MostUsed
		p.processes, _ = used.On(d.Device).Owners()
		// What a CUDA pool keeps is in neither peak's own count, so either moment can be the fuller one.
		if other := taken.Split(d.Device, nil, d.Occupancy); other.Used+other.Cached > p.Reserved() {
			processes, _ := taken.On(d.Device).Owners()
			p.Fullest, p.processes = other, max(p.processes, processes)
		}
		all = append(all, p)
	}
	return all
}

// String gives both peaks, and the other parts of the device when it was fullest.
func (p *DevicePeak) String() string {
	own := quantity.Bytes(p.MostUsed.Used) + " used"
	if p.Reserved() > p.MostUsed.Used {
		own += " of " + quantity.Bytes(p.Reserved()) + " reserved"
	}
	return p.Fullest.after(own)
}

package vramprof

import (
	"maps"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Device is a GPU that a traced process used.
type Device struct {
	Host string
	// Label is the device's index as nvidia-smi shows it, or "unknown".
	Label string
	// UUID and Name are those of the whole GPU. MIGUUID is empty unless the device is a MIG instance.
	UUID, Name, MIGUUID string
	// End is the memory before the processes shut down, or at the last moment that was recorded.
	End Split
	// Peak is the memory when the most was in use, which was PeakTime after the start.
	// With several recordings it is the sum of their peaks, which may have come at different times.
	Peak     Split
	PeakTime time.Duration
	// Fullest is the memory when the most was in use or cached. The sum of those two is the peak of reserved memory,
	// which can be far above that of Peak. Its Free is what the device had left then.
	Fullest Split
}

// Split is how a device's memory was divided, in bytes. A part that is not known is nil.
type Split struct {
	// Used is what allocations and tensors held. Categories divides it, for example into "parameters" and "activations".
	Used       int64
	Categories map[string]int64
	// Cached is what an allocator or a pool kept for later allocations.
	Cached int64
	// Preexisting is what the processes had before vramprof attached to them.
	Preexisting int64
	// Context is what the driver reports for the processes beyond all of the above.
	Context        *int64
	OtherProcesses *int64
	// Reserved is the driver's own share.
	Reserved *int64
	Free     *int64
	Capacity *int64
	// UnknownOwner may belong to a traced process that the driver does not list, or to another process.
	// It is a part of OtherProcesses, if that is known.
	UnknownOwner int64
}

// Devices returns the GPUs that the traced processes used.
func (r *Report) Devices() (all []Device) {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := r.report.SumsAt(query.End)
	for _, p := range r.report.DevicePeaks() {
		d := p.Device
		all = append(all, Device{
			Host: r.report.Host(d.Device), Label: d.Label(), UUID: d.UUID, Name: d.Name, MIGUUID: d.MIGUUID,
			End:  splitOf(end.Split(d.Device, nil, d.Occupancy)),
			Peak: splitOf(p.MostUsed), PeakTime: d.Peaks[snapshot.Used].Time, Fullest: splitOf(p.Fullest),
		})
	}
	return all
}

// splitOf shares nothing with the report, so that callers may change the result.
func splitOf(s *query.Split) Split {
	clone := func(bytes *int64) *int64 {
		if bytes == nil {
			return nil
		}
		return new(*bytes)
	}
	return Split{
		Used: s.Used, Categories: maps.Clone(s.Categories), Cached: s.Cached, Preexisting: s.Preexisting, UnknownOwner: s.UnknownOwner,
		Context: clone(s.Context), OtherProcesses: clone(s.OtherProcesses), Reserved: clone(s.Reserved), Free: clone(s.Free), Capacity: clone(s.Capacity),
	}
}

package analyzer

import (
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// tenant is one process on one device. It keeps the process's own peak of used bytes, in the way that the device keeps its peaks.
type tenant struct {
	process  *event.Process
	accounts []uint32
	used     mark
	// These sums spare each reading of NVML a pass over the accounts. NVML counts what was allocated from CUDA, and
	// what is calculated, of which the remainder is a part. It does not count managed memory.
	allocated, calculated, remainder, managed int64
}

// An account is a part of several peaks: one for each layer of its device, and then that of its tenant.
const (
	ownPeak   = int(snapshot.Layers)
	peakKinds = ownPeak + 1
)

// peakNumbers has the number of one peak of each kind.
type peakNumbers [peakKinds]uint64

func (d *device) tenantOf(p *event.Process) *tenant {
	if d.byProcess[p] == nil {
		if d.byProcess == nil {
			d.byProcess = map[*event.Process]*tenant{}
		}
		d.byProcess[p] = &tenant{process: p}
		d.tenants = append(d.tenants, d.byProcess[p])
	}
	return d.byProcess[p]
}

func (d *device) latestPeaks(t *tenant) (numbers peakNumbers) {
	for layer := range d.layers {
		numbers[layer] = d.layers[layer].number
	}
	numbers[ownPeak] = t.used.number
	return numbers
}

// isShared reports whether several processes have had bytes in use. If not, the device's peak is also its process's.
func (d *device) isShared() bool {
	users := 0
	for _, t := range d.tenants {
		if t.used.riser != 0 {
			users++
		}
	}
	return users > 1
}

func (d *device) addProcessPeaks(s *snapshot.Snapshot, accounts []account) {
	if !d.isShared() {
		return
	}
	for _, t := range d.tenants {
		// m is a copy, so a peak that is still rising stays open.
		m := t.used
		if m.note(); m.peak == 0 {
			continue
		}
		if s.AtProcessPeaks == nil {
			s.AtProcessPeaks = make([]snapshot.Amount, len(accounts))
		}
		s.ProcessPeaks = append(s.ProcessPeaks, snapshot.OwnPeak{Process: t.process, Device: d.Device, Time: m.time, Bytes: m.peak})
		for _, i := range t.accounts {
			s.AtProcessPeaks[i] = accounts[i].atPeak(ownPeak, m.number)
		}
	}
}

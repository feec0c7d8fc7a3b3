package analyzer

import (
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Revision is a number that stays the same only while snapshots differ in nothing but NVML's figures for whole devices.
func (a *Analyzer) Revision() uint64 { return a.revision }

// Snapshot returns the state of all processes. Snapshots of one Revision share their lists and maps, so an idle
// program costs almost nothing. The caller must not change those.
func (a *Analyzer) Snapshot() *snapshot.Snapshot {
	if a.taken == nil || a.takenAt != a.revision {
		a.taken, a.takenAt = a.takeSnapshot(), a.revision
	}
	s := *a.taken
	s.OOM, s.Devices = a.lastOOM(), slices.Clone(s.Devices)
	for i, d := range a.devices {
		s.Devices[i].Occupancy = d.Occupancy
	}
	return &s
}

func (a *Analyzer) takeSnapshot() *snapshot.Snapshot {
	s := &snapshot.Snapshot{
		Accounts:      make([]snapshot.Sample, len(a.accounts)),
		Watermarks:    make([]int64, len(a.accounts)),
		Sequences:     a.allSequences(),
		Ended:         maps.Clone(a.held),
		HostMemory:    a.host.snapshot(),
		Layouts:       slices.Clone(a.endedLayouts),
		ArenaMaps:     a.arenaMaps(),
		Censuses:      a.allCensuses(),
		Settings:      maps.Clone(a.endedSettings),
		FailedCalls:   slices.Clone(a.failedCalls),
		Drifts:        slices.Clone(a.drifts),
		Fallbacks:     slices.Clone(a.fallbacks),
		Failures:      slices.Clone(a.failures.list),
		Refusals:      slices.Clone(a.refusals.list),
		UnknownFrees:  a.unknownFrees,
		RefusedFrees:  a.refusedFrees,
		ExportedBytes: a.exportedBytes,
	}
	for i := range a.accounts {
		s.Accounts[i], s.Watermarks[i] = a.accounts[i].Sample, a.accounts[i].watermark.highest
	}
	for _, d := range a.devices {
		s.Devices = append(s.Devices, d.snapshot(a.accounts))
		d.addProcessPeaks(s, a.accounts)
	}
	for _, l := range a.working {
		if !l.ended {
			l.keepLayouts()
			s.Layouts = append(s.Layouts, l.lastLayouts...)
			l.addSettings(&s.Settings)
		}
	}
	return s
}

package snapshot

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// Layer chooses the stack under which the memory in a framework's arenas is counted.
type Layer uint8

const (
	// Used counts each block under its own stack, and the rest as the cache.
	Used Layer = iota
	// Driver counts each arena under the stack that made it.
	Driver
	// Layers is how many there are.
	Layers
)

// Counts reports whether an origin's bytes count toward a layer's peak.
func (l Layer) Counts(o event.Origin) bool {
	if !o.OnDevice() || o.Class != event.Allocation {
		return false
	}
	return o.Allocator == allocators.CUDA || o.Arena == (l == Driver)
}

// Held returns the accounts with what each running process holds, and what
// each ended one held before its teardown.
func (s *Snapshot) Held() []Sample {
	accounts := slices.Clone(s.Accounts)
	for i, amount := range s.Ended {
		accounts[i].InUse = amount
	}
	return accounts
}

// At returns the accounts as they were at a moment, or the sum of several moments of
// different devices. What was allocated is the total by now.
func (s *Snapshot) At(moments ...*Moment) []Sample {
	accounts := s.Accounts
	edit(&accounts, func(a *Sample) { a.InUse = Amount{} })
	for _, m := range moments {
		for i, amount := range m.InUse {
			accounts[i].InUse.Add(amount)
		}
	}
	return accounts
}

// AtPeak returns the accounts with each device at its peak.
func (s *Snapshot) AtPeak(layer Layer) []Sample {
	var peaks []*Moment
	for _, device := range s.Devices {
		peaks = append(peaks, &device.Peaks[layer].Moment)
	}
	return s.At(peaks...)
}

// UsedDevices returns the devices that a process has used.
func (s *Snapshot) UsedDevices() []Device {
	used := map[*event.Device]bool{}
	for i := range s.Accounts {
		used[s.Accounts[i].Device] = true
	}
	return slices.DeleteFunc(slices.Clone(s.Devices), func(d Device) bool { return !used[d.Device] })
}

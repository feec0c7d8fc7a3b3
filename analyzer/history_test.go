package analyzer_test

import (
	"cmp"
	"maps"
	"slices"

	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// reading is a copy of all that a device holds at one moment.
type reading struct {
	objects    []*object
	accounts   map[place]snapshot.Amount
	layers     [snapshot.Layers]int64
	allocators [allocators.MaxKnown]int64
	spots      map[spot]int
}

func read(processes []*process, device *event.Device) reading {
	r := reading{accounts: map[place]snapshot.Amount{}, spots: map[spot]int{}}
	for _, p := range processes {
		for _, o := range p.objects {
			if p.exited || !o.live() || !o.isOn(device) {
				continue
			}
			r.objects = append(r.objects, o)
			if o.origin.Allocator != allocators.CUDA {
				r.spots[spotOf(p, o)]++
			}
			add(r.accounts, place{p.identity, o.origin}, snapshot.Amount{Objects: 1, Bytes: int64(o.size)})
			if cache := (place{p.identity, cmp.Or(o.arena, o).origin}); cache.Arena {
				cache.Arena, cache.Class = false, event.Cached
				add(r.accounts, cache, snapshot.Amount{Bytes: map[bool]int64{true: 1, false: -1}[o.origin.Arena] * int64(o.size)})
			}
			if !o.origin.Arena {
				r.layers[snapshot.Used] += int64(o.size)
				r.allocators[o.origin.Allocator] += int64(o.size)
			}
			if o.arena == nil {
				r.layers[snapshot.Driver] += int64(o.size)
			}
		}
	}
	return r
}

func (o *object) isOn(device *event.Device) bool {
	return o.origin.Device == device && o.origin.OnDevice()
}

func add(accounts map[place]snapshot.Amount, where place, amount snapshot.Amount) {
	amount.Add(accounts[where])
	if accounts[where] = amount; amount == (snapshot.Amount{}) {
		delete(accounts, where)
	}
}

// history is the readings of one device that can be peaks. Until something is
// given up or a process ends, memory may yet turn out to be an arena.
type history struct {
	settled []reading
	latest  reading
}

func (m *machine) observe() {
	for _, device := range devices {
		m.histories[device.Index].observe(read(m.processes, device))
		m.p.histories[device.Index].observe(read([]*process{m.p}, device))
	}
}

func (h *history) observe(now reading) {
	if slices.ContainsFunc(h.latest.objects, func(o *object) bool { return !o.live() }) {
		h.settled = append(h.settled, h.latest)
	}
	h.latest = now
}

func (m *machine) observeExit() {
	for _, device := range devices {
		h := &m.histories[device.Index]
		if slices.ContainsFunc(m.p.objects, func(o *object) bool { return o.isOn(device) }) {
			h.settled = append(h.settled, h.latest)
		}
		h.latest = read(m.processes, device)
	}
}

// peaks returns the first of the highest readings of each layer, and each
// allocator's highest figure.
func (h *history) peaks() (layers [snapshot.Layers]reading, own map[allocators.ID]int64) {
	own = map[allocators.ID]int64{}
	for _, r := range append(slices.Clone(h.settled), h.latest) {
		for layer, bytes := range r.layers {
			if bytes > layers[layer].layers[layer] {
				layers[layer] = r
			}
		}
		for allocator, bytes := range r.allocators {
			if id := allocators.ID(allocator); bytes > own[id] {
				own[id] = bytes
			}
		}
	}
	return layers, own
}

func (m *machine) checkPeaks(t *rapid.T, s *snapshot.Snapshot) {
	for _, device := range devices {
		var got snapshot.Device
		if i := slices.IndexFunc(s.Devices, func(d snapshot.Device) bool { return d.Device == device }); i >= 0 {
			got = s.Devices[i]
		}
		layers, own := m.histories[device.Index].peaks()
		if !maps.Equal(got.AllocatorPeaks, own) {
			t.Fatalf("device %d: the allocators' peaks are %d, want %d", device.Index, got.AllocatorPeaks, own)
		}
		if got, want := spotsOn(s, device, false), layers[snapshot.Used].spots; !maps.Equal(got, want) {
			t.Fatalf("device %d: the map of the peak has %+v, want %+v", device.Index, got, want)
		}
		for layer, want := range layers {
			peak := &got.Peaks[layer]
			if peak.Bytes != want.layers[layer] {
				t.Fatalf("device %d, layer %d: the peak is %d, want %d", device.Index, layer, peak.Bytes, want.layers[layer])
			}
			accounts := map[place]snapshot.Amount{}
			for _, account := range s.At(&peak.Moment) {
				add(accounts, place{account.Process, account.Origin}, account.InUse)
			}
			// A layer that has never held anything has no peak.
			if peak.Bytes > 0 && !maps.Equal(accounts, want.accounts) {
				t.Fatalf("device %d, layer %d: the peak has %+v, want %+v", device.Index, layer, accounts, want.accounts)
			}
		}
	}
}

// checkOwnPeaks lets a device have none only if at most one process has used it.
func (m *machine) checkOwnPeaks(t *rapid.T, s *snapshot.Snapshot) {
	for _, device := range devices {
		got, want := map[*event.Process]int64{}, map[*event.Process]int64{}
		gotAccounts, wantAccounts := map[place]snapshot.Amount{}, map[place]snapshot.Amount{}
		for _, p := range m.processes {
			if layers, _ := p.histories[device.Index].peaks(); layers[snapshot.Used].layers[snapshot.Used] > 0 {
				want[p.identity] = layers[snapshot.Used].layers[snapshot.Used]
				maps.Copy(wantAccounts, layers[snapshot.Used].accounts)
			}
		}
		for _, peak := range s.ProcessPeaks {
			if peak.Device == device {
				got[peak.Process] = peak.Bytes
			}
		}
		if len(want) == 1 && len(got) == 0 {
			continue
		}
		for i, amount := range s.AtProcessPeaks {
			if a := &s.Accounts[i]; a.Device == device {
				add(gotAccounts, place{a.Process, a.Origin}, amount)
			}
		}
		if !maps.Equal(got, want) || !maps.Equal(gotAccounts, wantAccounts) {
			t.Fatalf("device %d: the processes' peaks are %v with %+v, want %v with %+v", device.Index, got, gotAccounts, want, wantAccounts)
		}
	}
}

// tick checks that the ticks so far add up to the snapshot.
func (m *machine) tick(t *rapid.T) {
	for _, change := range m.Tick().Changes {
		sum := m.ticked[change.Account]
		sum.Allocated.Add(change.Allocated)
		sum.InUse.Add(change.InUse)
		m.ticked[change.Account] = sum
	}
	for i, account := range m.Snapshot().Accounts {
		if got, want := m.ticked[uint32(i)], (totals{account.Allocated, account.InUse}); got != want {
			t.Fatalf("the ticks of process %d, %+v add up to %+v, want %+v", account.Process.PID, account.Origin, got, want)
		}
	}
}

package analyzer_test

import (
	"slices"
	"testing"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestPinnedCache(t *testing.T) {
	host := event.Origin{Device: devices[0], Stack: 1, Space: event.PinnedSpace}
	start := events{
		{Op: event.Alloc, Origin: host, Address: 1000, Size: 64}, {Op: event.Alloc, Origin: host, Address: 2000, Size: 32},
		{Op: event.Alloc, Origin: torchPool, Address: 3000, Size: 16}, blockAt(3000, 16),
	}
	says := func(address, size uint64, inUse bool) event.Event {
		return event.Event{
			Op: event.SortPinned, Origin: event.Origin{Allocator: allocators.PyTorch},
			Pinned: []event.PinnedBlock{{Address: address, Size: size, InUse: inUse}},
		}
	}
	for name, c := range map[string]struct {
		events       events
		used, cached int64
	}{
		"a free block":             {events{says(1000, 64, false), says(1000, 64, false)}, 32, 64},
		"a block that is reused":   {events{says(1000, 64, false), says(1000, 64, true)}, 96, 0},
		"a cache that is emptied":  {events{says(1000, 64, false), {Op: event.Free, Address: 1000}, {Op: event.Done}}, 32, 0},
		"another size":             {events{says(1000, 32, false)}, 96, 0},
		"an address that is gone":  {events{says(5000, 64, false)}, 96, 0},
		"an address on the device": {events{says(3000, 16, true)}, 96, 0},
	} {
		var a analyzer.Analyzer
		s := replay(&a, slices.Concat(start, c.events)...)
		bytes := map[bool]int64{}
		for _, account := range s.Accounts {
			if account.Space == event.PinnedSpace {
				bytes[account.Arena] += account.InUse.Bytes
			}
		}
		if bytes[false] != c.used || bytes[true] != c.cached {
			t.Errorf("%s: %d bytes are in use and %d cached, want %d and %d", name, bytes[false], bytes[true], c.used, c.cached)
		}
		if len(s.Layouts) != 1 || s.Layouts[0].Reserved != 16 {
			t.Errorf("%s: the layouts are %+v, want only the device's arena", name, s.Layouts)
		}
		if got := a.Tick().Progress[0].Allocations; got != int64(len(start)) {
			t.Errorf("%s: %d allocations were counted, want %d", name, got, len(start))
		}
	}
}

package pinned

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/vramprof/vramprof/internal/model/event"
)

func TestAnAllocatorThatIsNotAsExpectedIsNotRead(t *testing.T) {
	const static, implementation, table, lists, entries, block = 8, 64, 136, 192, 512, 800
	small := uint64(math.Float32bits(0.5))<<32 | 1<<8
	whole := map[uint64]uint64{
		static + 8: implementation, table - 32 + smallAt: small,
		table: entries, table + slotsAt: 1, table + smallAt: small, table + elementsAt: 1,
		lists: 1000, lists + 8: 1000 + 64*120, lists + 16: 1000 + 64*120,
		entries: 0xff, entries + entryBytes + keyAt: 7000, entries + entryBytes + valueAt: block,
		block + sizeAt: 64, block + addressAt: 7000, block + inUseAt: 1,
	}
	for name, c := range map[string]struct {
		words map[uint64]uint64
		want  []event.PinnedBlock
		found bool
	}{
		"a block":           {nil, []event.PinnedBlock{{Address: 7000, Size: 64, InUse: true}}, true},
		"an empty table":    {map[uint64]uint64{entries + entryBytes: 0xff}, nil, true},
		"another block":     {map[uint64]uint64{block + addressAt: 64}, nil, false},
		"no flag":           {map[uint64]uint64{block + inUseAt: 2}, nil, false},
		"a wild block":      {map[uint64]uint64{entries + entryBytes + valueAt: 1 << 63}, nil, false},
		"too many slots":    {map[uint64]uint64{table + slotsAt: 1<<40 - 1}, nil, false},
		"slots that wrap":   {map[uint64]uint64{table + slotsAt: math.MaxUint64, table + elementsAt: 0}, nil, false},
		"no lists after it": {map[uint64]uint64{lists + 8: 1001}, nil, false},
	} {
		memory := make([]byte, 1024)
		for _, words := range []map[uint64]uint64{whole, c.words} {
			for address, word := range words {
				binary.LittleEndian.PutUint64(memory[address:], word)
			}
		}
		cache := Cache{statics: []uint64{static}}
		if got, found := cache.Read(bytes.NewReader(memory)); found != c.found || !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v and %v", name, got, found)
		}
	}
}

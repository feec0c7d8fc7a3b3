package pinned

import (
	"encoding/binary"
	"math"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/space"
)

const wordSize = 8

// A ska::flat_hash_map has its entries, the number of its slots less one, a word of small members, and the
// number of its elements. That word has the most that a search can go past the last slot, and the load factor.
const (
	slotsAt, smallAt, elementsAt = 8, 16, 24
	// An entry of the table by address has a byte that is negative if it is empty, the address and the block.
	entryBytes, keyAt, valueAt = 24, 8, 16
	maxSlots                   = 1 << 20
)

// An at::HostBlock begins with a mutex. These members follow in all versions.
const sizeAt, addressAt, inUseAt = 40, 48, 56

// IsBlockOf reports whether the context of a storage is the allocator's record of the storage's memory.
func IsBlockOf(word func(uint64) uint64, context, address uint64) bool {
	return context != 0 && word(context+addressAt) == address
}

// tableFrom returns the allocator's table of blocks by address, or 0. A static variable is the allocator, or is
// an array of allocators whose second one is CUDA's. An allocator's first member points to its implementation.
func tableFrom(w space.Words, static uint64) uint64 {
	const mostImplementation = 4096
	second := w.At(static + wordSize)
	for _, implementation := range []uint64{w.At(second + wordSize), second} {
		for table := implementation; implementation != 0 && table < implementation+mostImplementation; table += wordSize {
			if isTable(w, table) && precedesFreeLists(w, table+elementsAt+wordSize) {
				return table
			}
		}
	}
	return 0
}

func isTable(w space.Words, table uint64) bool {
	const loadFactor = 0.5
	if math.Float32frombits(uint32(w.At(table+smallAt)>>32)) != loadFactor {
		return false
	}
	slots := w.At(table+slotsAt) + 1
	return slots <= maxSlots && slots&(slots-1) == 0 && w.At(table+elementsAt) <= slots
}

// precedesFreeLists tells the table from the allocator's others. The next member is on a cache line of its own,
// and is a vector with a mutex and a deque for each power of two.
func precedesFreeLists(w space.Words, end uint64) bool {
	const cacheLine, lists, leastList, mostList = 64, 64, 120, 256
	vector := (end + cacheLine - 1) &^ (cacheLine - 1)
	for other := end; other+elementsAt < vector; other += wordSize {
		if isTable(w, other) {
			return false
		}
	}
	bytes := w.At(vector+wordSize) - w.At(vector)
	return bytes%lists == 0 && bytes >= lists*leastList && bytes <= lists*mostList && w.At(vector+2*wordSize) == w.At(vector+wordSize)
}

// blocksIn reports false if the table has entries and none of them leads to a block.
func blocksIn(w space.Words, table uint64) (blocks []event.PinnedBlock, found bool) {
	if !isTable(w, table) {
		return nil, false
	}
	overflow := uint64(uint8(w.At(table+smallAt) >> 8))
	entries := make([]byte, (min(w.At(table+slotsAt), maxSlots)+overflow)*entryBytes)
	if _, err := w.ReadAt(entries, int64(w.At(table))); err != nil {
		return nil, false
	}
	used := 0
	for ; len(entries) > 0; entries = entries[entryBytes:] {
		if int8(entries[0]) < 0 {
			continue
		}
		used++
		var block [inUseAt + 1]byte
		_, err := w.ReadAt(block[:], int64(binary.LittleEndian.Uint64(entries[valueAt:])))
		address := binary.LittleEndian.Uint64(block[addressAt:])
		if err == nil && address != 0 && address == binary.LittleEndian.Uint64(entries[keyAt:]) && block[inUseAt] <= 1 {
			blocks = append(blocks, event.PinnedBlock{Address: address, Size: binary.LittleEndian.Uint64(block[sizeAt:]), InUse: block[inUseAt] == 1})
		}
	}
	return blocks, used == 0 || len(blocks) > 0
}

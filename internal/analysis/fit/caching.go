package fit

import (
	"cmp"
	"slices"
)

// These are the sizes of PyTorch's caching allocator with its default settings.
const (
	blockStep     = 512
	maxSmallBlock = 1 << 20
	smallArena    = 2 << 20
	// Larger blocks share arenas of sharedArena, up to ownArenaFrom.
	sharedArena, ownArenaFrom = 20 << 20, 10 << 20
	arenaStep                 = 2 << 20
)

// cachingAllocator follows the rules of PyTorch's for one stream. It takes the smallest free block that fits, and
// splits it. If there is none, it asks for an arena. If the card is full, it gives back the empty arenas and asks again.
type cachingAllocator struct {
	room, taken int64
	// mostReserved is the peak of its arenas.
	reserved, mostReserved int64
	// small and large have the free blocks in the order in which they are chosen.
	small, large []*block
	// order stands for the address of the nth arena, which decides between free blocks of one size.
	order  func(n int64) int64
	arenas int64
}

type block struct {
	arena, offset, size int64
	pool                *[]*block
	before, after       *block // in the same arena
	isFree              bool
}

func compareBlocks(a, b *block) int {
	if a.size != b.size {
		return cmp.Compare(a.size, b.size)
	}
	return cmp.Or(cmp.Compare(a.arena, b.arena), cmp.Compare(a.offset, b.offset))
}

func (b *block) setFree(isFree bool) {
	i, _ := slices.BinarySearchFunc(*b.pool, b, compareBlocks)
	if b.isFree = isFree; isFree {
		*b.pool = slices.Insert(*b.pool, i, b)
	} else {
		*b.pool = slices.Delete(*b.pool, i, i+1)
	}
}

func roundUp(size, step int64) int64 { return (size + step - 1) / step * step }

// take gets memory from the card, and reports whether there was enough.
func (c *cachingAllocator) take(size int64) bool {
	if c.taken+size > c.room {
		c.emptyCache()
	}
	c.taken += size
	return c.taken <= c.room
}

// allocate returns nil if it is out of memory.
func (c *cachingAllocator) allocate(size int64) (b *block) {
	size = roundUp(size, blockStep)
	pool, arena, leastRest := &c.large, roundUp(size, arenaStep), int64(maxSmallBlock+1)
	if size <= maxSmallBlock {
		pool, arena, leastRest = &c.small, smallArena, blockStep
	} else if size < ownArenaFrom {
		arena = sharedArena
	}
	if i, _ := slices.BinarySearchFunc(*pool, size, func(b *block, size int64) int { return cmp.Compare(b.size, size) }); i < len(*pool) {
		b = (*pool)[i]
		b.setFree(false)
	} else if c.take(arena) {
		c.arenas, c.reserved = c.arenas+1, c.reserved+arena
		c.mostReserved = max(c.mostReserved, c.reserved)
		b = &block{arena: c.order(c.arenas), size: arena, pool: pool}
	} else {
		return nil
	}
	if b.size-size >= leastRest {
		rest := &block{arena: b.arena, offset: b.offset + size, size: b.size - size, pool: pool, before: b, after: b.after}
		if b.after != nil {
			b.after.before = rest
		}
		b.size, b.after = size, rest
		rest.setFree(true)
	}
	return b
}

func (b *block) free() {
	if b.after != nil && b.after.isFree {
		b.after.setFree(false)
		b.joinNext()
	}
	if b.before != nil && b.before.isFree {
		b = b.before
		b.setFree(false)
		b.joinNext()
	}
	b.setFree(true)
}

func (b *block) joinNext() {
	b.size, b.after = b.size+b.after.size, b.after.after
	if b.after != nil {
		b.after.before = b
	}
}

func (c *cachingAllocator) emptyCache() {
	for _, pool := range []*[]*block{&c.small, &c.large} {
		*pool = slices.DeleteFunc(*pool, func(b *block) bool {
			isWhole := b.before == nil && b.after == nil
			if isWhole {
				c.taken, c.reserved = c.taken-b.size, c.reserved-b.size
			}
			return isWhole
		})
	}
}

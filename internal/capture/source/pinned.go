package source

import (
	"slices"
	"sync"
	"time"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/pinned"
	"github.com/vramprof/vramprof/internal/target/space"
)

// After a reading of a running process, there is none for pinnedPauses times as long as it took.
const pinnedPauses = 50

// PinnedCache reads PyTorch's cache of pinned memory in one process.
type PinnedCache struct {
	pinned.Cache

	mu sync.Mutex
	// ending says that Python may be clearing its variables. What that frees was still in use at the end.
	ending    bool
	reading   bool
	notBefore time.Time
	blocks    []event.PinnedBlock
	hasBlocks bool
}

// Poll returns the result of a reading if one has finished, and begins the next one if it is due. It does not wait.
func (c *PinnedCache) Poll(pid uint32, s *space.Space) (blocks []event.PinnedBlock, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	blocks, found, c.blocks, c.hasBlocks = c.blocks, c.hasBlocks, nil, false
	if c.ending {
		blocks = slices.DeleteFunc(blocks, func(b event.PinnedBlock) bool { return !b.InUse })
	}
	if !c.reading && time.Now().After(c.notBefore) {
		c.Locate(s)
		c.reading = true
		go c.readRunning(pid)
	}
	return blocks, found
}

func (c *PinnedCache) readRunning(pid uint32) {
	c.mu.Lock()
	wasEnding, began := c.ending, time.Now()
	c.mu.Unlock()
	blocks, found := c.Read(ProcMemory(pid))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reading, c.notBefore = false, time.Now().Add(pinnedPauses*time.Since(began))
	if c.ending == wasEnding {
		c.blocks, c.hasBlocks = blocks, found
	}
}

// end reports whether this is the first step of the exit. It drops any earlier reading, which must not
// follow the one at that step.
func (c *PinnedCache) end() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ending {
		return false
	}
	c.ending, c.blocks, c.hasBlocks = true, nil, false
	return true
}

// readPinnedAtExit makes the figures at the end exact.
func (t *Tracee) readPinnedAtExit(order uint64, op calls.Op) {
	if op != calls.Finalize && op != calls.BeginExit && op != calls.Exit || !t.initialised || t.Pinned == nil || !t.Pinned.end() {
		return
	}
	t.Pinned.Locate(t.Space())
	if blocks, found := t.Pinned.Read(&Pages{From: t.Memory}); found {
		t.backlog.Add(order, func(s Sink) { s.PinnedBlocks(t.PID, blocks) })
	}
}

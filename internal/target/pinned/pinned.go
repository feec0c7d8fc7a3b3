// Package pinned reads which blocks of pinned host memory PyTorch has handed out, and which it only caches.
//
// PyTorch's host allocator calls nothing that could be hooked when it reuses a block. But it keeps a table of
// its blocks, each with a flag that says whether it is in use, whether by Python or by native code.
package pinned

import (
	"io"
	"regexp"
	"sync"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Cache reads the host allocator of one process. The zero value is ready, and any goroutine may use it.
type Cache struct {
	mu sync.Mutex
	// statics has the variables that may lead to the allocator. It is nil until they are needed.
	statics []uint64
	// table is the address of the allocator's table of blocks, once that has been found.
	table uint64
}

// accessors return the allocator. Newer versions have the first one.
var accessors = []string{"_ZN2at16getHostAllocatorEN3c1010DeviceTypeE", "_ZN2at4cuda23getCachingHostAllocatorEv"}

var libraries = regexp.MustCompile(`/libtorch_(cpu|cuda)\.so`)

// IsAllocatorIn reports whether a file has PyTorch's host allocator.
func IsAllocatorIn(path string) bool { return libraries.MatchString(path) }

// Locate looks for the allocator in a process's files, which must stay open meanwhile. Only the first call that
// finds something has a cost.
func (c *Cache) Locate(s *space.Space) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.statics != nil {
		return
	}
	s.Any(func(m *space.Mapping) bool {
		if IsAllocatorIn(m.Path) {
			for _, accessor := range accessors {
				c.statics = append(c.statics, m.StaticsOf(accessor)...)
			}
		}
		return false
	})
}

// Read returns the allocator's blocks, and whether its table was found. If the process runs on meanwhile, some
// blocks may be missing. So may those in the private pool of a graph.
func (c *Cache) Read(memory io.ReaderAt) (blocks []event.PinnedBlock, found bool) {
	w := space.Words{ReaderAt: memory}
	table := c.find(w)
	if table == 0 {
		return nil, false
	}
	return blocksIn(w, table)
}

func (c *Cache) find(w space.Words) uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := 0; c.table == 0 && i < len(c.statics); i++ {
		c.table = tableFrom(w, c.statics[i])
	}
	return c.table
}

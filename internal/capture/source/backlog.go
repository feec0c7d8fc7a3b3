package source

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Backlog queues updates about processes, such as new mappings. Call records arrive separately, through a ring
// buffer. Both have an order, a number that increases with time, by which they are merged.
type Backlog struct {
	mu    sync.Mutex
	items []update // by order
	size  atomic.Int64
}

type update struct {
	order   uint64
	deliver func(Sink)
}

// Add queues an update. If a thread is waiting, release it only afterwards, so that the update is in the queue
// before the thread's next records arrive.
func (b *Backlog) Add(order uint64, deliver func(Sink)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.items = slices.Insert(b.items, b.after(order), update{order, deliver})
	b.size.Store(int64(len(b.items)))
}

// Size returns the word that counts the queued updates, for a wait in C to read.
func (b *Backlog) Size() *atomic.Int64 { return &b.size }

// Latest returns the order of the newest update, or 0.
func (b *Backlog) Latest() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.items) == 0 {
		return 0
	}
	return b.items[len(b.items)-1].order
}

// Deliver passes the updates to a sink, up to and including the given order.
func (b *Backlog) Deliver(sink Sink, order uint64) {
	if b.size.Load() == 0 {
		return
	}
	b.mu.Lock()
	due := b.items[:b.after(order)]
	b.items = b.items[len(due):]
	b.size.Store(int64(len(b.items)))
	b.mu.Unlock()
	for i := range due {
		due[i].deliver(sink)
		due[i] = update{}
	}
}

func (b *Backlog) after(order uint64) int {
	return sort.Search(len(b.items), func(i int) bool { return b.items[i].order > order })
}

package source

import (
	"slices"
	"sort"
	"sync"
	"sync/atomic"
)

// Backlog keeps news about processes until the call records, which travel
// another way, have caught up with it.
type Backlog struct {
	mu    sync.Mutex
	items []news // by order
	size  atomic.Int64
}

type news struct {
	order   uint64
	deliver func(Sink)
}

// Add queues news. A thread that waits for it must be released only
// afterwards, so that its later records find the news in place.
func (b *Backlog) Add(order uint64, deliver func(Sink)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.items = slices.Insert(b.items, b.after(order), news{order, deliver})
	b.size.Store(int64(len(b.items)))
}

// Latest returns the order of the newest news, or 0.
func (b *Backlog) Latest() uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.items) == 0 {
		return 0
	}
	return b.items[len(b.items)-1].order
}

// Deliver hands over the news up to and including an order.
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
		due[i] = news{}
	}
}

func (b *Backlog) after(order uint64) int {
	return sort.Search(len(b.items), func(i int) bool { return b.items[i].order > order })
}

package stacks

import (
	"sync"

	"github.com/vramprof/vramprof/internal/model/event"
)

func synthetic(name string) *Stack {
	s := &Stack{Locations: []*Location{{Frames: []Frame{{Function: name}}}}}
	s.Key() // goroutines share this stack, so none of them may be the first to ask
	return s
}

var (
	cached      sync.Map // by allocator
	unallocated = map[event.Class]*Stack{
		event.PoolReserve: synthetic("[kept by CUDA pool, estimated]"), event.Remainder: synthetic("[context and driver]"),
		event.Preexisting: synthetic("[allocated before the attach]"),
	}
)

// Synthetic returns a stack of one made-up frame for memory that no real stack holds. For other memory it returns nil.
// For cached bytes that are charged to a stack, it returns their leaf.
func Synthetic(o event.Origin) *Stack {
	if !o.Arena && o.Class != event.Cached {
		return unallocated[o.Class]
	}
	stack, known := cached.Load(o.Allocator)
	if !known {
		stack, _ = cached.LoadOrStore(o.Allocator, synthetic("[cached by "+o.Allocator.Name()+"]"))
	}
	return stack.(*Stack)
}

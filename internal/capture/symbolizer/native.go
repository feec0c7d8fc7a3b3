package symbolizer

import (
	"encoding/binary"
	"iter"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Native yields the frames of a stack that are in a file, leaf first, each
// with its address as linked.
func (t *Table) Native(id event.StackID) iter.Seq2[*space.Module, uint64] {
	return func(yield func(*space.Module, uint64) bool) {
		sites, keys := t.since(0, 0)
		for key := []byte(keys[id]); len(key) > 0; key = key[4:] {
			if s := sites[binary.LittleEndian.Uint32(key)]; s.module != nil && !yield(s.module, s.address) {
				return
			}
		}
	}
}

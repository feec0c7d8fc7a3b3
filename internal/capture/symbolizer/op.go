package symbolizer

import (
	"encoding/binary"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Op returns the op that a stack was running, or "".
func (t *Table) Op(id event.StackID) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	_, op := t.splitOp(id)
	return op
}

// WithOp returns the stack that has the same frames and another op.
func (t *Table) WithOp(id event.StackID, op string) event.StackID {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.isFull() {
		return id
	}
	frames, _ := t.splitOp(id)
	return t.number(t.appendSite([]byte(frames), site{op: op}, false), false)
}

func (t *Table) splitOp(id event.StackID) (frames, op string) {
	key := t.keys[id]
	if last := len(key) - 4; last >= 0 {
		if op := t.sites[binary.LittleEndian.Uint32([]byte(key[last:]))].op; op != "" {
			return key[:last], op
		}
	}
	return key, ""
}

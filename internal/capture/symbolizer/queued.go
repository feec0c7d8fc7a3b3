package symbolizer

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
)

// JoinQueued returns the stack of a thread that runs an op, under the Python frames that queued the op.
// A stack that has Python frames of its own stays as it is.
func (t *Table) JoinQueued(own, queuedBy event.StackID) event.StackID {
	t.mu.Lock()
	defer t.mu.Unlock()
	inner, outer := t.sitesOf(own), t.pythonSites(queuedBy)
	if t.isFull() || len(outer) == 0 || slices.ContainsFunc(inner, func(s uint32) bool { return !t.isNotPython(s) }) {
		return own
	}
	return t.number(appendSites(nil, inner, outer), false)
}

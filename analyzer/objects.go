package analyzer

import (
	"maps"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// objectKey names a context, module, graph or IPC mapping.
type objectKey struct {
	class  event.Class
	handle uint64
}

func (l *ledger) addObject(e *event.Event) {
	key, origin := objectKey{e.Class, e.Handle}, e.Origin
	origin.Space = event.ObjectSpace
	if _, known := l.objects[key]; known || l.isFull() && l.refuses(origin, 0) {
		return
	}
	// Objects that were destroyed before this one was made went in no teardown.
	maps.DeleteFunc(l.teardownFrees, func(account uint32, _ snapshot.Amount) bool { return l.accounts[account].Space == event.ObjectSpace })
	l.objects[key] = l.charge(origin, 0, e.Context)
}

func (l *ledger) dropObject(key objectKey, isTeardown bool) {
	if c, ok := l.objects[key]; ok {
		delete(l.objects, key)
		l.credit(c)
		if isTeardown || l.teardown != running {
			l.noteTeardownFree(c)
		}
	}
}

func (l *ledger) destroyObjects(context uint32) {
	for key, c := range l.objects {
		if c.diesWith(context) {
			l.dropObject(key, true)
		}
	}
}

package analyzer

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
)

// refusedRequest is a request for virtual memory whose options CUDA refused.
// Libraries try options that way: XLA and vLLM ask for a fabric handle first,
// and then for a plain one. Counts of failures never fall, so it is not counted
// until it is clear that no such second try follows.
type refusedRequest struct {
	event.Event
	time time.Duration
}

const (
	retryWithin = 2 * time.Second
	maxRefused  = 64
)

// optionErrors are CUDA's codes for "invalid value", "not permitted" and "not supported".
var optionErrors = []uint32{1, 800, 801}

// refuse takes a failure other than "out of memory".
func (l *ledger) refuse(e *event.Event) {
	if e.Kind != event.VMM || !slices.Contains(optionErrors, e.Code) {
		l.keep(&refusedRequest{*e, l.now})
		return
	}
	l.keepRefused(func(r *refusedRequest) bool { return r.isOfThread(e) && r.Size != e.Size })
	if len(l.refused) >= maxRefused {
		l.keep(&l.refused[0])
		l.refused = l.refused[1:]
	}
	l.refused = append(l.refused, refusedRequest{*e, l.now})
}

func (r *refusedRequest) isOfThread(e *event.Event) bool {
	return r.Process == e.Process && r.Thread == e.Thread
}

// checkRetryOfRefused takes a request that CUDA accepted, even if it then had no memory for it.
func (l *ledger) checkRetryOfRefused(e *event.Event) {
	l.refused = slices.DeleteFunc(l.refused, func(r refusedRequest) bool {
		return r.isOfThread(e) && r.Size == e.Size && r.Kind == e.Kind
	})
	l.keepRefused(func(r *refusedRequest) bool { return r.isOfThread(e) })
}

// keepRefused counts the requests that pass a test as failures.
func (a *Analyzer) keepRefused(test func(*refusedRequest) bool) {
	waiting := a.refused[:0]
	for i := range a.refused {
		if r := &a.refused[i]; test(r) {
			a.keep(r)
		} else {
			waiting = append(waiting, *r)
		}
	}
	a.refused = waiting
}

func (a *Analyzer) keep(r *refusedRequest) {
	a.revision++
	a.count(&a.failures, &r.Event)
	a.timeFailure(&r.Event, r.time)
}

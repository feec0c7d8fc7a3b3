package decode

import (
	"slices"
	"sort"

	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/modules"
)

// Each thread of PyTorch numbers the autograd nodes that it makes, and an op makes its node before it
// allocates. So the newest node at an allocation is that of the allocating op. Other nodes, such as those of
// views, are only known to lie between two allocations.

const (
	// maxForwardSpans bounds the spans of one process. Beyond it, the older half is forgotten.
	maxForwardSpans = 1 << 18
	// maxJoins bounds a cache.
	maxJoins = 1 << 16
)

// site is where an allocation was made.
type site struct {
	stack  event.StackID
	module *modules.Module
}

var noSite = site{stack: symbolizer.NoStack}

// span is the nodes that a thread made between two allocations.
type span struct {
	first, end    uint64
	before, after site
	// endsAtCall says that after is a call of backward(), and no allocation.
	endsAtCall bool
}

// forwardLog has what one thread has done.
type forwardLog struct {
	spans  []span // oldest first, never empty
	latest site
	call   *backwardCall // its latest
}

// backwardCall is the start of a backward pass that is inside no other.
type backwardCall struct {
	stack     event.StackID
	tid       uint32
	nodesMade uint64
}

type joinedStack struct {
	id      event.StackID
	isRerun bool
}

// autograd links a process's backward passes to its forward passes.
type autograd struct {
	logs     map[uint32]*forwardLog // by PyTorch's number for the thread
	spans    int                    // in all logs
	lastCall *backwardCall
	joins    map[symbolizer.Backward]joinedStack
}

func (p *process) beginBackward(_ *thread, c *wire.Call) {
	if c.Labels.NodeThread != 0 {
		return
	}
	a := &p.autograd
	a.lastCall = &backwardCall{p.stack(c), c.TID, c.Labels.NodesMade}
	// The last nodes may belong to no allocation.
	if log := a.note(&c.Labels, site{stack: a.lastCall.stack}, true); log != nil {
		log.call = a.lastCall
	}
}

// note records where a thread is, and returns its log or nil.
func (a *autograd) note(l *wire.Labels, at site, isCall bool) *forwardLog {
	if l.Thread == 0 || l.NodesMade == 0 {
		return nil
	}
	log := a.logs[l.Thread]
	if log == nil || log.spans[len(log.spans)-1].end < l.NodesMade {
		if a.spans >= maxForwardSpans {
			a.forgetOlderHalf()
		}
		first := l.NodesMade - 1
		if log = a.logs[l.Thread]; log == nil {
			log = &forwardLog{latest: noSite}
			a.logs[l.Thread] = log
		} else {
			first = log.spans[len(log.spans)-1].end
		}
		log.spans = append(log.spans, span{first, l.NodesMade, log.latest, at, isCall})
		a.spans++
	}
	log.latest = at
	return log
}

func (a *autograd) forgetOlderHalf() {
	a.spans = 0
	for thread, log := range a.logs {
		log.spans = slices.Clone(log.spans[(len(log.spans)+1)/2:])
		if a.spans += len(log.spans); len(log.spans) == 0 {
			delete(a.logs, thread)
		}
	}
}

// around returns the sites before and after the creation of a node. The log may be nil.
func (log *forwardLog) around(node uint64) (before, after site) {
	if log == nil {
		return noSite, noSite
	}
	i := sort.Search(len(log.spans), func(i int) bool { return log.spans[i].end > node })
	switch {
	case i == len(log.spans) || node < log.spans[i].first:
		return noSite, noSite
	case node == log.spans[i].end-1 && !log.spans[i].endsAtCall:
		return log.spans[i].after, log.spans[i].after
	default:
		return log.spans[i].before, log.spans[i].after
	}
}

// backwardSite completes the site of an allocation that a thread made while it ran a node backward.
func (p *process) backwardSite(c *wire.Call, own site) site {
	a := &p.autograd
	log, node := a.logs[c.Labels.NodeThread], c.Labels.Node
	before, after := log.around(node)
	parts := symbolizer.Backward{Own: own.stack, Before: before.stack, After: after.stack, Caller: symbolizer.NoStack}

	// Several threads may run passes at once. Usually the one that made a node also starts its pass.
	call := a.lastCall
	if log != nil && log.call != nil && (node < log.call.nodesMade || node == accumulationNode) {
		call = log.call
	}
	if call != nil && call.tid != c.TID {
		parts.Caller = call.stack
	}

	joined, known := a.joins[parts]
	if !known {
		if len(a.joins) >= maxJoins {
			clear(a.joins)
		}
		joined.id, joined.isRerun = p.stacks.Join(parts)
		a.joins[parts] = joined
	}
	if joined.isRerun {
		return site{joined.id, own.module}
	}
	return site{joined.id, modules.Enclosing(before.module, after.module)}
}

// accumulationNode is the number of every node that adds to a parameter's gradient.
const accumulationNode = ^uint64(0)

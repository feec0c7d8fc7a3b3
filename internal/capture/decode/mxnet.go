package decode

import (
	"slices"

	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// MXNet's Python calls only queue ops. A thread of its engine runs each op later, and only then do the op's
// results get their memory. So the stack that explains a block is the one that queued the op.

// maxQueuedOps bounds the ops of one process that wait. Later ones get no Python frames.
const maxQueuedOps = 1 << 18

// engine has the ops that wait in a process.
type engine struct {
	// queued has the stacks that queued each op, the oldest first. A bound model queues the same op in every step.
	queued map[uint64][]event.StackID
	count  int
	lost   uint64 // how many events had been lost when the queues were last known to be right
	joins  map[[2]event.StackID]event.StackID
}

// engineThread is what a thread of MXNet is doing.
type engineThread struct {
	queuedBy event.StackID
	isQueued bool // queuedBy is known for the op that it runs
	// These identify the lists of the model that it bound last, and the list that it is making an array for.
	parameters, gradients, filling uint64
}

func (p *process) queueOp(t *thread, c *wire.Call) {
	en := p.queues()
	if !hooks.Watches(p.frameworks[c.Hook.Library].sites, calls.RunOp) {
		return
	}
	if en.count >= maxQueuedOps {
		p.warn(warnings.MissingFrames.New("some of MXNet's memory has no Python frames, because too many ops were waiting").About(p.identity.Name))
		return
	}
	stack := symbolizer.NoStack
	if len(c.Stack) > 0 || c.Abbreviated {
		stack = p.withQueuer(t, p.stack(c))
	}
	en.queued[c.Values[calls.Handle]] = append(en.queued[c.Values[calls.Handle]], stack)
	en.count++
}

func (p *process) runOp(t *thread, c *wire.Call) {
	en, op := p.queues(), c.Values[calls.Handle]
	waiting := en.queued[op]
	if t.mxnet.isQueued = false; len(waiting) == 0 {
		return
	}
	t.mxnet.queuedBy, t.mxnet.isQueued = waiting[0], waiting[0] != symbolizer.NoStack
	if en.count--; len(waiting) == 1 {
		delete(en.queued, op)
	} else {
		en.queued[op] = waiting[1:]
	}
}

// explainMXNet says what is missing, if the framework that has begun to use a GPU is MXNet.
func (p *process) explainMXNet(c *caller, f *framework) {
	if c.Allocator != allocators.MXNet {
		return
	}
	if p.started.Walker != nil {
		p.warn(warnings.NoHolders.New("holders are missing: vramprof does not recognize MXNet's arrays").About(p.identity.Name))
	}
	if !hooks.Watches(f.sites, calls.QueueOp) || !hooks.Watches(f.sites, calls.RunOp) {
		p.warn(warnings.MissingFrames.New("what MXNet's engine allocates on its own threads has no Python frames").
			WithFix("set MXNET_ENGINE_TYPE=NaiveEngine").About(p.identity.Name))
	}
}

// queues starts again after events were lost, because an op whose start was missed would give its stack to a later one.
func (p *process) queues() *engine {
	if en := &p.engine; en.queued == nil || en.lost != p.status.Lost {
		*en = engine{queued: map[uint64][]event.StackID{}, joins: map[[2]event.StackID]event.StackID{}, lost: p.status.Lost}
	}
	return &p.engine
}

// withQueuer adds the Python frames that queued the op that a thread runs.
func (p *process) withQueuer(t *thread, own event.StackID) event.StackID {
	if !t.mxnet.isQueued {
		return own
	}
	joins, parts := p.queues().joins, [2]event.StackID{own, t.mxnet.queuedBy}
	joined, known := joins[parts]
	if !known {
		if len(joins) >= maxJoins {
			clear(joins)
		}
		joined = p.stacks.JoinQueued(own, t.mxnet.queuedBy)
		joins[parts] = joined
	}
	return joined
}

func (p *process) bindModel(t *thread, c *wire.Call) {
	t.mxnet.parameters, t.mxnet.gradients = c.Values[calls.Handle], c.Values[calls.Address]
}

func (p *process) bindArray(t *thread, c *wire.Call) { t.mxnet.filling = c.Values[calls.Handle] }

// describeForMXNet completes the stack of an allocation. A model's parameters and their gradients come
// from the same functions and lines, so only the list that they are made for tells them apart.
func (p *process) describeForMXNet(t *thread, e *event.Event) {
	if m := &t.mxnet; m.filling != 0 {
		switch {
		case !p.isUnder(e.Stack, calls.BindArray) || !p.isUnder(e.Stack, calls.BindModel):
			m.filling = 0
		case m.filling == m.parameters:
			e.Stack = p.stacks.WithOp(e.Stack, stacks.BoundParameter)
		case m.filling == m.gradients:
			e.Stack = p.stacks.WithOp(e.Stack, stacks.BoundGradient)
		}
	}
	e.Stack = p.withQueuer(t, e.Stack)
}

// isUnder reports whether a stack has a function that is hooked for an operation.
func (p *process) isUnder(stack event.StackID, op calls.Op) bool {
	for module, address := range p.stacks.Native(stack) {
		sites, _ := module.Sites()
		if slices.ContainsFunc(sites, func(s hooks.Site) bool { return s.Hook().Op == op && address-s.Address < s.Size }) {
			return true
		}
	}
	return false
}

// mxnetOrdinal reads the index of a Context.
func mxnetOrdinal(c *wire.Call) int { return int(int32(c.Values[calls.Device] >> 32)) }

package decode

import (
	"strings"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// opStack is what follows from the op that a stack of TensorFlow or JAX was running.
type opStack struct {
	labels event.Labels
	// temporary is the stack for a compiled function's temporary buffer. It is made when it is first needed.
	temporary    event.StackID
	hasTemporary bool
}

func (p *process) expectTemp(t *thread, c *wire.Call) {
	if !c.Unreadable {
		t.tempBytes = c.Values[calls.Size]
	}
}

// describeOp gives a block, or a request that failed, the layer that the name of its op shows.
func (p *process) describeOp(t *thread, c *wire.Call, e *event.Event) {
	if e.Allocator != allocators.BFC {
		return
	}
	s := p.opStacks[e.Stack]
	if s == nil {
		s = &opStack{labels: p.labelsOfOp(allocators.FrameworkOf(c.Hook.Library), p.stacks.Op(e.Stack))}
		p.opStacks[e.Stack] = s
	}
	// A Keras layer that runs eagerly on JAX says more than the small jitted function of each of its ops.
	if s.labels != (event.Labels{}) && (e.Labels == event.Labels{} || s.labels.Get(event.ModuleClassLabel) != "") {
		e.Labels = s.labels
	}
	if t.tempBytes != 0 && e.Size >= t.tempBytes {
		if !s.hasTemporary {
			s.temporary, s.hasTemporary = p.stacks.WithOp(e.Stack, stacks.TemporaryOp(p.stacks.Op(e.Stack))), true
		}
		e.Stack = s.temporary
	}
	t.tempBytes = 0
}

func (p *process) labelsOfOp(framework *allocators.Framework, op string) (labels event.Labels) {
	// JAX names an executable after its function.
	if function, isJitted := strings.CutPrefix(op, "jit_"); isJitted && framework.Name == allocators.JAX {
		return labels.With(event.ModuleLabel, function)
	}
	if framework.Name == allocators.TensorFlow && strings.Contains(op, "/") {
		if path, class := p.started.Walker.KerasLayerOf(op); path != "" {
			return labels.With(event.ModuleLabel, path).With(event.ModuleClassLabel, class)
		}
	}
	return labels
}

package findings

import (
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Peak explains the highest peak of a run, for one process and device.
type Peak struct {
	Process *event.Process
	Device  *event.Device
	// What says in whole sentences when the peak came, and what is notable about it. It may be empty.
	What string
	// Stack is the allocation that made the peak, if that is known.
	Stack  *stacks.Stack
	Advice []Advice
}

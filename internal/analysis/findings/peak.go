package findings

import (
	"github.com/vramprof/vramprof/internal/analysis/query"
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

// ExplainPeak returns nil if a job had no GPU memory.
func ExplainPeak(j *query.Job) *Peak {
	type place struct {
		*event.Process
		*event.Device
	}
	groups := query.GroupBy(j.At(query.Peak).In(event.DeviceSpace), func(e *query.Entry) place { return place{e.Process, e.Device} })
	if len(groups) == 0 || groups[0].Bytes() == 0 {
		return nil
	}
	return &Peak{Process: groups[0].Key.Process, Device: groups[0].Key.Device}
}

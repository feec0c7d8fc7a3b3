package decode

import (
	"slices"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// listing is how a process appears in NVML. The readings before and after it creates a context show its PID in
// NVML and its MIG instance. If NVML does not list it, they show how much memory each context takes.
type listing struct {
	listedAs     uint32
	matched      bool // NVML has listed it
	misses       int  // readings in which NVML did not list it
	listedOn     []*event.Device
	hadContextOn []*event.Device // at BeginReading
	instance     *event.Device
	// unplacedOn is the GPU on which its memory is counted because its MIG instance was not known in time.
	unplacedOn *event.Device
	// exiting says that the driver may be freeing its memory without any call that we can see.
	exiting bool

	creations map[uint32]*creation // by thread
	costs     map[*context]*contextCost
	estimated bool
}

// creation has the readings before and after a call that may create a context.
type creation struct {
	before, after gpu.Usage
	began         uint64 // the decoder's count of readings
}

type contextCost struct {
	device *event.Device
	bytes  uint64 // 0 if not known
	ended  uint64 // the decoder's count of readings
}

// maxCreations limits the number of such calls that have not been seen to return.
const maxCreations = 1024

func (p *process) noteContextReading(r source.Reading) {
	if len(p.creations) >= maxCreations {
		clear(p.creations)
	}
	p.readings++
	if r.Occasion == source.BeforeContext {
		p.creations[r.Thread] = &creation{before: r.Usage, began: p.readings}
		// The process has no new context yet, so only the device's totals are used.
		p.measure(r.Usage, event.Event{Process: p.identity}, func(*process) bool { return false })
		return
	}
	if p.creations[r.Thread] == nil {
		p.creations[r.Thread] = &creation{}
	}
	m := p.creations[r.Thread]
	m.after = r.Usage
	if !p.matched && p.preexisting == nil && len(p.costs) == 0 {
		p.findHostPID(m)
	}
	p.findInstance(m.after)
	p.inferInstance(m)
}

// findHostPID finds the process in a list of the host's PIDs, which older drivers return in a container. It is
// the only entry that appeared together with the process's first context.
func (p *process) findHostPID(m *creation) {
	var added []uint32
	for device, after := range m.after {
		before, ok := m.before[device]
		if !ok || after.Processes[p.listedAs] > 0 {
			return
		}
		for pid := range after.Processes {
			if _, listed := before.Processes[pid]; !listed {
				added = append(added, pid)
			}
		}
	}
	if len(added) == 1 && !slices.ContainsFunc(p.inOrder(), func(other *process) bool { return other.listedAs == added[0] }) {
		p.listedAs = added[0]
	}
}

// measureContext is called after the return of a call that may have created a context.
func (p *process) measureContext(c *wire.Call) {
	m, ctx := p.creations[c.TID], p.contexts[c.Values[calls.Handle]]
	delete(p.creations, c.TID)
	if m == nil || m.after == nil || ctx == nil || c.Result != 0 {
		return
	}
	if !p.matched && ctx.references == 1 {
		p.noteCost(ctx, m)
	}
	p.measureWaiting(m.after, event.Event{Process: p.identity, Thread: c.TID, Timing: event.AtContext})
}

// noteCost estimates the size of a new context from the drop in the device's free memory.
func (p *process) noteCost(ctx *context, m *creation) {
	cost := &contextCost{device: p.device(ctx.ordinal), ended: p.readings}
	after, ok := m.after[cost.device]
	if !ok || after.Processes[p.listedAs] > 0 {
		return
	}
	if before := m.before[cost.device]; before.Free > after.Free {
		cost.bytes = before.Free - after.Free
	}
	// The fall cannot be divided between two contexts that were made at the same time.
	if last := p.lastMade[cost.device]; last != nil && m.before != nil && last.ended > m.began {
		last.bytes, cost.bytes = 0, 0
	}
	p.lastMade[cost.device], p.costs[ctx] = cost, cost
}

// contextBytes returns the size of the process's contexts on a device, or 0 if the size of any is unknown.
func (p *process) contextBytes(device *event.Device) (bytes uint64) {
	counted := map[*context]bool{} // green contexts give one context several handles
	for _, ctx := range p.contexts {
		if counted[ctx] || ctx.references == 0 || ctx.ordinal == event.UnknownIndex || p.device(ctx.ordinal) != device {
			continue
		}
		if cost := p.costs[ctx]; cost == nil || cost.bytes == 0 {
			return 0
		}
		bytes, counted[ctx] = bytes+p.costs[ctx].bytes, true
	}
	p.estimated = p.estimated || bytes > 0
	return bytes
}

// warnIfUnlisted explains why the memory outside a process's allocations is missing or estimated, if it is.
func (p *process) warnIfUnlisted() {
	// Allow one miss, because NVML may have been read after the process died and before we learned of that.
	if p.misses < 2 || p.matched || p.preexisting != nil {
		return
	}
	effect := "the size of its context is unknown"
	if p.estimated {
		effect = "its context is estimated from the drop in free memory when it was created, " +
			"and any later memory outside its allocations counts as other processes"
	}
	p.warn(warnings.NotInNVML.New("NVML does not list %s, as happens under gVisor or WSL, so %s", p.identity.Name, effect))
}

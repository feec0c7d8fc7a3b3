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

// listing is how a process appears in NVML. The readings before and after its
// contexts are made show its PID there and its MIG instance. If it has no PID
// there, they show what each context takes.
type listing struct {
	listedAs     uint32
	matched      bool // NVML has listed it
	misses       int  // readings that have not
	listedOn     []*event.Device
	hadContextOn []*event.Device // at BeginReading
	instance     *event.Device
	// unplacedOn is the GPU on which its memory is counted because its MIG instance was not known in time.
	unplacedOn *event.Device
	// exiting says that the driver may be freeing its memory, with no call that shows it.
	exiting bool

	making    map[uint32]*making // by thread
	costs     map[*context]*contextCost
	estimated bool
}

// making is the readings around a call that may make a context.
type making struct {
	before, after gpu.Usage
	began         uint64 // the decoder's count of readings
}

type contextCost struct {
	device *event.Device
	bytes  uint64 // 0 if not known
	ended  uint64 // the decoder's count of readings
}

// maxMaking bounds the threads whose call has not been seen to return.
const maxMaking = 1024

func (p *process) noteContextReading(r source.Reading) {
	if p.making == nil || len(p.making) >= maxMaking {
		p.making = map[uint32]*making{}
	}
	p.readings++
	if r.Occasion == source.BeforeContext {
		p.making[r.Thread] = &making{before: r.Usage, began: p.readings}
		// What is on a device now belongs to others for certain.
		p.measure(r.Usage, event.Event{Process: p.identity}, func(*process) bool { return false })
		return
	}
	if p.making[r.Thread] == nil {
		p.making[r.Thread] = &making{}
	}
	m := p.making[r.Thread]
	m.after = r.Usage
	if !p.matched && p.late == nil && len(p.costs) == 0 {
		p.findAlias(m)
	}
	p.findInstance(m.after)
	p.inferInstance(m)
}

// findAlias recognises the process in a list of the host's PIDs, which older
// drivers give in a container. It is the one entry that came with its first context.
func (p *process) findAlias(m *making) {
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

// measureContext follows the return of a call that may have made a context.
func (p *process) measureContext(c *wire.Call) {
	m, ctx := p.making[c.TID], p.contexts[c.Values[calls.Handle]]
	delete(p.making, c.TID)
	if m == nil || m.after == nil || ctx == nil || c.Result != 0 {
		return
	}
	if !p.matched && ctx.references == 1 {
		p.noteCost(ctx, m)
	}
	p.measureWaiting(m.after, event.Event{Process: p.identity, Thread: c.TID, Timing: event.AtContext})
}

// noteCost takes the fall in a device's free memory for the size of a new context.
func (p *process) noteCost(ctx *context, m *making) {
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
	if p.lastMade == nil {
		p.lastMade = map[*event.Device]*contextCost{}
	}
	if p.costs == nil {
		p.costs = map[*context]*contextCost{}
	}
	p.lastMade[cost.device], p.costs[ctx] = cost, cost
}

// contextBytes returns what the process's contexts took on a device, or 0 if that is not known of all.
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

// noteUnlisted says why a process's remainder is missing or estimated, if it is.
func (p *process) noteUnlisted() {
	// One reading may have come between the process's death and the news of it.
	if p.misses < 2 || p.matched || p.late != nil {
		return
	}
	effect := "what its context takes is unknown"
	if p.estimated {
		effect = "its context is estimated from the fall in free memory when it was made, " +
			"and what it takes later outside allocations counts as other processes"
	}
	p.warn(warnings.NotInNVML.New("NVML has no figure for %s, as under gVisor or WSL, so %s", p.identity.Name, effect))
}

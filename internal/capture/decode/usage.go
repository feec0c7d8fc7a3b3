package decode

import (
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// nvmlState is what a decoder keeps between readings of NVML.
type nvmlState struct {
	// readAll says that every device has been read once, to get its capacity.
	readAll bool
	// superseded says that a newer reading has come since BeginReading.
	superseded bool
	lastExit   uint32 // as NVML lists it
	// lastMade has the latest context on each device that was created by a process which NVML does not list.
	lastMade map[*event.Device]*contextCost
	readings uint64 // counts those before and after contexts
}

// Users returns the processes that have used a GPU and not ended.
func (d *Decoder) Users() []*event.Process {
	var users []*event.Process
	for _, p := range d.inOrder() {
		if p.allocated {
			users = append(users, p.identity)
		}
	}
	return users
}

func (d *Decoder) inOrder() (all []*process) {
	for _, pid := range slices.Sorted(maps.Keys(d.processes)) {
		all = append(all, d.processes[pid])
	}
	return all
}

// Usage implements source.Sink.
func (d *Decoder) Usage(pid uint32, r source.Reading) {
	p := d.processes[pid]
	if p == nil {
		return
	}
	p.findInstance(r.Usage)
	if p.preexisting != nil && !p.preexisting.hasReading {
		p.applyAttachReading(r.Usage)
		r.Occasion = source.AtAttach
	}
	waited := event.Event{Process: p.identity, Thread: r.Thread}
	switch r.Occasion {
	case source.AtAttach:
		d.measure(r.Usage, waited, func(*process) bool { return false })
	case source.BeforeContext, source.AfterContext:
		p.noteContextReading(r)
	case source.AtFailure:
		waited.Timing = event.AtFailure
		p.measureWaiting(r.Usage, waited)
	default:
		// The other devices keep the figures that they had while they were in use.
		r.Usage = maps.Clone(r.Usage)
		maps.DeleteFunc(r.Usage, func(device *event.Device, _ gpu.DeviceUsage) bool { return d.readAll && !d.isInUse(device) })
		p.measureWaiting(r.Usage, waited)
		p.exiting = r.Occasion == source.AtExit
	}
}

func (p *process) measureWaiting(usage gpu.Usage, waited event.Event) {
	if usage != nil {
		p.misses = max(p.misses, 1) // it was waiting, and so alive
		p.superseded = true
		p.measure(usage, waited, func(other *process) bool { return other == p })
	}
}

// BeginReading says that NVML is about to be read while the processes keep running.
func (d *Decoder) BeginReading() {
	d.superseded = false
	d.apply(&event.Event{Op: event.BeginReading})
	for _, p := range d.processes {
		p.hadContextOn = slices.DeleteFunc(d.inventory().Memories(), func(device *event.Device) bool { return !p.hasContextOn(device) })
	}
}

// DevicesToRead returns those that the next periodic reading needs.
func (d *Decoder) DevicesToRead() []*event.Device {
	return slices.DeleteFunc(d.inventory().Memories(), func(device *event.Device) bool { return d.readAll && !d.isInUse(device) })
}

func (d *Decoder) isInUse(device *event.Device) bool {
	for _, p := range d.processes {
		if p.allocated && p.mayUse(device) {
			return true
		}
	}
	return false
}

// EndReading applies that reading. All calls that overlapped it must have been delivered.
func (d *Decoder) EndReading(usage gpu.Usage) {
	if usage == nil || d.superseded {
		return
	}
	d.readAll = true
	for _, p := range d.processes {
		p.findInstance(usage)
	}
	usage = maps.Clone(usage)
	// Skip a device on which a context was created or destroyed during the reading. No call gives a context's
	// size, so the reading cannot be compared with the allocations.
	for _, p := range d.processes {
		maps.DeleteFunc(usage, func(device *event.Device, _ gpu.DeviceUsage) bool {
			return p.hasContextOn(device) != slices.Contains(p.hadContextOn, device)
		})
	}
	d.measure(usage, event.Event{Timing: event.Overlapped}, func(p *process) bool { return !p.exiting })
}

// measure turns a reading into events. It emits one for each process that counts accepts, and then a copy of
// like with the totals of each device.
func (d *Decoder) measure(usage gpu.Usage, like event.Event, counts func(*process) bool) {
	for _, device := range d.inventory().Memories() {
		reading, ok := usage[device]
		if !ok {
			continue
		}
		card := &event.Card{Free: int64(reading.Free), Reserved: int64(reading.Reserved), HasReserved: reading.HasReserved}
		others, isUnclear := maps.Clone(reading.Processes), false
		for _, p := range d.inOrder() {
			// Its allocations are counted on the whole GPU, so on this instance it counts as another process.
			if p.isUnplacedOn(device) {
				continue
			}
			bytes := reading.Processes[p.listedAs]
			delete(others, p.listedAs)
			card.Traced += int64(bytes)
			// A forked child inherits its parent's handles, but no context.
			missing := bytes == 0 && p.allocated && p.hasContextOn(device)
			switch {
			case missing && p.matched:
				card.Ending = append(card.Ending, p.identity)
			case missing:
				card.Unlisted = append(card.Unlisted, p.identity)
				isUnclear = isUnclear || p.exiting
			}
			if p.allocated && counts(p) {
				p.emitProcessUsage(device, bytes, missing, like.Timing)
			}
		}
		// A process that has just ended can still be listed.
		card.Traced += int64(others[d.lastExit])
		delete(others, d.lastExit)

		e := like
		e.Op, e.Device, e.Total = event.Occupy, device, reading.Capacity
		for _, bytes := range others {
			e.Size += bytes
		}
		// A process that is missing may be in the list under another PID.
		if others == nil || len(card.Unlisted) > 0 {
			e.Size = ^uint64(0)
		} else {
			card.Untraced = d.untraced(others, reading.Names)
		}
		if reading.Capacity > 0 {
			e.Card = card
		}
		// Nothing shows whether an exiting process that NVML never listed still has its memory.
		if !isUnclear || like.Timing == event.AtFailure {
			d.apply(&e)
		}
	}
}

func (p *process) emitProcessUsage(device *event.Device, bytes uint64, missing bool, timing event.Timing) {
	e := event.Event{Op: event.Measure, Origin: event.Origin{Device: device}, Size: bytes, Timing: timing}
	if missing {
		p.misses++
	}
	if p.matched = p.matched || bytes > 0; !p.matched {
		e.Op, e.Size = event.EstimateContext, p.contextBytes(device)
	} else if missing {
		return // it has just died, or its driver has shut down
	}
	if bytes > 0 && !slices.Contains(p.listedOn, device) {
		p.listedOn = append(p.listedOn, device)
	}
	p.emit(e)
}

func (p *process) hasContextOn(device *event.Device) bool {
	for _, ctx := range p.contexts {
		if ctx.references > 0 && ctx.ordinal != event.UnknownIndex && p.device(ctx.ordinal) == device {
			return true
		}
	}
	return p.preexisting != nil && slices.Contains(p.preexisting.mayUse, device)
}

// mayUse is true of every device until a reading has shown where the process is.
func (p *process) mayUse(device *event.Device) bool {
	return p.hasContextOn(device) || slices.Contains(p.listedOn, device) || len(p.listedOn) == 0 && len(p.costs) == 0
}

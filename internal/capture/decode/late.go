package decode

import (
	"regexp"
	"strconv"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/space"
)

// late stands in for the calls that a process made before it was traced.
type late struct {
	located bool
	// unlisted says that NVML was read at the attach, and had no figure for it.
	unlisted bool
	// only is the device of every context from before, if NVML showed just one.
	only   *event.Device
	mayUse []*event.Device // those that may have such a context
}

func (p *process) join() {
	p.late, p.status.Attached = &late{}, true
	p.emit(event.Event{Op: event.Attach})
}

// locate takes the reading that was made at the attach.
func (p *process) locate(usage gpu.Usage) {
	p.late.located = true
	// Every account names a stack, and there may be none yet.
	p.stacks.Intern(nil, nil, nil, true, "")
	var used []*event.Device
	for _, device := range p.inventory().Memories() {
		bytes := usage[device].Processes[p.identity.PID]
		if bytes > 0 {
			used = append(used, device)
		}
		p.emit(event.Event{Op: event.Measure, Origin: event.Origin{Device: device}, Size: bytes})
	}
	p.late.unlisted = usage != nil && len(used) == 0
	// Without CUDA it has allocated nothing, and its rank has yet to be read.
	hasCUDA := p.space.Any((*space.Mapping).HasCUDA)
	p.allocated = p.allocated || hasCUDA || len(used) > 0
	switch p.late.mayUse = used; {
	case len(used) == 0 && hasCUDA:
		p.late.mayUse = p.inventory().Memories()
		p.warn(warnings.NotInNVML.New("NVML had no figure for %s at the attach, so any memory that it had by then is not counted", p.identity.Name))
	case len(used) == 1:
		p.late.only = used[0]
	}
}

// hadNoContextAtAttach needs the reading after a new context, which shows that
// NVML does list the process once it has one.
func (p *process) hadNoContextAtAttach(m *making) bool {
	if p.late == nil || !p.late.unlisted || m == nil {
		return false
	}
	for _, reading := range m.after {
		if reading.Processes[p.listedAs] > 0 {
			return true
		}
	}
	return false
}

// blockDevice returns the device of a framework's block without the help of
// its arena, or nil for the host.
func (p *process) blockDevice(t *thread, c *wire.Call) *event.Device {
	where := place{ordinal: p.current(t).ordinal}
	switch c.Hook.Op {
	case calls.ReportBlock:
		where.ordinal = torchOrdinal(c)
	case calls.TraceBlock, calls.TakeChunk:
		where = p.bfcPlaces[c.Values[calls.Handle]]
	}
	if where.space != event.DeviceSpace {
		return nil
	}
	return p.device(where.ordinal)
}

// A BFC allocator's name is short enough to lie within the object.
var bfcName = regexp.MustCompile(`(?:GPU_(\d+)_bfc|_bfc|mklcpu)\x00`)

const bfcBytes = 4096

func (p *process) placeOfBFC(instance uint64) place {
	object := make([]byte, bfcBytes)
	n, _ := source.ProcMemory(p.identity.PID).ReadAt(object, int64(instance))
	name := bfcName.FindSubmatch(object[:n])
	if name == nil {
		p.warnUncounted("an allocator's device could not be told, so its tensors in arenas from before the attach are not counted")
		return place{space: event.PinnedSpace}
	}
	ordinal, err := strconv.Atoi(string(name[1]))
	if err == nil && p.late.only != nil {
		ordinal = event.UnknownIndex // TensorFlow may have numbered the devices anew
	}
	if err != nil {
		return place{space: event.PinnedSpace}
	}
	return place{ordinal: ordinal}
}

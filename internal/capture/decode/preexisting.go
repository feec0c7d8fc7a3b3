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

// preexisting is what we know about the CUDA state that a process had before the attach.
type preexisting struct {
	hasReading bool
	// unlisted says that NVML was read at the attach, and did not list the process.
	unlisted bool
	// only is the device of every preexisting context, if NVML listed the process on just one.
	only   *event.Device
	mayUse []*event.Device // those that may have such a context
}

// applyAttachReading uses the reading of NVML that was made at the attach.
func (p *process) applyAttachReading(usage gpu.Usage) {
	p.preexisting.hasReading = true
	// Every account refers to a stack, and there may be none yet.
	p.stacks.Intern(nil, nil, nil, true, "")
	var used []*event.Device
	for _, device := range p.inventory().Memories() {
		bytes := usage[device].Processes[p.identity.PID]
		if bytes > 0 {
			used = append(used, device)
		}
		p.emit(event.Event{Op: event.Measure, Origin: event.Origin{Device: device}, Size: bytes})
	}
	p.preexisting.unlisted = usage != nil && len(used) == 0
	// Without CUDA it has allocated nothing, and its rank has yet to be read.
	hasCUDA := p.space.Any((*space.Mapping).HasCUDA)
	p.allocated = p.allocated || hasCUDA || len(used) > 0
	switch p.preexisting.mayUse = used; {
	case len(used) == 0 && hasCUDA:
		p.preexisting.mayUse = p.inventory().Memories()
		p.warn(warnings.NotInNVML.New("NVML did not list %s at the attach, so any memory that it allocated before then is not counted", p.identity.Name))
	case len(used) == 1:
		p.preexisting.only = used[0]
	}
}

// hadNoContextAtAttach needs the reading after a new context, which shows that
// NVML does list the process once it has one.
func (p *process) hadNoContextAtAttach(m *creation) bool {
	if p.preexisting == nil || !p.preexisting.unlisted || m == nil {
		return false
	}
	for _, reading := range m.after {
		if reading.Processes[p.listedAs] > 0 {
			return true
		}
	}
	return false
}

// blockDevice returns the device of a framework's block whose arena may not have been seen, or nil for the
// host.
func (p *process) blockDevice(t *thread, c *wire.Call) *event.Device {
	where := place{ordinal: p.current(t).ordinal}
	switch c.Hook.Op {
	case calls.ReportBlock:
		where.ordinal = torchOrdinal(c)
	case calls.PoolTake:
		where.ordinal = mxnetOrdinal(c)
	case calls.TraceBlock, calls.TakeChunk:
		where = p.bfcPlaces[c.Values[calls.Handle]]
	}
	if where.space != event.DeviceSpace {
		return nil
	}
	return p.device(where.ordinal)
}

// A BFC allocator's name is so short that std::string stores it inside the object.
var bfcName = regexp.MustCompile(`(?:GPU_(\d+)_bfc|_bfc|mklcpu)\x00`)

const bfcBytes = 4096

func (p *process) placeOfBFC(instance uint64) place {
	object := make([]byte, bfcBytes)
	n, _ := source.ProcMemory(p.identity.PID).ReadAt(object, int64(instance))
	name := bfcName.FindSubmatch(object[:n])
	if name == nil {
		p.warnUncounted("an allocator's device could not be determined, so its tensors in arenas from before the attach are not counted")
		return place{space: event.PinnedSpace}
	}
	ordinal, err := strconv.Atoi(string(name[1]))
	if err != nil {
		return place{space: event.PinnedSpace}
	}
	if p.preexisting.only != nil {
		ordinal = event.UnknownIndex // TensorFlow may have renumbered the devices
	}
	return place{ordinal: ordinal}
}

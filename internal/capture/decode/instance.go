package decode

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// seeksInstance is false once memory has been counted, since that cannot move to another device.
func (p *process) seeksInstance() bool { return p.instance == nil && p.unplacedOn == nil }

// findInstance notes the MIG instance that lists the process.
func (p *process) findInstance(usage gpu.Usage) {
	for _, instance := range p.inventory().Instances {
		if p.seeksInstance() && usage[instance].Processes[p.listedAs] > 0 {
			p.instance = instance
		}
	}
}

// inferInstance places a process that NVML does not list. It is on the one
// device whose free memory fell while its first context was made.
func (p *process) inferInstance(m *making) {
	if !p.seeksInstance() || p.late != nil || p.matched || len(p.costs) > 0 {
		return
	}
	var fell []*event.Device
	for device, after := range m.after {
		before, ok := m.before[device]
		if !ok || after.Processes[p.listedAs] > 0 {
			return
		}
		if after.Free < before.Free {
			fell = append(fell, device)
		}
	}
	if len(fell) == 1 && fell[0].MIGUUID != "" {
		p.instance = fell[0]
	}
}

// ownPart returns the process's MIG instance in place of the GPU that has it.
func (p *process) ownPart(device *event.Device) *event.Device {
	onSameGPU := func(other *event.Device) bool { return other != nil && other.Index == device.Index }
	switch {
	case onSameGPU(p.instance):
		return p.instance
	case onSameGPU(p.unplacedOn):
		return p.unplacedOn
	case device.MIGUUID != "" || !slices.ContainsFunc(p.inventory().Instances, onSameGPU):
		return device
	}
	usable := slices.DeleteFunc(p.inventory().Usable(p.env), func(d *event.Device) bool { return !onSameGPU(d) })
	if len(usable) == 1 {
		// The environment may still change until the process has used CUDA.
		if p.allocated {
			p.instance = usable[0]
		}
		return usable[0]
	}
	if p.allocated {
		p.unplacedOn = device
		p.warn(warnings.UnknownDevice.New("NVML did not show which MIG instance %s uses, so its context and the device's capacity are unknown",
			p.identity.Name).WithFix("name the instance by its UUID in CUDA_VISIBLE_DEVICES"))
	}
	return device
}

// isUnplacedOn reports whether the process's memory on an instance would be counted on the whole GPU.
func (p *process) isUnplacedOn(instance *event.Device) bool {
	return p.unplacedOn != nil && p.unplacedOn.Index == instance.Index
}

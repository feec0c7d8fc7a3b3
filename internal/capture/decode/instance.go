package decode

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// needsInstance is false once memory has been counted, because counted memory cannot move to another device.
func (p *process) needsInstance() bool { return p.instance == nil && p.unplacedOn == nil }

// findInstance notes the MIG instance that lists the process.
func (p *process) findInstance(usage gpu.Usage) {
	for _, instance := range p.inventory().Instances {
		if p.needsInstance() && usage[instance].Processes[p.listedAs] > 0 {
			p.instance = instance
		}
	}
}

// inferInstance finds the MIG instance of a process that NVML does not list. It is the only device whose free
// memory fell while the process created its first context.
func (p *process) inferInstance(m *creation) {
	if !p.needsInstance() || p.preexisting != nil || p.matched || len(p.costs) > 0 {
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

// instanceOf returns the process's MIG instance on a GPU, or else the GPU itself.
func (p *process) instanceOf(device *event.Device) *event.Device {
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

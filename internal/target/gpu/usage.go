package gpu

import (
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Usage is one reading of some devices' memory.
type Usage map[*event.Device]DeviceUsage

// DeviceUsage is one device's part of a reading.
type DeviceUsage struct {
	Capacity uint64 // 0 on a board that shares the host's memory
	Free     uint64
	// Reserved is the driver's own share. A driver that does not report it counts it as used.
	Reserved    uint64
	HasReserved bool
	// Processes has the bytes of each PID, in whichever namespace the driver reports. It
	// is nil if the driver does not report them, as under WSL.
	Processes map[uint32]uint64
	// Names has what /proc calls those PIDs. If they are of another namespace, these are the names of other processes.
	Names map[uint32]string
}

// library is NVML after a successful Init.
type library struct{ nvml.Interface }

// has reports whether NVML has a function. Calling a function that is missing ends the process.
func (l library) has(function string) bool { return l.Extensions().LookupSymbol(function) == nil }

func (l library) read(devices []*event.Device) Usage {
	usage := Usage{}
	for _, device := range devices {
		if handle := l.handleOf(device); handle != nil {
			reading := l.memory(handle)
			reading.Processes = l.processes(handle)
			reading.Names = namesOf(reading.Processes)
			usage[device] = reading
		}
	}
	return usage
}

func (l library) handleOf(device *event.Device) nvml.Device {
	handle, result := l.DeviceGetHandleByIndex(device.Index)
	if result != nvml.SUCCESS {
		return nil
	}
	if uuid, _ := handle.GetUUID(); uuid == device.OwnUUID() {
		return handle
	}
	for _, instance := range l.instancesOf(handle) {
		if uuid, _ := instance.GetUUID(); uuid == device.OwnUUID() {
			return instance
		}
	}
	return nil
}

// memory ignores NVML's figure for used memory, because one version of the call
// includes the reserved memory in it and the other does not.
func (l library) memory(handle nvml.Device) DeviceUsage {
	if l.has("nvmlDeviceGetMemoryInfo_v2") {
		if m, result := handle.GetMemoryInfo_v2(); result == nvml.SUCCESS {
			return DeviceUsage{Capacity: m.Total, Free: m.Free, Reserved: m.Reserved, HasReserved: true}
		}
	}
	if l.has("nvmlDeviceGetMemoryInfo") {
		if m, result := handle.GetMemoryInfo(); result == nvml.SUCCESS {
			return DeviceUsage{Capacity: m.Total, Free: m.Free}
		}
	}
	return DeviceUsage{}
}

func (l library) processes(handle nvml.Device) map[uint32]uint64 {
	bytes, known := map[uint32]uint64{}, false
	for function, list := range map[string]func() ([]nvml.ProcessInfo, nvml.Return){
		"nvmlDeviceGetComputeRunningProcesses":    handle.GetComputeRunningProcesses,
		"nvmlDeviceGetMPSComputeRunningProcesses": handle.GetMPSComputeRunningProcesses,
		"nvmlDeviceGetGraphicsRunningProcesses":   handle.GetGraphicsRunningProcesses,
	} {
		if !l.has(function) && !l.has(function+"_v3") && !l.has(function+"_v2") {
			continue
		}
		processes, result := list()
		known = known || result == nvml.SUCCESS
		for _, p := range processes {
			if p.UsedGpuMemory == math.MaxUint64 {
				return nil
			}
			// A process that both computes and draws is in two lists.
			bytes[p.Pid] = max(bytes[p.Pid], p.UsedGpuMemory)
		}
	}
	if !known {
		return nil
	}
	return bytes
}

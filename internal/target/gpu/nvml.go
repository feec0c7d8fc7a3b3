// Package gpu names the machine's GPUs, and finds out which GPU each CUDA ordinal of a
// process refers to.
package gpu

import (
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/vramprof/vramprof/internal/model/event"
)

// Inventory is the machine's GPUs.
type Inventory struct {
	Devices []*event.Device // in nvidia-smi's order, which is that of the PCI bus
	// Instances has the MIG instances. Each has its GPU's index and UUID, and memory of its own.
	Instances []*event.Device
	Driver    string
	Problem   string // why NVML gave no answer
}

// Query gets the inventory from NVML. That does not start CUDA.
func Query() *Inventory {
	l := library{nvml.New()}
	// Any call after a failed Init would end the process.
	if result := l.Init(); result == nvml.ERROR_LIBRARY_NOT_FOUND {
		return &Inventory{Problem: "libnvidia-ml.so.1 was not found"}
	} else if result != nvml.SUCCESS {
		return &Inventory{Problem: fmt.Sprintf("NVML did not start (error %d)", result)}
	}
	defer l.Shutdown() //nolint:errcheck // nothing can be done about it

	inventory := &Inventory{}
	if l.has("nvmlSystemGetDriverVersion") {
		inventory.Driver, _ = l.SystemGetDriverVersion()
	}
	count, result := l.DeviceGetCount()
	if result != nvml.SUCCESS {
		return &Inventory{Problem: fmt.Sprintf("NVML cannot count the GPUs (error %d)", result)}
	}
	for i := range count {
		handle, result := l.DeviceGetHandleByIndex(i)
		if result != nvml.SUCCESS {
			continue // this user may not use the GPU, so CUDA skips it too
		}
		device := &event.Device{Index: i, Ordinal: event.UnknownIndex}
		device.UUID, _ = handle.GetUUID()
		device.Name, _ = handle.GetName()
		inventory.Devices = append(inventory.Devices, device)
		for _, instance := range l.instancesOf(handle) {
			part := *device
			part.MIGUUID, _ = instance.GetUUID()
			inventory.Instances = append(inventory.Instances, &part)
		}
	}
	return inventory
}

// Keep reuses the pointers of an older inventory for the devices that are in both,
// because devices are compared by pointer.
func (v *Inventory) Keep(older *Inventory) {
	known := slices.Concat(older.Devices, older.Instances)
	for _, list := range [][]*event.Device{v.Devices, v.Instances} {
		for i, device := range list {
			if at := slices.IndexFunc(known, func(d *event.Device) bool { return *d == *device }); at >= 0 {
				list[i] = known[at]
			}
		}
	}
}

// Memories returns the devices that NVML has figures for: each GPU, or under MIG its instances.
func (v *Inventory) Memories() []*event.Device { return v.memoriesOf(v.Devices) }

func (v *Inventory) memoriesOf(devices []*event.Device) (all []*event.Device) {
	for _, device := range devices {
		instances := slices.DeleteFunc(slices.Clone(v.Instances), func(d *event.Device) bool { return d.Index != device.Index })
		// Only a whole GPU has instances.
		if len(instances) > 0 && slices.Contains(v.Devices, device) {
			all = append(all, instances...)
		} else {
			all = append(all, device)
		}
	}
	return all
}

// instancesOf returns a GPU's MIG instances.
func (l library) instancesOf(handle nvml.Device) []nvml.Device {
	if !l.has("nvmlDeviceGetMaxMigDeviceCount") || !l.has("nvmlDeviceGetMigDeviceHandleByIndex") {
		return nil
	}
	var instances []nvml.Device
	slots, _ := handle.GetMaxMigDeviceCount()
	for i := range slots {
		if instance, result := handle.GetMigDeviceHandleByIndex(i); result == nvml.SUCCESS {
			instances = append(instances, instance)
		}
	}
	return instances
}

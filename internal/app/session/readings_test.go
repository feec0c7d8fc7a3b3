package session

import (
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

func partitioned(instances ...string) *gpu.Inventory {
	v := &gpu.Inventory{Devices: []*event.Device{{UUID: "GPU-a"}}}
	for _, uuid := range instances {
		v.Instances = append(v.Instances, &event.Device{UUID: "GPU-a", MIGUUID: uuid})
	}
	return v
}

func TestAgentFindsNewInstances(t *testing.T) {
	answers := make(chan *gpu.Inventory, 1)
	defer close(answers)
	m := newMachine(&engine{})
	m.engine.gpus.query = func() *gpu.Inventory {
		if v, ok := <-answers; ok {
			return v
		}
		return partitioned()
	}
	// start returns the devices that are read for a new process.
	start := func(pid uint32) []*event.Device {
		m.Start(source.Process{PID: pid})
		return m.byPID[pid].DevicesToRead()
	}
	answers <- partitioned()
	m.engine.gpus.inventory()

	answers <- partitioned("MIG-1")
	first := start(1)
	if len(first) != 1 || first[0].MIGUUID != "MIG-1" {
		t.Fatalf("after MIG was set up, %+v is read", first[0])
	}
	answers <- partitioned("MIG-1", "MIG-2")
	if got := start(2); len(got) != 2 || got[0] != first[0] {
		t.Fatalf("after an instance was added, %v are read; the first process still uses %p", got, first[0])
	}
	answers <- &gpu.Inventory{Problem: "NVML did not start"}
	if got := start(3); len(got) != 2 {
		t.Errorf("after NVML failed, %d devices are read", len(got))
	}
	if got := start(4); len(got) != 2 {
		t.Errorf("while NVML hangs, %d devices are read", len(got))
	}
}

package decode

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// A process's allocations and NVML's figure for it must be on one device, or it counts twice.
func TestInstanceOfAProcess(t *testing.T) {
	whole := &event.Device{UUID: "GPU-a"}
	own, other := &event.Device{UUID: "GPU-a", MIGUUID: "MIG-1"}, &event.Device{UUID: "GPU-a", MIGUUID: "MIG-2"}
	reading := func(ownFree, otherFree uint64, processes map[uint32]uint64) gpu.Usage {
		return gpu.Usage{own: {Capacity: 100, Free: ownFree, Processes: processes}, other: {Capacity: 100, Free: otherFree}}
	}
	empty, listed, both := reading(100, 100, nil), reading(90, 100, map[uint32]uint64{1: 10}), []*event.Device{other, own}
	for name, c := range map[string]struct {
		instances     []*event.Device
		before, after gpu.Usage
		want          *event.Device
	}{
		"listed":                        {both, empty, listed, own},
		"not listed":                    {both, empty, reading(90, 100, nil), own},
		"not listed, with a neighbour":  {both, empty, reading(90, 90, nil), whole},
		"no reading":                    {both, nil, nil, whole},
		"no reading, only one instance": {[]*event.Device{own}, nil, nil, own},
	} {
		t.Run(name, func(t *testing.T) {
			gpus := &gpu.Inventory{Devices: []*event.Device{whole}, Instances: c.instances}
			counted := map[*event.Device]bool{}
			d := New(func(e *event.Event) {
				if e.Op == event.Alloc || e.Op == event.Measure && e.Size > 0 {
					counted[e.Device] = true
				}
			}, &symbolizer.Table{}, func() *gpu.Inventory { return gpus })
			d.Start(source.Process{PID: 1, Python: &cpython.Process{}})
			d.Environment(1, []string{}, true)
			for _, around := range [][2]gpu.Usage{{c.before, c.after}, {listed, listed}} {
				d.Usage(1, source.Reading{Occasion: source.BeforeContext, Thread: 1, Usage: around[0]})
				d.Usage(1, source.Reading{Occasion: source.AfterContext, Thread: 1, Usage: around[1]})
				d.Call(new(call("cuDevicePrimaryCtxRetain", values{calls.Handle: 7})))
				d.Call(new(call("cuMemAlloc_v2", values{calls.Address: 1, calls.Size: 1})))
				d.BeginReading()
				d.EndReading(listed)
			}
			if len(counted) != 1 || !counted[c.want] {
				t.Errorf("memory is counted on %d devices, want only %+v", len(counted), c.want)
			}
			if notes := fmt.Sprint(d.Status().Warnings); strings.Contains(notes, "which MIG instance") != (c.want == whole) {
				t.Errorf("the notes are %q", notes)
			}
		})
	}
}

package decode

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/space"
)

func lower(t *testing.T, limit *int, to int) {
	usual := *limit
	*limit = to
	t.Cleanup(func() { *limit = usual })
}

func wantLimit(t *testing.T, s snapshot.Status, words string) {
	t.Helper()
	if !s.Warnings.Has(warnings.LimitReached) || len(s.Warnings.Serious()) != 1 || !strings.Contains(s.Warnings.Serious()[0].Message, words) {
		t.Errorf("the reasons are %q, want one with %q", s.Warnings.Serious(), words)
	}
}

func noGPUs() *gpu.Inventory { return &gpu.Inventory{} }

func TestTooManyHandles(t *testing.T) {
	lower(t, &maxHandles, 100)
	alloc := call("cuMemAlloc_v2", values{calls.Address: 1, calls.Size: 1})
	for name, nth := range map[string]func(uint64) wire.Call{
		"threads":   func(i uint64) wire.Call { return by(1, uint32(i), call("cuCtxPopCurrent_v2", values{})) },
		"contexts":  func(i uint64) wire.Call { return call("cuCtxSetCurrent", values{calls.Handle: i}) },
		"primaries": func(i uint64) wire.Call { return call("cudaSetDevice", values{calls.Device: i}) },
		"streams":   func(i uint64) wire.Call { return call("cuStreamCreate", values{calls.Stream: i}) },
		"pools":     func(i uint64) wire.Call { return call("cuMemPoolCreate", values{calls.Handle: i}) },
		"captures":  func(i uint64) wire.Call { return call("cuStreamBeginCapture_v2", values{calls.Stream: i}) },
	} {
		t.Run(name, func(t *testing.T) {
			script := []wire.Call{alloc}
			for i := range uint64(2 * limitCheckInterval) {
				script = append(script, nth(i))
			}
			events, status := decode(append(script, alloc)...)
			if wantLimit(t, status, "100 threads, contexts"); events != "+0" {
				t.Errorf("got %q", events)
			}
		})
	}
}

func TestTooManyPushes(t *testing.T) {
	script := slices.Repeat([]wire.Call{call("cuCtxPushCurrent_v2", values{calls.Handle: 1})}, maxContextDepth)
	events, status := decode(append(script,
		call("cuCtxCreate_v2", values{calls.Handle: 8, calls.Device: 2}), call("cuMemAlloc_v2", values{calls.Address: 1, calls.Size: 1}))...)
	if wantLimit(t, status, "contexts pushed"); events != "+2" {
		t.Errorf("got %q", events)
	}
}

func TestTooManyUnknownDevices(t *testing.T) {
	devices := map[*event.Device]bool{}
	d := New(func(e *event.Event) { devices[e.Device] = true }, &symbolizer.Table{}, noGPUs)
	d.Start(source.Process{PID: 1, Python: &cpython.Process{}})
	for i := range uint64(2 * maxUnknownDevices) {
		d.Call(new(call("cuCtxCreate_v2", values{calls.Handle: i, calls.Device: i})))
	}
	if wantLimit(t, d.Status(), "unknown devices"); len(devices) != maxUnknownDevices+1 {
		t.Errorf("there are %d devices", len(devices))
	}
}

func TestTooManyProcesses(t *testing.T) {
	for words, limit := range map[string]*int{"3 processes at once": &maxRunning, "3 processes that used a GPU and ended": &maxEnded} {
		t.Run(words, func(t *testing.T) {
			lower(t, limit, 3)
			var counted []uint32
			d := New(func(e *event.Event) {
				if e.Op == event.Alloc {
					counted = append(counted, e.Process.PID)
				}
			}, &symbolizer.Table{}, noGPUs)
			for pid := uint32(1); pid < 9; pid++ {
				d.Start(source.Process{PID: pid, Python: &cpython.Process{}})
				d.Call(new(by(pid, pid, call("cuMemAlloc_v2", values{calls.Address: 1, calls.Size: 1}))))
				if limit == &maxEnded {
					d.Exit(pid)
				}
			}
			if wantLimit(t, d.Status(), words); !slices.Equal(counted, []uint32{1, 2, 3}) {
				t.Errorf("the processes %v were counted", counted)
			}
		})
	}
}

func TestTooManyStacks(t *testing.T) {
	lower(t, &maxSeenBytes, 1)
	var got []event.StackID
	table := &symbolizer.Table{MaxStacks: 3}
	d := New(func(e *event.Event) { got = append(got, e.Stack) }, table, noGPUs)
	d.Start(source.Process{PID: 1, Python: &cpython.Process{}})
	d.Remap(1, &space.Space{Mappings: []space.Mapping{{Start: 1, End: 100}}}, false)
	for _, depth := range []int{1, 2, 3, 4, 5, 2, 6, 1} {
		c := call("cuMemAlloc_v2", values{calls.Address: 1, calls.Size: 1})
		c.Digest, c.Stack = uint64(depth), slices.Repeat(binary.LittleEndian.AppendUint64(nil, 50), depth)
		d.Call(&c)
	}
	if wantLimit(t, d.Status(), stacks.Overflow); !slices.Equal(got, []event.StackID{0, 1, 2, 3, 3, 1, 3, 0}) {
		t.Errorf("the stacks are %v", got)
	}
	symbolized := symbolizer.New(table, symbolizer.Files{})
	symbolized.Update()
	if frames := symbolized.Stack(3).Frames(); len(frames) != 1 || frames[0].Function != stacks.Overflow {
		t.Errorf("the rest count under %+v", frames)
	}
	if kept := len(d.processes[1].seen); kept != 1 {
		t.Errorf("%d stacks were kept as reported", kept)
	}
	if d.Exit(1); d.seenBytes != 0 {
		t.Errorf("%d bytes of stacks outlive their process", d.seenBytes)
	}
}

func TestOtherReasonsDoNotHideALimit(t *testing.T) {
	d := New(nil, nil, nil)
	for i := range 2 * maxWarnings {
		d.Warn(1, warnings.MissedCalls.New("%d", i))
	}
	before := d.Status()
	d.Exceed("too much")
	if after := d.Status(); before.Warnings.Has(warnings.LimitReached) || !after.Warnings.Has(warnings.LimitReached) {
		t.Errorf("the reasons are %q", after.Warnings.Serious())
	}
}

package decode

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

type values = [calls.Fields]uint64

// call is a successful return on the main thread of process 1.
func call(symbol string, v values) wire.Call {
	row := slices.IndexFunc(hooks.Table, func(h calls.Hook) bool { return h.Symbol == symbol })
	return wire.Call{PID: 1, TID: 1, Hook: &hooks.Table[row], Returned: true, Values: v}
}

func by(pid, tid uint32, c wire.Call) wire.Call {
	c.PID, c.TID = pid, tid
	return c
}

func failed(code uint32, c wire.Call) wire.Call {
	c.Result = code
	return c
}

func onNewThread(c wire.Call) wire.Call {
	c.NewThread = true
	return c
}

// decode describes what becomes of the calls on a machine with three GPUs:
// "+1" is an allocation on device 1, and "-1" the end of a context that has had
// one there. Process 2 is forked at its first call.
func decode(script ...wire.Call) (string, snapshot.Status) {
	var words []string
	deviceOf := map[uint32]int{}
	apply := func(e *event.Event) {
		switch device, used := deviceOf[e.Context]; {
		case (e.Op == event.Alloc || e.Op == event.Create) && e.Space == event.PinnedSpace:
			words = append(words, "host")
		case e.Op == event.Alloc || e.Op == event.Create:
			deviceOf[e.Context] = e.Device.Index
			words = append(words, strings.Replace(fmt.Sprint("+", e.Device.Index), "-1", "?", 1))
		case e.Op == event.DestroyContext && used:
			words = append(words, fmt.Sprint("-", device))
		case e.Op == event.Fail:
			words = append(words, fmt.Sprint("error", e.Code))
		}
	}
	gpus := &gpu.Inventory{Devices: []*event.Device{{Index: 0}, {Index: 1}, {Index: 2}}}
	d := New(apply, &symbolizer.Table{}, func() *gpu.Inventory { return gpus })
	d.Start(source.Process{PID: 1, Python: &cpython.Process{}})
	d.Environment(1, []string{}, true)
	for _, c := range script {
		if d.processes[c.PID] == nil {
			d.Start(source.Process{PID: c.PID, ParentPID: 1, ParentTID: 1, Python: &cpython.Process{}})
		}
		d.Call(&c)
	}
	return strings.Join(words, " "), d.Status()
}

func TestWhatCallsLeaveUnsaid(t *testing.T) {
	type script = []wire.Call
	on := func(symbol string, handle, device uint64) wire.Call {
		return call(symbol, values{calls.Handle: handle, calls.Device: device})
	}
	in := func(symbol string, stream, handle uint64) wire.Call {
		return call(symbol, values{calls.Address: 1, calls.Size: 1, calls.Stream: stream, calls.Handle: handle})
	}
	hasReading := func(symbol string, location uint64) wire.Call {
		return call(symbol, values{calls.Handle: 9, calls.Size: 1, calls.Location: location, calls.Device: 2})
	}
	alloc, pop := in("cuMemAlloc_v2", 0, 0), on("cuCtxPopCurrent_v2", 0, 0)
	retain, release := on("cuDevicePrimaryCtxRetain", 7, 1), on("cuDevicePrimaryCtxRelease_v2", 0, 1)
	create, use := on("cuCtxCreate_v2", 8, 2), on("cuCtxSetCurrent", 7, 0)
	setDevice, fromPool := on("cudaSetDevice", 0, 1), in("cuMemAllocFromPoolAsync", 0, 9)
	async := func(stream uint64) wire.Call { return in("cuMemAllocAsync", stream, 0) }
	begin, end := in("cuStreamBeginCapture_v2", 50, 0), in("cuStreamEndCapture", 50, 0)

	for _, c := range []struct {
		name       string
		script     script
		want       string
		incomplete bool
	}{
		{"the default device", script{alloc}, "+0", false},
		{"each thread has its own", script{setDevice, by(1, 5, alloc), alloc}, "+0 +1", false},
		{"a thread's ID is used again", script{setDevice, onNewThread(alloc)}, "+0", false},
		{"a failed call changes nothing", script{failed(101, setDevice), alloc}, "+0", false},
		{"contexts stack", script{setDevice, create, alloc, pop, alloc}, "+2 +1", false},
		{"set replaces the top", script{retain, create, use, alloc, pop, alloc}, "+1 +0", false},
		{"destroying pops", script{setDevice, create, alloc, on("cuCtxDestroy_v2", 8, 0), alloc}, "+2 -2 +1", false},
		{"the last detach", script{create, on("cuCtxAttach", 8, 0), on("cuCtxDetach", 8, 0), alloc, on("cuCtxDetach", 8, 0)}, "+2 -2", false},
		{"the last release", script{retain, retain, use, alloc, release, alloc, release}, "+1 +1 -1", false},
		{"reset takes the thread's device", script{alloc, setDevice, alloc, on("cudaDeviceReset", 0, 0)}, "+0 +1 -1", false},
		{"async memory survives", script{async(0), on("cudaDeviceReset", 0, 0)}, "+0", false},
		{"a context from nowhere", script{use, alloc}, "+?", false},
		{"fork copies the thread", script{setDevice, by(2, 2, alloc), by(2, 2, create), alloc}, "+1 +1", false},

		{"a stream keeps its device", script{in("cuStreamCreate", 50, 0), setDevice, async(50), async(0)}, "+0 +1", false},
		{"a pool on another device", script{hasReading("cuMemPoolCreate", 1), fromPool}, "+2", false},
		{"a pool on the host", script{hasReading("cuMemPoolCreate", 3), fromPool}, "host", false},
		{"a pool from nowhere", script{fromPool}, "+?", false},
		{"handles", script{hasReading("cuMemCreate", 1), hasReading("cuMemCreate", 2), hasReading("cuMemCreate", 3)}, "+2 host host", false},
		{"no bytes", script{call("cudaMalloc", values{calls.Address: 1})}, "", false},
		{"failure", script{failed(2, alloc)}, "error2", false},

		{"the thread's NUMA node", script{hasReading("cuMemCreate", 4)}, "host", false},
		{"a part of a device", script{
			call("cuMemCreate", values{calls.Size: 1, calls.Location: 6, calls.Device: 0xdead_01_02}),
		}, "+2", false},
		{"unknown locations", script{hasReading("cuMemCreate", 5), hasReading("cuMemPoolCreate", 7), fromPool}, "+? +?", true},
		{"an unknown location that CUDA refuses", script{failed(1, hasReading("cuMemCreate", 7))}, "error1", false},
		{"a green context from nowhere", script{
			call("cuCtxFromGreenCtx", values{calls.Address: 7, calls.Handle: 6}), use, alloc, on("cuGreenCtxDestroy", 6, 0),
		}, "+?", false},

		{"capture", script{begin, async(50), async(51), end, async(50)}, "+0 +0", true},
		{"a stream joins a capture", script{
			begin, in("cuEventRecord", 50, 6), in("cuStreamWaitEvent", 51, 6), async(51), end, async(51),
		}, "+0", true},
		{"an event is recorded again", script{
			begin, in("cuEventRecord", 50, 6), in("cuEventRecord", 52, 6), in("cuStreamWaitEvent", 51, 6), async(51),
		}, "+0", false},
		{"an invalid capture ends", script{begin, failed(901, end), async(50)}, "+0", false},
		{"but not from the wrong thread", script{begin, by(1, 5, failed(908, end)), async(50)}, "", true},
		{"the thread's own stream", script{
			in("cuStreamBeginCapture_v2_ptsz", 0, 0), async(2), async(0), by(1, 5, async(2)),
		}, "+0 +0", true},
	} {
		got, status := decode(c.script...)
		if got != c.want || len(status.Warnings.Serious()) > 0 != c.incomplete {
			t.Errorf("%s: got %q, incomplete: %q; want %q, %v", c.name, got, status.Warnings.Serious(), c.want, c.incomplete)
		}
	}
}

func TestSizes(t *testing.T) {
	const float, bc1, nv12, layered, cubemap, deferred = 0x20, 0x91, 0xb0, 1, 4, 0x80
	array := func(width, height, depth, levels, flags, format uint64) wire.Call {
		return call("cuMipmappedArrayCreate", values{
			calls.Width: width, calls.Height: height, calls.Depth: depth,
			calls.Levels: levels, calls.Flags: flags, calls.Format: format, calls.Channels: 2,
		})
	}
	pitched := values{calls.Size: 512, calls.Width: 100, calls.Height: 3, calls.Depth: 5}
	for name, c := range map[string]struct {
		call wire.Call
		want uint64
	}{
		"pitched":           {call("cudaMallocPitch", pitched), 512 * 3},
		"3D":                {call("cudaMalloc3D", pitched), 512 * 3 * 5},
		"pitched, failed":   {failed(2, call("cudaMallocPitch", pitched)), 100 * 3},
		"one dimension":     {array(10, 0, 0, 1, 0, float), 10 * 8},
		"levels":            {array(8, 2, 4, 3, 0, float), (8*2*4 + 4*1*2 + 2*1*1) * 8},
		"too many levels":   {array(4, 4, 0, 1<<32-1, 0, float), (16 + 4 + 1) * 8},
		"layers stay":       {array(2, 0, 10, 5, layered, float), (2 + 1) * 10 * 8},
		"faces stay":        {array(2, 2, 6, 2, cubemap, float), (4 + 1) * 6 * 8},
		"8 bytes a block":   {array(8, 8, 0, 1, 0, bc1), 4 * 8},
		"half-sized chroma": {array(4, 4, 0, 1, 0, nv12), 16 + 2*4},
		"deferred":          {array(8, 8, 0, 1, deferred, float), 0},
		"three runtime channels": {
			call("cudaMallocArray", values{calls.Width: 10, calls.Format: 16<<32 | 16, calls.Channels: 16}), 10 * 6},
	} {
		if got, known := sizeOf(&c.call); got != c.want || !known {
			t.Errorf("%s: got %d, %v; want %d", name, got, known, c.want)
		}
	}
	if _, status := decode(array(1, 1, 1, 1, 0, 0x7777)); len(status.Warnings.Serious()) != 1 {
		t.Errorf("an unknown format gave the reasons %q", status.Warnings.Serious())
	}
}

func TestEveryRowHasAMeaning(t *testing.T) {
	for _, h := range hooks.Table {
		if int(h.Op) >= len(handlers) || handlers[h.Op].handle == nil || int(h.Shape) >= len(kinds) {
			t.Errorf("%s has none", h.Symbol)
		}
	}
}

package decode

import (
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

func TestStreamAndPoolOfARequest(t *testing.T) {
	type script = []wire.Call
	rowOf := func(op calls.Op) int {
		return slices.IndexFunc(hooks.Table, func(h calls.Hook) bool { return h.Op == op })
	}
	do := func(op calls.Op, stream, handle uint64) wire.Call {
		return call(hooks.Table[rowOf(op)].Symbol, values{calls.Stream: stream, calls.Handle: handle})
	}
	grow := func(stream uint64) wire.Call { return do(calls.GrowFor, stream, 0) }
	enter, leave := do(calls.EnterPool, 0, 7), do(calls.LeavePool, 0, 7)
	begin, end := do(calls.BeginCapture, 50, 0), do(calls.EndCapture, 50, 0)
	for _, c := range []struct {
		name    string
		script  script
		want    string
		without calls.Op
	}{
		{name: "streams are numbered", script: script{grow(0), grow(60), grow(50), grow(60), grow(1)}, want: "default/ 1/ 2/ 1/ default/"},
		{name: "a value that is no stream", script: script{grow(999)}, want: "/"},
		{name: "a capture", script: script{enter, begin, grow(50), grow(60), end, leave, grow(50)}, want: "1/graph-1 2/ 1/"},
		{name: "another thread in a capture", script: script{enter, begin, by(1, 5, grow(50)), by(1, 5, grow(0))}, want: "1/graph-1 default/"},
		{
			name: "a stream joins a capture", want: "1/graph-1",
			script: script{enter, begin, do(calls.RecordEvent, 50, 3), do(calls.WaitEvent, 60, 3), grow(60)},
		},
		{
			name: "graphs share a pool or do not", want: "1/graph-1 1/graph-1 1/graph-2",
			script: script{enter, begin, grow(50), end, leave, enter, begin, grow(50), end, leave, do(calls.EnterPool, 0, 8), begin, grow(50)},
		},
		{name: "a MemPool", script: script{enter, grow(0), by(1, 5, grow(0)), leave, grow(0)}, want: "default/mempool-1 / default/"},
		{name: "a capture that PyTorch did not begin", script: script{begin, grow(50)}, want: "/"},
		{name: "pools are not hooked", script: script{grow(0)}, want: "/", without: calls.LeavePool},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := New(func(*event.Event) {}, &symbolizer.Table{}, func() *gpu.Inventory { return &gpu.Inventory{Devices: []*event.Device{{}}} })
			d.Start(source.Process{PID: 1, Python: &cpython.Process{}})
			p := d.processes[1]
			for _, op := range []calls.Op{calls.GrowFor, calls.EnterPool, calls.LeavePool} {
				if op != c.without {
					p.addHooks([]hooks.Site{{Row: rowOf(op)}})
				}
			}
			var got []string
			for _, next := range slices.Concat(script{do(calls.CreateStream, 50, 0), do(calls.CreateStream, 60, 0)}, c.script) {
				if d.Call(&next); next.Hook.Op == calls.GrowFor {
					labels := p.threads[next.TID].growsFor
					got = append(got, labels.Get(event.StreamLabel)+"/"+labels.Get(event.PoolLabel))
				}
			}
			if got := strings.Join(got, " "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

package decode

import (
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestOpsRunInTheOrderOfTheirQueue(t *testing.T) {
	const op = 0x1000
	p, worker := newProcess(&Decoder{}, source.Process{}), &thread{}
	p.queues().queued[op], p.engine.count = []event.StackID{3, 4, 5}, 3
	run := func() engineThread {
		p.runOp(worker, &wire.Call{Values: values{calls.Handle: op}})
		return worker.mxnet
	}
	for _, want := range []event.StackID{3, 4} {
		if got := run(); !got.isQueued || got.queuedBy != want {
			t.Errorf("the thread has %+v, want stack %d", got, want)
		}
	}
	// The lost event may have been the start of the op that still seems to wait.
	p.status.Lost++
	if got := run(); got.isQueued || p.engine.count != 0 {
		t.Errorf("after a lost event, the thread has %+v and %d ops wait", got, p.engine.count)
	}
}

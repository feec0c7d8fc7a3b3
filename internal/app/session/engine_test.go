package session

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
)

// idleSource has a call at the end of its first long wait, and then fails.
type idleSource struct {
	source.Source
	wait time.Duration
}

func (s idleSource) WaitWhileIdle() bool {
	time.Sleep(s.wait)
	return true
}

func (idleSource) Wake() {}

func (idleSource) Poll(source.Sink) error { return errors.New("that was all") }

func TestCallsAfterAnIdleWaitGetItsEndAsTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const wait = 200 * time.Millisecond
		e := &engine{source: idleSource{wait: wait}}
		p := newTree(e.newPipeline(), memoryOutput{}, nil)
		if err := e.readCalls(p, nil); err == nil || p.now != wait {
			t.Errorf("the clock was at %v during the poll, which gave %v", p.now, err)
		}
	})
}

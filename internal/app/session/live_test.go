package session

import (
	"testing"
	"testing/synctest"
	"time"
)

// reply answers one client, as readCalls would.
func reply(e *engine, f pipelines) { <-e.requests <- f.current() }

func TestTotalsDoNotWaitForNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := &engine{source: idleSource{}, requests: make(chan chan []state)}
		go reply(e, newTree(e.newPipeline(), nil, nil))
		e.symbolizing.Lock()
		defer e.symbolizing.Unlock()
		if r, err := e.Totals(t.Context()); err != nil || !r.Status.Live {
			t.Errorf("got %v, %v", r, err)
		}
	})
}

// slowProfiles takes the recording at once, and no profile until it is released.
type slowProfiles struct {
	memoryOutput
	drafts  int
	release chan struct{}
}

func (s *slowProfiles) Write(string, []byte) { <-s.release }
func (s *slowProfiles) WriteDraft([]byte)    { s.drafts++ }

func TestRecordingAndClientsDoNotWaitForProfiles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e, out := &engine{source: idleSource{}, requests: make(chan chan []state)}, &slowProfiles{release: make(chan struct{})}
		defer close(out.release)
		p := newTree(e.newPipeline(), out, nil)
		for range 10 {
			time.Sleep(updateInterval)
			p.publish(p.update())
		}
		if out.drafts != 10 {
			t.Errorf("%d of 10 updates were recorded", out.drafts)
		}
		go reply(e, p)
		if _, err := e.History(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

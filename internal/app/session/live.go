package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Clients can use at most 1/clientShare of the time of readCalls.
const clientShare = 10

// waitingClients are the HTTP clients that wait for the current state.
type waitingClients struct {
	waiting   []chan []state
	notBefore time.Time
}

// accept is called before a poll, so that each client sees all the calls that were made before its request.
func (c *waitingClients) accept(requests chan chan []state) {
	for len(requests) > 0 && time.Now().After(c.notBefore) {
		c.waiting = append(c.waiting, <-requests)
	}
}

func (c *waitingClients) reply(all pipelines) {
	if len(c.waiting) == 0 {
		return
	}
	began := time.Now()
	states := all.current()
	for _, client := range c.waiting {
		client <- states
	}
	c.waiting, c.notBefore = nil, began.Add(clientShare*time.Since(began))
}

var errEnded = errors.New("vramprof has stopped capturing")

func (e *engine) current(ctx context.Context) ([]state, error) {
	answer := make(chan []state, 1)
	for requests := e.requests; ; {
		select {
		case requests <- answer:
			requests = nil
			e.source.Wake()
		case states := <-answer:
			return states, nil
		case <-e.ended:
			return nil, errEnded
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Health implements serve.Backend.
func (e *engine) Health() error {
	select {
	case <-e.ended: // halt closes the server first, so this was not asked for
		return errors.New("capturing has failed")
	default:
	}
	if e.out != nil {
		return e.out.Fault()
	}
	return nil
}

// asRecording returns a state as a recording without a timeline.
func (s state) asRecording(names *stacks.Set) *recording.Recording {
	present := *s.snapshot
	present.Ended, present.HostMemory.Ended, s.status.Live = nil, nil, true
	return &recording.Recording{Run: s.run, Snapshot: &present, Status: s.status, Stacks: names, Duration: s.at}
}

// Totals implements serve.Backend.
func (e *engine) Totals(ctx context.Context) (*query.Job, error) {
	return e.merge(ctx, func(s state) *recording.Recording {
		blank := stacks.NewSet()
		blank.Add(stacks.Whole{})
		r := s.asRecording(blank)
		r.Accounts, r.HostMemory = slices.Clone(r.Accounts), snapshot.Host{}
		for i := range r.Accounts {
			r.Accounts[i].Stack = 0
		}
		return r
	})
}

// Now implements serve.Backend.
func (e *engine) Now(ctx context.Context) (*query.Job, error) {
	return e.merge(ctx, func(s state) *recording.Recording {
		e.symbolizing.Lock()
		defer e.symbolizing.Unlock()
		if !s.closed {
			s.symbolizer.Update()
		} else if !hasFailure(s) {
			// The process ended while this client waited, so its memory is free and its files are closed.
			s.snapshot = new(analyzer.Analyzer).Snapshot()
		}
		names := stacks.NewSet()
		s.copyStacks(names)
		return s.asRecording(names)
	})
}

// History implements serve.Backend.
func (e *engine) History(ctx context.Context) (*query.Job, error) {
	return e.merge(ctx, state.history)
}

func (e *engine) merge(ctx context.Context, part func(state) *recording.Recording) (*query.Job, error) {
	states, err := e.current(ctx)
	if err != nil {
		return nil, err
	}
	var parts []*recording.Recording
	var lost uint64
	for _, s := range states {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		parts, lost = append(parts, part(s)), max(lost, s.status.Lost)
	}
	r := query.Merge(parts...)
	r.Status.Lost = lost // the pipelines share one ring
	for _, s := range states {
		r.Status.Attached = r.Status.Attached || s.status.Attached
	}
	// A client sees the present, in which the memory of the processes that have ended has been freed.
	clear(r.Ended)
	return r, nil
}

// Lost implements serve.Backend.
func (e *engine) Lost() uint64 { return e.lost.Load() }

package session

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// lookShare is the most of the pump's time that clients can take, as a divisor.
const lookShare = 10

// audience is the clients that wait for the pump's next state.
type audience struct {
	waiting   []chan []state
	notBefore time.Time
}

// admit comes before a poll, so that each client sees all calls made before it asked.
func (a *audience) admit(looks chan chan []state) {
	for len(looks) > 0 && time.Now().After(a.notBefore) {
		a.waiting = append(a.waiting, <-looks)
	}
}

func (a *audience) show(f fleet) {
	if len(a.waiting) == 0 {
		return
	}
	began := time.Now()
	states := f.look()
	for _, client := range a.waiting {
		client <- states
	}
	a.waiting, a.notBefore = nil, began.Add(lookShare*time.Since(began))
}

var errEnded = errors.New("vramprof has stopped capturing")

func (e *engine) look(ctx context.Context) ([]state, error) {
	answer := make(chan []state, 1)
	for looks := e.looks; ; {
		select {
		case looks <- answer:
			looks = nil
		case states := <-answer:
			return states, nil
		case <-e.failed:
			return nil, errEnded
		case <-e.stop:
			return nil, errEnded
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// Health implements serve.Backend.
func (e *engine) Health() error {
	select {
	case <-e.failed:
		return errors.New("capturing has failed")
	default:
	}
	if e.out != nil {
		return e.out.Fault()
	}
	return nil
}

// present returns a state as a recording without a timeline.
func (s state) present(names *stacks.Set) *recording.Recording {
	present := *s.snapshot
	present.Ended, s.status.Live = nil, true
	return &recording.Recording{Run: s.run, Snapshot: &present, Status: s.status, Stacks: names, Duration: s.at}
}

// Totals implements serve.Backend.
func (e *engine) Totals(ctx context.Context) (*query.Job, error) {
	return e.merge(ctx, func(s state) *recording.Recording {
		blank := stacks.NewSet()
		blank.Add(stacks.Whole{})
		r := s.present(blank)
		r.Accounts = slices.Clone(r.Accounts)
		for i := range r.Accounts {
			r.Accounts[i].Stack = 0
		}
		return r
	})
}

// Now implements serve.Backend.
func (e *engine) Now(ctx context.Context) (*query.Job, error) {
	return e.merge(ctx, func(s state) *recording.Recording {
		e.naming.Lock()
		defer e.naming.Unlock()
		if !s.closed {
			s.namer.Update()
		} else if !hasFailure(s) {
			// The process ended while this client waited, so its memory is free and its files are closed.
			s.snapshot = new(analyzer.Analyzer).Snapshot()
		}
		names := stacks.NewSet()
		s.copyNames(names)
		return s.present(names)
	})
}

// History implements serve.Backend.
func (e *engine) History(ctx context.Context) (*query.Job, error) {
	return e.merge(ctx, func(s state) *recording.Recording {
		e.naming.Lock()
		recorded := s.writer.Freeze()
		e.naming.Unlock()
		return recorded()
	})
}

func (e *engine) merge(ctx context.Context, part func(state) *recording.Recording) (*query.Job, error) {
	states, err := e.look(ctx)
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
		// The agent keeps an ended process for its failure. Its memory is free, or another's by now.
		if s.final {
			clear(r.Ended)
		}
	}
	return r, nil
}

// Lost implements serve.Backend.
func (e *engine) Lost() uint64 { return e.lost.Load() }

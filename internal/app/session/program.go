package session

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/app/control"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/capture/decode"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
	"github.com/vramprof/vramprof/shim"
)

// This file answers the requests of the traced program. Its thread waits for the reply, so a function that is
// interjected runs after all of the thread's earlier calls, and before its later ones.

func (s *Session) answer(ctx context.Context, r control.Request) (reply control.Reply, err error) {
	p := s.tree
	switch r.Op {
	case control.Hello:
	case control.OpenRange:
		opened := decode.Range{Name: r.Name, Key: r.Key, Thread: r.Thread, IsExact: r.Exact}
		if s.run.Source == Shim {
			opened.Thread = shim.ThreadID(r.ThreadPointer)
		}
		s.source.Interject(func() { p.OpenRange(r.PID, opened) })
	case control.CloseRange:
		s.source.Interject(func() { p.CloseRange(r.PID, r.Key) })
	case control.Report:
		return s.reportSoFar(ctx, r.PID)
	case control.ParseSize:
		reply.Bytes, err = quantity.ParseSize(r.Name)
	case control.Watch:
		s.source.Interject(func() {
			if process := p.Identity(r.PID); process != nil {
				p.analyzer.Watch(process)
			}
		})
	case control.Pause, control.Resume:
		s.source.Interject(func() { p.analyzer.PauseWatch(p.Identity(r.PID), r.Op == control.Pause) })
	case control.Remaining:
		return s.remaining(ctx, r.PID)
	case control.Judge:
		return s.judge(ctx, r)
	default:
		err = fmt.Errorf("this vramprof does not know the request %q; use the vramprof command that came with the Python package", r.Op)
	}
	return reply, err
}

// inOrder runs a function on the readCalls goroutine, after all calls so far, and returns its result.
func inOrder[T any](ctx context.Context, s *Session, do func() T) (T, error) {
	done := make(chan T, 1)
	s.source.Interject(func() { done <- do() })
	s.source.Wake()
	return receive(ctx, s, done)
}

// receive waits for a channel, unless capturing or the request ends first.
func receive[T any](ctx context.Context, s *Session, done chan T) (result T, err error) {
	select {
	case result = <-done:
	case <-s.ended:
		err = errEnded
	case <-ctx.Done():
		err = ctx.Err()
	}
	return result, err
}

const walkTries = 3

// walkFor reads the heap of a process that has asked for that. It waits for the result, so there is no budget.
func (s *Session) walkFor(ctx context.Context, pid uint32) error {
	walker, err := inOrder(ctx, s, func() *source.Walker {
		if process := s.tree.Identity(pid); process != nil {
			return s.tree.Walker(process)
		}
		return nil
	})
	s.demand.walking.Add(1)
	defer s.demand.walking.Add(-1)
	// A walk in the background that was just about to begin cuts this one short. No further one is started.
	for range walkTries {
		if !walker.Walk(holders.OnDemand, source.LongestWalk) {
			break
		}
		time.Sleep(observeInterval)
	}
	return err
}

func (s *Session) reportSoFar(ctx context.Context, pid uint32) (reply control.Reply, err error) {
	if err := s.walkFor(ctx, pid); err != nil {
		return reply, err
	}
	recorded, err := inOrder(ctx, s, s.tree.recordSoon)
	if err != nil {
		return reply, err
	}
	if _, err := receive(ctx, s, recorded); err != nil {
		return reply, err
	}
	history := s.tree.history()
	// The report is saved in notebooks, and Jupyter's arguments may have its token.
	history.Run.Command = history.Run.Command[:min(len(history.Run.Command), 1)]
	r := report.OfRunning(query.Merge(history))
	var html strings.Builder
	err = page.Write(&html, r)
	return control.Reply{Text: summary.Brief(r), HTML: html.String()}, err
}

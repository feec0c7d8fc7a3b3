package session

import (
	"context"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/app/control"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// This file gives the pytest plugin its verdicts. Their cost depends on what a test has left, and not on the run so far.

// testMoment is a watch at one moment.
type testMoment struct {
	*snapshot.Watched // nil if the process has none
	at                time.Duration
	gaps              warnings.List
}

// watched takes the holders from the process's last walk on demand, unless that began before some time.
func (s *Session) watched(ctx context.Context, pid uint32, notBefore time.Duration) (testMoment, error) {
	return inOrder(ctx, s, func() testMoment {
		p := s.tree
		p.setClock()
		p.Exceed(p.analyzer.Exceeded()...)
		return testMoment{p.analyzer.Watched(p.Identity(pid), notBefore), p.now, p.Status().Warnings.Only(warnings.Incomplete)}
	})
}

// withoutHolders is later than any walk.
const withoutHolders = time.Duration(1<<63 - 1)

func (s *Session) remaining(ctx context.Context, pid uint32) (reply control.Reply, err error) {
	now, err := s.watched(ctx, pid, withoutHolders)
	if now.Watched != nil {
		for _, left := range now.Left {
			reply.Bytes += left.InUse.Bytes
		}
	}
	return reply, err
}

// judge reads the heap only if some memory is left that its stack does not excuse.
func (s *Session) judge(ctx context.Context, r control.Request) (control.Reply, error) {
	defer s.source.Interject(func() { s.tree.analyzer.EndWatch(s.tree.Identity(r.PID)) })
	now, err := s.watched(ctx, r.PID, withoutHolders)
	reply, needsHolders := s.verdict(now, r)
	if err != nil || !needsHolders {
		return reply, err
	}
	if err := s.walkFor(ctx, r.PID); err != nil {
		return reply, err
	}
	now, err = s.watched(ctx, r.PID, now.at)
	reply, _ = s.verdict(now, r)
	return reply, err
}

func (s *Session) verdict(now testMoment, r control.Request) (reply control.Reply, needsHolders bool) {
	if now.Watched == nil {
		return control.Reply{Doubt: "vramprof does not trace this process"}, false
	}
	// Most tests leave nothing, and need not wait for the names of their stacks.
	if len(now.Left) > 0 {
		s.symbolizing.Lock()
		defer s.symbolizing.Unlock()
		s.tree.symbolizer.Update()
	}
	v := findings.JudgeLeftovers(now.Watched, s.tree.symbolizer.Set, findings.Suite{Own: r.Own, Shared: r.Shared})
	reply = control.Reply{Bytes: v.Peak, Doubt: v.Doubt}
	for _, gap := range now.gaps {
		reply.Warnings = append(reply.Warnings, gap.String())
	}
	if r.PeakOnly {
		if v.NeedsHolders {
			reply.Doubt = ""
		}
		return reply, false
	}
	reply.Text = summary.Leftovers(v)
	for _, e := range v.Excused {
		reply.Excused = append(reply.Excused, control.Excused(e))
	}
	return reply, v.NeedsHolders
}

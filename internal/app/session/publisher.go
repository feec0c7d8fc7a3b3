package session

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/app/outdir"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// Profiles are written at this interval, unless that would take more than 1/profileShare of the time.
const (
	profileInterval = 2 * time.Second
	profileShare    = 5
)

// tree is one pipeline for a whole process tree. Its states are written to files.
type tree struct {
	*pipeline
	out  Output
	lost *atomic.Uint64

	// Profiles are rendered in another goroutine, so that they do not delay the recording. That goroutine holds
	// rendering, which guards the fields below.
	rendering  sync.Mutex
	names      *stacks.Set
	profilesAt time.Time // when they are next due
	walksShown walkSet   // in the profile of holders, which is too expensive to write again for the same walks
}

func newTree(p *pipeline, out Output, lost *atomic.Uint64) *tree {
	return &tree{pipeline: p, out: out, lost: lost, names: stacks.NewSet(), profilesAt: time.Now().Add(profileInterval)}
}

func (p *tree) running() []*pipeline { return []*pipeline{p.pipeline} }
func (p *tree) current() []state     { return []state{p.pipeline.current()} }

func (p *tree) update() []state {
	if len(p.ticks) == 0 {
		return []state{p.peek()}
	}
	return []state{p.take()}
}

func (p *tree) Lost(total uint64) {
	p.lost.Store(total)
	p.pipeline.Lost(total)
}

// publish ignores errors. They happen again in writeFinal, which reports them.
func (p *tree) publish(states []state) {
	_ = p.record(states[0])
	if !p.rendering.TryLock() {
		return
	}
	go func() {
		defer p.rendering.Unlock()
		if began := time.Now(); p.profilesAt.Sub(began) < updateInterval/2 {
			_ = p.writeProfiles(states[0])
			p.profilesAt = began.Add(max(profileInterval, profileShare*time.Since(began)))
		}
	}()
}

// writeFinal writes every file for the last state.
func (p *tree) writeFinal(s state) (Result, error) {
	err := p.record(s)
	p.rendering.Lock()
	defer p.rendering.Unlock()
	err = cmp.Or(err, p.writeProfiles(s))
	// The report is made from the recording, so it matches what `vramprof report` prints later.
	r := report.New(query.Merge(p.history()))
	var data bytes.Buffer
	if pageErr := page.Write(&data, r); pageErr != nil {
		err = cmp.Or(err, pageErr)
	} else {
		p.out.Write(outdir.Page, data.Bytes())
	}
	return Result{summary.Brief(r), summary.BestProfile(r)}, err
}

func (p *tree) record(s state) error {
	p.symbolizing.Lock()
	recorded, err := s.record()
	p.symbolizing.Unlock()
	for _, awaited := range s.awaited {
		close(awaited)
	}
	switch {
	case len(recorded) == 0:
	case s.draft:
		p.out.WriteDraft(recorded)
	default:
		p.out.Write(outdir.Recording, recorded)
	}
	return err
}

func (p *tree) writeProfiles(s state) (err error) {
	p.symbolizing.Lock()
	p.copyStacks(p.names)
	p.symbolizing.Unlock()
	s.status.Live = !s.final
	j := query.Merge(&recording.Recording{Run: s.run, Snapshot: s.snapshot, Status: s.status, Stacks: p.names})
	for _, profile := range query.Profiles {
		var data bytes.Buffer
		switch {
		case !j.HasFile(profile):
		case profile.By == query.ByHolder:
			if !s.final && walksIn(j) == p.walksShown {
				continue
			}
			err = errors.Join(err, p.writeHolders(&data))
		default:
			view, _ := j.Select(j.Selection(profile))
			err = errors.Join(err, view.Profile(time.Now(), j.Warnings()).Write(&data))
		}
		p.out.Write(profile.File(), data.Bytes())
	}
	return err
}

// walkSet tells one set of censuses from the next.
type walkSet struct {
	latest   time.Duration
	failures int
}

func walksIn(j *query.Job) (w walkSet) {
	for _, c := range j.Censuses {
		w.latest = max(w.latest, c.Time)
	}
	w.failures = len(j.OOMs())
	return w
}

// writeHolders needs the timeline, which tells what is left of the blocks that an earlier walk saw.
func (p *tree) writeHolders(w io.Writer) error {
	j := query.Merge(p.history())
	j.Status.Warnings = slices.DeleteFunc(j.Status.Warnings, func(w warnings.Warning) bool { return w.Code == warnings.NoEnd })
	p.walksShown = walksIn(j)
	holders, err := j.Export(j.Selection(query.HoldersProfile))
	if err != nil {
		return err
	}
	return holders.Write(w)
}

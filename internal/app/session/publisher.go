package session

import (
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/app/outdir"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// Profiles that have changed are written at this interval, unless that would take more than 1/profileShare of the time.
const (
	profileInterval = 2 * time.Second
	profileShare    = 5
)

// tree is one pipeline for a whole process tree. Its states are written to files.
type tree struct {
	*pipeline
	out  Output
	lost *atomic.Uint64
	// isEnding says that the final profiles are about to replace any others.
	isEnding atomic.Bool

	// Profiles are rendered in another goroutine, so that they do not delay the recording. That goroutine holds
	// rendering, which guards the fields below.
	rendering  sync.Mutex
	names      *stacks.Set
	profilesAt time.Time // when they are next due
	shown      *version  // in the profiles; nil if they must be written again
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

// publish ignores errors. They happen again at the end, and are reported then.
func (p *tree) publish(states []state) {
	_ = p.record(states[0])
	if !p.rendering.TryLock() {
		return
	}
	go func() {
		defer p.rendering.Unlock()
		if began := time.Now(); p.profilesAt.Sub(began) < updateInterval/2 {
			p.updateProfiles(states[0])
			p.profilesAt = began.Add(max(profileInterval, profileShare*time.Since(began)))
		}
	}()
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

// updateProfiles leaves the files alone if they already show the state.
func (p *tree) updateProfiles(s state) {
	now := &version{s.revision, s.status}
	if reflect.DeepEqual(now, p.shown) {
		return
	}
	s.status.Live, p.shown = true, now
	j := p.jobOf(s)
	all := profilesOf(j, func() *query.Job {
		if walksIn(j) == p.walksShown {
			return nil
		}
		recorded := query.Alone(p.history())
		recorded.Status.Warnings = slices.DeleteFunc(recorded.Status.Warnings, func(w warnings.Warning) bool { return w.Code == warnings.NoEnd })
		p.walksShown = walksIn(recorded)
		if p.walksShown != walksIn(j) {
			p.shown = nil // the recording will get the latest walk later, even if nothing else happens
		}
		return recorded
	})
	if !p.isEnding.Load() {
		_ = all.write(p.out)
	}
}

// version is equal for states that have the same profiles.
type version struct {
	revision uint64
	status   snapshot.Status
}

// jobOf returns a state as a job without a timeline. The caller must hold rendering.
func (p *tree) jobOf(s state) *query.Job {
	return query.Alone(&recording.Recording{Run: s.run, Snapshot: s.snapshot, Status: s.status, Stacks: p.allNames()})
}

// allNames brings names up to date. The caller must hold rendering.
func (p *tree) allNames() *stacks.Set {
	p.symbolizing.Lock()
	defer p.symbolizing.Unlock()
	p.copyStacks(p.names)
	return p.names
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

// conclude records the last state. The jobs that it returns do not refer to the tree, whose memory can then be freed.
func (p *tree) conclude(s state) (last, recorded *query.Job, err error) {
	err = p.record(s)
	p.rendering.Lock()
	defer p.rendering.Unlock()
	history := p.history()
	history.Stacks = p.allNames() // these are the same stacks, and the live profiles have already prepared them
	recorded = query.Alone(history)
	if !history.Complete {
		// The profiles are still right if the recording has failed.
		return p.jobOf(s), recorded, err
	}
	return recorded, recorded, err
}

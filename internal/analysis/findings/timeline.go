package findings

import (
	"sync"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// life is one process's part of the timeline.
type life struct {
	query.Life // Ended is the recording's end if the process is still running
	began      time.Duration
	resident   []point
	// residentByWork has the same readings, on the process's own clock.
	residentByWork   []point
	preexistingFrees []point
	// before is its clock at the tick before the one that is being read.
	before int64
	series []*series
	// peers has the series that allocated more than once, or an even sample of them. graphs has those that made CUDA graphs.
	peers, graphs []*series
	// firstBackward is the earliest series of a backward pass, or nil.
	firstBackward *series
	joins         func() []join
	loops         []*loop
	// held is what it had at its end, in each device and space.
	held map[place]snapshot.Amount
	// failed says that it had the recording's out-of-memory failure.
	failed bool
}

type timeline struct {
	lives      map[*event.Process]*life
	processes  []*event.Process
	remainders map[uint32]*remainder // by account
}

func readTimeline(r *recording.Recording) *timeline {
	t := &timeline{lives: map[*event.Process]*life{}, remainders: map[uint32]*remainder{}}
	sites := readSites(r)
	sites.readCensuses(r)
	sites.makeRoom(r)
	inRemainder := map[uint32]int64{}
	for tick := range r.Ticks(recording.WithRanges) {
		for _, p := range tick.Progress {
			t.lifeOf(p.Process, tick.Time).advance(p, tick.Time)
		}
		sites.add(t, tick)
		for _, change := range tick.Changes {
			a := &r.Accounts[change.Account]
			if a.Class != event.Remainder {
				continue
			}
			inRemainder[change.Account] += change.InUse.Bytes
			if l := t.lifeOf(a.Process, tick.Time); !l.Over {
				entryOf(t.remainders, change.Account).add(pointInTime(tick.Time, inRemainder[change.Account]), l.Life)
			}
		}
	}
	sites.moved = nil
	for _, l := range t.lives {
		if !l.Over {
			l.Ended = r.Duration
		}
		l.failed = r.OOM != nil && r.OOM.Process == l.Process
		l.matchLoops()
		l.index()
		l.joins = sync.OnceValue(func() []join { return sites.joinsOf(r, l) })
	}
	return t
}

// maxPeers bounds the work of comparing each site with the others.
const maxPeers = 1024

func (l *life) index() {
	var repeated []*series
	l.held = map[place]snapshot.Amount{}
	for _, s := range l.series {
		held := l.held[s.place()]
		held.Add(s.held)
		l.held[s.place()] = held
		if s.allocated.Objects > 1 {
			repeated = append(repeated, s)
		}
		if l.firstBackward == nil && s.shown.Category == stacks.Gradients {
			l.firstBackward = s
		}
		if s.class == event.Graph && len(l.graphs) < maxPeers {
			l.graphs = append(l.graphs, s)
		}
	}
	for i := 0; i < len(repeated); i += 1 + len(repeated)/maxPeers {
		l.peers = append(l.peers, repeated[i])
	}
}

func pointInTime(t time.Duration, value int64) point {
	return point{x: t.Seconds(), time: t, low: value, high: value, last: value}
}

func (t *timeline) lifeOf(p *event.Process, now time.Duration) *life {
	if t.lives[p] == nil {
		t.lives[p], t.processes = &life{began: now}, append(t.processes, p)
	}
	return t.lives[p]
}

func (l *life) advance(p snapshot.Progress, now time.Duration) {
	if !p.Over && p.Resident > 0 && p.Resident != l.Resident {
		reading := pointInTime(now, p.Resident)
		l.resident = append(l.resident, reading)
		reading.x = float64(p.Allocations)
		l.residentByWork = append(l.residentByWork, reading)
	}
	if p.PreexistingFrees != l.PreexistingFrees && !p.Over {
		l.preexistingFrees = append(l.preexistingFrees, point{x: float64(p.Allocations), last: p.PreexistingFrees})
	}
	l.before = l.Allocations
	l.Advance(p, now)
}

// mayReplace reports whether, in the later half of the work, frees of memory from
// before an attach kept pace with growth. A full queue or cache looks so until it
// has turned over.
func (l *life) mayReplace(g growth) bool {
	var before, after int64
	for _, p := range l.preexistingFrees {
		if after = p.last; p.x <= float64(l.Allocations)/2 {
			before = p.last
		}
	}
	return after > before && 4*(after-before) >= g.gain.Objects
}

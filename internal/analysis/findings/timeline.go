package findings

import (
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// maxReadings bounds the memory of each series. Beyond it, neighbors merge.
const maxReadings = 1024

// life is one process's part of the timeline.
type life struct {
	query.Life // Ended is the recording's end if the process is still running
	began      time.Duration
	resident   []point
	// residentByWork has the same readings, on the process's own clock.
	residentByWork   []point
	preexistingFrees []point
}

// reading is a range with its place in the process's life.
type reading struct {
	snapshot.Range
	clock, frees int64
	time         time.Duration
	merged       bool
}

// series is the history of one origin, over all its labels.
type series struct {
	*snapshot.Sample
	life     *life
	readings []reading
	sawtooth sawtooth
}

type timeline struct {
	lives      map[*event.Process]*life
	processes  []*event.Process
	series     []*series
	remainders map[uint32]*remainder // by account
}

func readTimeline(r *recording.Recording) *timeline {
	t := &timeline{lives: map[*event.Process]*life{}, remainders: map[uint32]*remainder{}}
	byAccount := make([]*series, len(r.Accounts))
	accounts := snapshot.Emptied(r.Accounts)
	for tick := range r.Ticks(recording.WithRanges) {
		tick.Apply(accounts)
		for _, p := range tick.Progress {
			t.lifeOf(p.Process, tick.Time).advance(p, tick.Time)
		}
		for _, span := range tick.Ranges {
			if byAccount[span.Account] == nil {
				sample := &r.Accounts[span.Account]
				byAccount[span.Account] = &series{Sample: sample, life: t.lifeOf(sample.Process, tick.Time)}
				t.series = append(t.series, byAccount[span.Account])
			}
			byAccount[span.Account].add(span, tick.Time)
		}
		for _, change := range tick.Changes {
			if a := &accounts[change.Account]; a.Class == event.Remainder && !t.lifeOf(a.Process, tick.Time).Over {
				if t.remainders[change.Account] == nil {
					t.remainders[change.Account] = &remainder{}
				}
				t.remainders[change.Account].add(pointInTime(tick.Time, a.InUse.Bytes), t.lives[a.Process].Life)
			}
		}
	}
	for _, l := range t.lives {
		if !l.Over {
			l.Ended = r.Duration
		}
	}
	return t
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

func (s *series) add(span snapshot.Range, now time.Duration) {
	if len(s.readings) == maxReadings {
		s.findSawtooth()
		s.thin()
	}
	s.readings = append(s.readings, reading{Range: span, clock: s.life.Allocations, frees: s.life.Frees, time: now})
}

// thin leaves the first reading, and one for each equal part of the clock so far.
func (s *series) thin() {
	start := s.readings[0].clock
	width := max((s.life.Allocations-start)/(maxReadings/2)+1, 1)
	kept := s.readings[:1]
	for _, r := range s.readings[1:] {
		r.merged = true
		if a := kept[len(kept)-1]; len(kept) > 1 && ((a.clock-start)/width >= (r.clock-start)/width || len(kept) > maxReadings*3/4) {
			r.Low = snapshot.Amount{Objects: min(a.Low.Objects, r.Low.Objects), Bytes: min(a.Low.Bytes, r.Low.Bytes)}
			r.High = snapshot.Amount{Objects: max(a.High.Objects, r.High.Objects), Bytes: max(a.High.Bytes, r.High.Bytes)}
			kept = kept[:len(kept)-1]
		}
		kept = append(kept, r)
	}
	s.readings = kept
}

// curveOf returns one measure of a series, on its process's own clock.
func curveOf(readings []reading, end int64, measure func(snapshot.Amount) int64) *curve {
	points := make([]point, len(readings))
	for i, r := range readings {
		points[i] = point{float64(r.clock), r.time, r.frees, measure(r.Low), measure(r.High), measure(r.Last)}
	}
	return newCurve(points, float64(end))
}

package findings

import (
	"math"
	"slices"
)

const (
	// Growth in this many steps is a leak. With fewer, but at least stepsToDoubt, it is too early to tell, unless the card is full.
	stepsToLeak  = 5
	stepsToDoubt = 3
	// An axis with fewer steps than this is divided in two only.
	stepsForThirds = 9
)

// verdictAfter returns what growth in so many steps comes to.
func (l *life) verdictAfter(steps int64) verdict {
	switch {
	case steps >= stepsToLeak || steps >= stepsToDoubt && l.failed:
		return growing
	case steps >= stepsToDoubt:
		return uncertain
	default:
		return level
	}
}

// growthBetweenSteps judges a series on the steps of its loop. No time enters the verdict.
func (s *series) growthBetweenSteps() growth {
	readings := s.untilLoopEnds()
	if s.loop.steps < stepsToDoubt || len(readings) == 0 {
		return growth{}
	}
	f := s.floorsOf(readings, 0)
	for i, r := range readings {
		step := float64(s.loop.stepAt(r.clock))
		f.byCount.points[i].x, f.bySize.points[i].x = step, step
	}
	g, from := s.riseBetweenSteps(f)
	if v := s.life.verdictAfter(min(s.loop.steps, s.allocated.Objects)); v > g.verdict && s.keepsEveryStep(readings) {
		g, from = growth{verdict: v, gain: s.allocated, steps: int(s.loop.steps), from: readings[0].time, until: readings[len(readings)-1].time}, s.loop.active.from
	}
	if g.verdict == level && s.loop.steps == stepsToDoubt && s.gainsEquallyInThree(f.byCount) {
		g, from = growth{verdict: uncertain, gain: s.held, steps: stepsToDoubt, from: readings[0].time, until: readings[len(readings)-1].time}, s.loop.active.from
	}
	g.verdict = min(g.verdict, s.verdictOfPhase(g, from, len(readings) < len(s.readings)))
	return g
}

// untilLoopEnds leaves out a release of most blocks after the last step has begun, as when a function returns.
func (s *series) untilLoopEnds() []reading {
	for i, r := range s.readings {
		if i > 0 && s.loop.stepAt(r.clock) == s.loop.steps && 2*r.Low.Bytes < s.readings[i-1].Last.Bytes {
			return s.readings[:i]
		}
	}
	return s.readings
}

// keepsEveryStep reports whether each step made as many blocks as the next, and none was ever freed during the loop.
// That needs no curve, so it holds however few ticks the loop has.
func (s *series) keepsEveryStep(readings []reading) bool {
	made, steps := s.allocated.Objects, s.loop.steps
	most := max(readings[len(readings)-1].Last.Objects, s.held.Objects)
	if len(readings) < len(s.readings) && steps >= stepsToLeak {
		most = max(most, s.readings[len(readings)].Burst.Objects)
	}
	if most < made || s.isState || s.loop.stepAt(s.active.to) < steps-1 {
		return false
	}
	seenIn := slices.CompactFunc(slices.Clone(readings), func(a, b reading) bool { return s.loop.stepAt(a.clock) == s.loop.stepAt(b.clock) })
	if len(seenIn) < stepsToDoubt && (steps < stepsToLeak || made%steps != 0 && made%(steps-1) != 0) {
		return false
	}
	rate := float64(made) / (float64(steps) - 0.5)
	return !slices.ContainsFunc(readings, func(r reading) bool {
		return math.Abs(float64(r.allocated.Objects)-rate*float64(s.loop.stepAt(r.clock))) > 1.5*rate
	})
}

// gainsEquallyInThree is for a loop of three steps, in which only the second has a floor that can be trusted.
func (s *series) gainsEquallyInThree(c *curve) bool {
	each := c.floor[c.at(1)]
	return each > 0 && c.floor[c.at(2)] == 2*each && s.held.Objects == 3*each
}

// riseBetweenSteps leaves out the site's first step, which fills what later steps reuse, and the loop's last step, whose
// temporaries are still in the floor. It also returns the clock at which the growth began.
func (s *series) riseBetweenSteps(whole floors) (best growth, from int64) {
	start, end := max(whole.byCount.points[0].x, 1), float64(s.loop.steps-1)
	f := floors{whole.byCount.between(start, end), whole.bySize.between(start, end)}
	if end-start < 1 {
		return best, 0
	}
	for i, window := range s.windows(start, end) {
		for _, c := range []*curve{f.byCount, f.bySize} {
			c.isShort = end-window.from < stepsForThirds
			r := c.riseFrom(window.from)
			v, steps := s.judgeSteps(c, r, window)
			if v <= best.verdict || i > 0 && (v != growing || c.isShort || !c.hasSettled(r, window.from, f.byCount)) {
				continue
			}
			best = growth{verdict: v, gain: whole.final(), from: c.points[r.first].time, until: whole.byCount.points[len(whole.byCount.points)-1].time}
			if best.isBuffer = c == f.bySize && f.byCount.staysLevel(window.from, r.steps); best.isBuffer {
				best.gain, best.steps = whole.buffer(), int(steps)
			} else {
				best.steps = int(min(s.steps(), best.gain.Objects))
			}
			if from = s.active.from; i > 0 {
				best.startFrom(f.at(r.first))
				from = s.readings[whole.byCount.at(window.from)].clock
				best.steps = min(best.steps, int(steps))
			}
		}
	}
	return best, from
}

// staysLevel reports whether a number of blocks grows far less often than their bytes do, or never beyond what it has been before.
func (c *curve) staysLevel(from float64, rises int) bool {
	return c.gain(from, c.end) < float64(rises)/2 || c.record[len(c.record)-1] <= c.record[c.at(from+(c.end-from)/4)]
}

// judgeSteps also returns how many steps the rise spans.
func (s *series) judgeSteps(c *curve, r rise, w window) (verdict, int64) {
	rises, previous := int64(0), w.from
	for i := r.first + 1; i <= r.last; i++ {
		if c.floor[i] > c.floor[i-1] && c.points[i].x > previous {
			rises, previous = rises+1, c.points[i].x
		}
	}
	// The two steps that were left out count too.
	steps := int64(c.end-w.from) + 2
	if rises < stepsToSuspect || r.finalPause > 2*r.longestPause || r.parts[len(r.parts)-1] == 0 {
		return level, steps
	}
	// A few rises at uneven distances may be a cache that meets new keys.
	if r.longestPause <= 2 || r.isRegular {
		rises += 2
	}
	switch {
	case r.keepsUp(w.share):
		return max(s.life.verdictAfter(min(rises, steps)), uncertain), steps
	case r.parts[len(r.parts)-1] >= steady*r.parts[0] && c.isLastPeak(r):
		return uncertain, steps
	default:
		return level, steps
	}
}

// largeShare is the share of what a process has in use from which growth matters, however briefly it has gone on.
const largeShare = 10

// verdictOfPhase returns the strongest verdict that the place of some growth in the whole run allows.
func (s *series) verdictOfPhase(g growth, from int64, isReleased bool) verdict {
	work, until := float64(s.life.Allocations), max(s.loop.active.to, s.active.to)
	share, after := float64(until-from)/work, 1-float64(until)/work
	switch {
	case g.verdict == level || isReleased && g.verdict == uncertain:
		return level
	case after > 0.5 || isReleased && after > finalShare && share < 0.5:
		return level // it prepared what the rest of the run works with, or was over long before the end
	case share >= leastShare:
		return growing
	case after > finalShare:
		return level
	case !isReleased && (s.life.failed || largeShare*g.gain.Bytes >= s.life.held[s.place()].Bytes):
		return growing
	case share >= finalShare && !isReleased:
		return uncertain
	default:
		return level
	}
}

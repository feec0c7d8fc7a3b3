package findings

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Steps is some steps of one process, with the least that each stack held during each. That floor leaves out the
// temporaries of a step, so the difference between two floors is what the steps between them kept.
type Steps struct {
	Process *event.Process
	Starts  []Start
	// Floors has only the stacks whose floor is not the same in all steps.
	Floors []Floor
}

// Start is the first tick after a step began. Steps are counted from 1.
type Start struct {
	Time time.Duration
	Step int64
}

// Floor is that of one stack, on one device and in one space.
type Floor struct {
	// Account is one of the stack's.
	Account *snapshot.Sample
	// Rises has the difference from the floor before, by position among the Starts.
	Rises map[int]snapshot.Amount
}

// StepsOf returns the steps of each process of a recording that has any.
func StepsOf(r *recording.Recording) (all []Steps) {
	if !repeatsAStack(r) {
		return nil
	}
	c := countSteps(r)
	if len(c.processes) == 0 {
		return nil
	}
	c.readFloors(r)
	for _, p := range c.processes {
		for _, t := range p.tracks {
			if len(t.rises) > 0 {
				p.Floors = append(p.Floors, Floor{t.account, t.rises})
			}
		}
		all = append(all, p.Steps)
	}
	return all
}

// repeatsAStack reports whether a recording can have steps.
func repeatsAStack(r *recording.Recording) bool {
	made := map[*stacks.Stack]int64{}
	for i := range r.Accounts {
		if a := &r.Accounts[i]; stacks.Synthetic(a.Origin) == nil {
			stack := r.Stacks.Stack(a.Stack)
			if made[stack] += a.Allocated.Objects; made[stack] >= stepsToDoubt {
				return true
			}
		}
	}
	return false
}

// span is the ticks, by number, that together cover one whole step. The first also has the end of the step before.
type span struct {
	Start
	first, last int
	lows        []low // by track, while the span is being read
}

// low is the least that a track has held in a span.
type low struct {
	whole, afterFirst snapshot.Amount
	// made is how many blocks the track had allocated after the span's first tick, and isAhead says that none was of the new step.
	made    int64
	isAhead bool
}

func least(a, b snapshot.Amount) snapshot.Amount {
	return snapshot.Amount{Objects: min(a.Objects, b.Objects), Bytes: min(a.Bytes, b.Bytes)}
}

func (c *stepCount) readFloors(r *recording.Recording) {
	c.rewind()
	lasts, number := make([]snapshot.Amount, len(r.Accounts)), 0
	for tick := range r.Ticks(recording.WithRanges) {
		c.count(tick)
		// Several origins can share a stack, and each has a range of its own.
		dips, moves := map[*track]snapshot.Amount{}, map[*track]snapshot.Amount{}
		for _, part := range tick.Ranges {
			if t := c.tracks[part.Account]; t != nil {
				dip, move := dips[t], moves[t]
				dip.Add(part.Low.Minus(lasts[part.Account]))
				move.Add(part.Last.Minus(lasts[part.Account]))
				dips[t], moves[t], lasts[part.Account] = dip, move, part.Last
			}
		}
		for _, p := range c.processes {
			p.openSpan(number)
		}
		for t, dip := range dips {
			dip.Add(t.level)
			t.level.Add(moves[t])
			for _, s := range t.in.open {
				l := &s.lows[t.position]
				l.whole, l.afterFirst = least(l.whole, dip), least(l.afterFirst, dip)
			}
		}
		for _, p := range c.processes {
			p.endTick(number)
		}
		number++
	}
}

func (p *stepper) openSpan(tick int) {
	if len(p.spans) == 0 || p.spans[0].first != tick {
		return
	}
	s := p.spans[0]
	s.lows = make([]low, len(p.tracks))
	for i, t := range p.tracks {
		s.lows[i].whole = t.level
	}
	p.spans, p.open = p.spans[1:], append(p.open, &s)
}

func (p *stepper) endTick(tick int) {
	for _, s := range p.open {
		if s.first == tick {
			for i, t := range p.tracks {
				l := &s.lows[i]
				l.afterFirst, l.made, l.isAhead = t.level, t.made, t.lead() == t.mostLead-t.perStep
			}
		}
		if s.last == tick {
			p.closeSpan(s)
		}
	}
	p.open = slices.DeleteFunc(p.open, func(s *span) bool { return s.last == tick })
}

func (p *stepper) closeSpan(s *span) {
	for i, t := range p.tracks {
		l := &s.lows[i]
		floor := l.whole
		// What a stack allocated late in the step before is a part of this step's floor. So leave out the
		// first tick if that is all it can have done: it has finished, or its turn in this step came later.
		if s.last > s.first && (l.made == t.total || l.isAhead && t.made > l.made) {
			floor = l.afterFirst
		}
		// If a stack has kept all its blocks, their number tells the floor even where no tick is near the step's start.
		if t.size > 0 && t.level.Objects == t.made && t.isRegular() {
			floor.Objects = min(max(t.mostLead+t.perStep*(s.Step-1), 0), t.made)
			floor.Bytes = floor.Objects * t.size
		}
		if len(p.Starts) > 0 && floor != t.floor {
			if t.rises == nil {
				t.rises = map[int]snapshot.Amount{}
			}
			t.rises[len(p.Starts)] = floor.Minus(t.floor)
		}
		t.floor = floor
	}
	p.Starts = append(p.Starts, s.Start)
}

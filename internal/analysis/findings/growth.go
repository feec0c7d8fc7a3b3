package findings

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

type verdict uint8

const (
	level verdict = iota
	// uncertain is still growing, but has not done so for long enough to tell.
	uncertain
	growing
)

const (
	// Growth needs this many steps. A loop that does nothing but allocate may
	// well be loading weights, and needs more than one among other work.
	stepsAmongWork = 5
	stepsAlone     = 7
	stepsToSuspect = 2
	// It must also last for this share of the process's work or time.
	leastShare = 0.2
	// In this last share of its work, a process may gather results or clean up.
	finalShare = 0.05
	// A warm-up that ends is this many times quicker than the leak after it.
	knee = 6
	// resolution is how late the end of a process can be noticed.
	resolution = 250 * time.Millisecond
)

// growth is the verdict on a series, with its evidence.
type growth struct {
	verdict
	gain        snapshot.Amount
	steps       int
	from, until time.Duration
	// isBuffer says that the bytes grow and the number of blocks does not. isAlone says that nothing was freed meanwhile.
	isBuffer, isAlone bool
	// inCells says that the steps are the cells of a notebook.
	inCells bool
}

// startFrom leaves out what was there before the growth. A buffer keeps its number of blocks, since each of them grew.
func (g *growth) startFrom(before snapshot.Amount) {
	if g.isBuffer {
		before.Objects = 0
	}
	g.gain = g.gain.Minus(before)
}

func objects(a snapshot.Amount) int64 { return a.Objects }
func bytes(a snapshot.Amount) int64   { return a.Bytes }

// window is a later part of a curve, with the share of its pace that growth must keep there.
type window struct{ from, share float64 }

// windows returns the whole of an axis first. The later parts alone show a leak that follows a warm-up at the same place.
func (s *series) windows(start, end float64) []window {
	if s.sawtooth.teeth > 0 || s.isCollected() && s.releases != nil {
		return []window{{start, steady}} // the last tooth is not a leak
	}
	return []window{{start, steady}, {start + (end-start)/2, linear}, {start + (end-start)*3/4, linear}}
}

// floors is a series's curves of blocks and of bytes. Both are judged: a few leaked bytes vanish among large
// sizes, and a buffer that is replaced by a larger one is always one block.
type floors struct{ byCount, bySize *curve }

func (s *series) floorsOf(readings []reading, end int64) floors {
	f := floors{curveOf(readings, end, objects), curveOf(readings, end, bytes)}
	// The last reading is from the middle of a step. What is left at the end is not, unless there was a clean-up.
	if 2*s.held.Objects >= readings[len(readings)-1].Last.Objects {
		f.byCount.endWith(s.held.Objects)
		f.bySize.endWith(s.held.Bytes)
	}
	return f
}

func (f floors) at(i int) snapshot.Amount {
	return snapshot.Amount{Objects: f.byCount.floor[i], Bytes: f.bySize.floor[i]}
}

func (f floors) final() snapshot.Amount { return f.at(len(f.byCount.floor) - 1) }

// buffer returns the final size of a constant number of blocks, without the old copies that they were replacing.
func (f floors) buffer() snapshot.Amount {
	i := len(f.byCount.floor) - 1
	for usual := f.byCount.floor[i/2]; usual > 0 && f.byCount.floor[i] > usual; {
		i--
	}
	return f.at(i)
}

// growthInWork judges a series whose steps are not known, by the shape of its curve over its process's work.
func (s *series) growthInWork() growth {
	readings, end := s.beforeCleanUp()
	if !risesAgain(readings) {
		return growth{}
	}
	f := s.floorsOf(readings, end)
	var best growth
	for i, window := range s.windows(f.byCount.points[0].x, f.byCount.end) {
		for _, c := range []*curve{f.byCount, f.bySize} {
			r := c.riseFrom(window.from)
			v := s.judge(c, r, window.share)
			if v <= best.verdict || i > 0 && (v != growing || !c.hasSettled(r, window.from, f.byCount)) {
				continue
			}
			best = growth{verdict: v, gain: f.final(), steps: r.steps, from: c.points[r.first].time, until: c.points[r.last].time}
			if best.isBuffer = c == f.bySize && f.byCount.riseFrom(window.from).stalled; best.isBuffer {
				best.gain = f.buffer()
			}
			if best.isAlone = !c.isAmongWork(r); i > 0 {
				best.startFrom(f.at(r.first))
			}
		}
	}
	if best.verdict != growing && s.sawtooth.teeth == 0 && !s.isState && len(s.life.loops) == 0 {
		best = s.growthInTime(readings, f.final(), best)
	}
	return best
}

// risesAgain reports whether a floor of some readings rises often enough to be judged. Most sites need no curves then.
func risesAgain(readings []reading) bool {
	floor, rises := readings[len(readings)-1].Last, 0
	for i := len(readings) - 2; i >= 0 && rises < stepsToSuspect; i-- {
		if before := least(readings[i].Last, least(readings[i+1].Low, floor)); before != floor {
			floor, rises = before, rises+1
		}
	}
	return rises >= stepsToSuspect
}

// isAmongWork reports whether the process also freed memory while a curve rose.
func (c *curve) isAmongWork(r rise) bool {
	return c.points[r.last].frees-c.points[r.first].frees >= int64(r.steps)
}

// growthInTime finds a straight line that a burst of other allocations hides,
// by taking up much of the process's clock.
func (s *series) growthInTime(readings []reading, gain snapshot.Amount, otherwise growth) growth {
	c := curveOf(readings, 0, objects)
	for i := range c.points {
		c.points[i].x = c.points[i].time.Seconds()
	}
	c.end = s.life.Ended.Seconds()
	r := c.riseFrom(c.points[0].x)
	first, last := c.points[r.first], c.points[r.last]
	if r.stepsAfterFree < stepsForQuarters || !r.isEven(linear) || last.time-first.time < max(resolution, (s.life.Ended-s.life.began)/2) {
		return otherwise
	}
	return growth{verdict: growing, gain: gain, steps: r.steps, from: first.time, until: last.time}
}

// beforeCleanUp leaves out a release of nearly everything at the very end, and
// returns the clock at which the rest stops.
func (s *series) beforeCleanUp() ([]reading, int64) {
	for i := len(s.readings) - 1; i > 0 && float64(s.readings[i].clock) >= (1-finalShare)*float64(s.life.Allocations); i-- {
		r, before := s.readings[i], s.readings[i-1]
		isLate := s.life.Ended-r.time <= max(resolution, time.Duration(finalShare*float64(s.life.Ended-s.life.began)))
		if isLate && r.Burst.Objects >= stepsAmongWork && 2*r.Burst.Objects > before.Last.Objects && 2*r.Last.Objects < before.Last.Objects {
			return s.readings[:i], r.clock
		}
	}
	return s.readings, s.life.Allocations
}

// hasSettled distinguishes a leak that follows a warm-up from a cache that fills ever
// more slowly, a short stretch of which also looks straight.
func (c *curve) hasSettled(r rise, from float64, byCount *curve) bool {
	start := c.points[0].x
	earlier := from - (c.end-start)/4
	pace := c.gain(from, c.end) / (c.end - from)
	if pace >= steady*c.gain(start, from)/(from-start) || r.isRegular {
		return true
	}
	// A few steps can look even by chance, so many are needed.
	paceBefore := c.gain(earlier, from) / (from - earlier)
	if pace >= linear*paceBefore {
		return max(float64(r.steps), byCount.gain(earlier, c.end)) >= stepsForQuarters
	}
	return paceBefore >= knee*pace && max(float64(r.steps), byCount.gain(from, c.end)) >= stepsForQuarters
}

func (s *series) judge(c *curve, r rise, share float64) verdict {
	first, last := c.points[r.first], c.points[r.last]
	if r.steps < stepsToSuspect || r.stalled || c.record[r.last] <= c.record[r.first] {
		return level
	}
	amongWork := c.isAmongWork(r)
	took, idle := last.time-first.time, s.life.Ended-last.time
	// The process's clock stands still while it computes with what it has. One
	// that was also freeing has run out of work instead, as a server does.
	if (!amongWork || s.isState) && idle > max(resolution, took/3) {
		return level
	}
	lived := s.life.Ended - s.life.began
	// A burst after the work is done can be most of the clock, and take no time.
	isBurst := !amongWork && first.frees >= stepsAmongWork && lived > resolution
	lasts := !isBurst && c.end-first.x >= leastShare*c.end || took > resolution && float64(took) >= leastShare*float64(lived)
	needed := stepsAlone
	if amongWork {
		needed = stepsAmongWork
	}
	isSteady := r.steps >= needed && r.keepsUp(share) && (amongWork || !s.isState)
	final := r.parts[len(r.parts)-1]
	isRecurring := slices.Min(r.parts) > 0 || r.stepsAfterFree >= stepsAmongWork
	switch {
	case lasts && isSteady:
		return growing
	case !lasts && isSteady && amongWork && c.end-first.x >= finalShare*c.end:
		return uncertain
	case lasts && final > 0 && (r.steps < needed || final >= steady*r.parts[0] && isRecurring) && c.isLastPeak(r):
		return uncertain
	default:
		return level
	}
}

// isLastPeak distinguishes growth from a cycle that happens to stop near its top.
func (c *curve) isLastPeak(r rise) bool {
	return c.floor[len(c.floor)-1] > c.record[c.at((c.points[r.first].x+c.end)/2)]
}

// growsEvenly judges a quantity that is read from outside, and so is noisier. It
// leaves the warm-up out, and wants a line that keeps some share of its early pace.
func growsEvenly(points []point, end, pace float64) (g growth, base int64) {
	if len(points) == 0 {
		return g, 0
	}
	c := newCurve(points, end)
	r := c.riseAfterWarmUp()
	if r.steps >= stepsAlone && r.isEven(pace) {
		gain := snapshot.Amount{Bytes: c.floor[r.last] - c.floor[r.first]}
		g = growth{verdict: growing, gain: gain, steps: r.steps, from: points[r.first].time, until: points[r.last].time}
	}
	return g, c.floor[r.first]
}

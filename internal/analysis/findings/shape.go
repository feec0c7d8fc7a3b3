package findings

import (
	"slices"
	"sort"
	"time"
)

// point is one reading of a curve. x is the axis that its shape is judged on.
type point struct {
	x         float64
	time      time.Duration
	frees     int64 // by the process so far
	low, high int64 // since the point before
	last      int64
}

// curve is a quantity over a run, in the form that verdicts need.
type curve struct {
	points []point
	// floor is, for each point, the least that is held from then on. Churn does
	// not move it. record is the most that was held until then.
	floor, record []int64
	end           float64 // of the axis
	// isShort says that its axis has too few units to be divided in three.
	isShort bool
}

func newCurve(points []point, end float64) *curve {
	c := &curve{points: points, floor: make([]int64, len(points)), record: make([]int64, len(points)), end: end}
	for i := len(points) - 1; i >= 0; i-- {
		if c.floor[i] = points[i].last; i+1 < len(points) {
			c.floor[i] = min(c.floor[i], points[i+1].low, c.floor[i+1])
		}
	}
	for i, p := range points {
		if c.record[i] = p.high; i > 0 {
			c.record[i] = max(p.high, c.record[i-1])
		}
	}
	return c
}

// endWith lowers the floor to what was left after the last point.
func (c *curve) endWith(left int64) {
	for i := len(c.floor) - 1; i >= 0 && c.floor[i] > left; i-- {
		c.floor[i] = left
	}
}

// between returns the part of a curve from the last point that is not after one place on the axis, until another place.
func (c *curve) between(from, to float64) *curve {
	a, b := c.at(from), c.at(max(from, to))+1
	return &curve{points: c.points[a:b], floor: c.floor[a:b], record: c.record[a:b], end: to}
}

// at returns the last point that is not after x, or the first.
func (c *curve) at(x float64) int {
	return max(sort.Search(len(c.points), func(i int) bool { return c.points[i].x > x })-1, 0)
}

// gain is how much the floor grows between two places on the axis.
func (c *curve) gain(from, to float64) float64 {
	return float64(c.floor[c.at(to)] - c.floor[c.at(from)])
}

// rise is how a curve's floor grows from some place on the axis to its end.
type rise struct {
	first, last    int // the points where it starts and where it last grows
	steps          int
	stepsAfterFree int // steps with a free since the one before
	// parts is the growth in equal parts of the axis. A part in which the curve
	// only returns to a level that it has had before counts as 0.
	parts []float64
	// stalled says that it has not grown for longer than it usually pauses.
	stalled bool
	// isRegular says that all pauses between steps are about as long.
	isRegular bool
	// longestPause is that between two steps, and finalPause is that after the last.
	longestPause, finalPause float64
}

// With few steps, chance alone would leave one of four parts empty.
const stepsForQuarters = 20

func (c *curve) riseFrom(from float64) rise {
	r := rise{first: c.at(from)}
	r.last = r.first
	longestPause, previous := 0.0, from
	var pauses []float64
	for i := r.first + 1; i < len(c.points); i++ {
		if c.floor[i] > c.floor[i-1] {
			if r.steps > 0 {
				pauses = append(pauses, c.points[i].x-previous)
			}
			if c.points[i].frees > c.points[r.last].frees {
				r.stepsAfterFree++
			}
			longestPause, previous = max(longestPause, c.points[i].x-previous), c.points[i].x
			r.last, r.steps = i, r.steps+1
		}
	}
	r.isRegular = len(pauses) > 0 && slices.Max(pauses) <= 1.25*slices.Min(pauses)
	span := c.end - from
	r.stalled = c.end-previous > max(0.15*span, 2*longestPause)
	r.longestPause, r.finalPause = longestPause, c.end-previous
	parts := 3
	if r.steps >= stepsForQuarters {
		parts = 4
	} else if c.isShort {
		parts = 2
	}
	for part := range parts {
		a, b := c.at(from+span*float64(part)/float64(parts)), c.at(from+span*float64(part+1)/float64(parts))
		if part == parts-1 {
			b = len(c.points) - 1
		}
		var growth float64
		if c.record[b] > c.record[a] {
			growth = float64(c.floor[b] - c.floor[a])
		}
		r.parts = append(r.parts, growth)
	}
	return r
}

// riseAfterWarmUp leaves out the first quarter of the axis.
func (c *curve) riseAfterWarmUp() rise {
	start := c.points[0].x
	return c.riseFrom(start + (c.end-start)/4)
}

// keepsUp reports whether every part grows, and the later ones by at least
// some share of the earlier ones.
func (r rise) keepsUp(share float64) bool {
	n := len(r.parts)
	early, late := r.parts[0]+r.parts[1], r.parts[n-2]+r.parts[n-1]
	return !r.stalled && slices.Min(r.parts) > 0 && late >= share*early && r.parts[n-1] >= 0.7*share*r.parts[0]
}

// isEven reports whether no part is far from the others, and the later ones keep some share of the early pace.
func (r rise) isEven(pace float64) bool {
	return r.keepsUp(pace) && slices.Max(r.parts) <= 3*slices.Min(r.parts)
}

// How much of its early pace growth must keep. A cache that fills slows down,
// and over a part of the run it does so less.
const (
	steady = 0.55
	linear = 0.8
)

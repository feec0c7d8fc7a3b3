package findings

import (
	"slices"
	"sort"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// residentGrowth also judges by work done, since a line that is straight in
// steps is bent in time if the steps slow down or the machine is shared.
func (l *life) residentGrowth(r *recording.Recording) (g growth, base int64) {
	if len(l.resident) == 0 {
		return g, 0
	}
	count, end := l.residentBeforeEnding(r)
	inTime := l.resident[:count]
	// Whoever asks for samples already suspects a leak, and the samples show what grows.
	pace := linear
	if r.Run.SamplesHost {
		pace = steady
	}
	if g, base = growsEvenly(inTime, end.Seconds(), pace); g.verdict == growing && 2*l.largestSetUp() >= g.gain.Bytes {
		return growth{}, base
	} else if g.verdict == growing {
		return g, base
	}
	// A process that frees little is loading, and one that has stopped growing has warmed up.
	if 2*l.Frees < l.Allocations || newCurve(inTime, end.Seconds()).riseFrom(inTime[0].x).stalled {
		return g, base
	}
	return growsEvenly(l.residentByWork[:count], float64(l.Allocations), pace)
}

// sampledGrowth is for a heap that grows in a few large steps, as Julia's does. Resident memory may then rise in any way,
// if one line's samples account for a good part of that and rise in most parts of the period, also near its end.
func (l *life) sampledGrowth(r *recording.Recording) (g growth, base int64) {
	if len(l.resident) == 0 {
		return g, 0
	}
	const parts, leastParts, leastPart = 6, 4, 0.03
	count, end := l.residentBeforeEnding(r)
	end-- // The exit frees all samples.
	points := l.resident[:count]
	c := newCurve(points, end.Seconds())
	rise := c.riseAfterWarmUp()
	gain, from := c.floor[rise.last]-c.floor[rise.first], points[rise.first].time
	if gain < leastHostGrowth {
		return g, 0
	}
	var inParts [parts][]*hostLine
	for n := range time.Duration(parts) {
		inParts[n] = hostLines(r, l.Process, hostPeriod{from + (end-from)*n/parts, from + (end-from)*(n+1)/parts}, false)
	}
	for i, line := range hostLines(r, l.Process, hostPeriod{from, end}, false) {
		var rising []int
		for n, lines := range inParts {
			if float64(lines[i].gain()) > leastPart*float64(line.gain()) {
				rising = append(rising, n)
			}
		}
		if len(rising) >= leastParts && slices.Max(rising) >= parts-2 && float64(line.gain()) >= mainShare*float64(gain) {
			return growth{verdict: growing, gain: snapshot.Amount{Bytes: gain}, steps: rise.steps, from: from, until: end}, c.floor[rise.first]
		}
	}
	return g, 0
}

// endingShare is the part of a run, as a divisor, in which a program may save its results and clean up after its last work on the GPU.
const endingShare = 4

// residentBeforeEnding returns how many readings to judge, and until when. The process stands still during the walk at its exit.
func (l *life) residentBeforeEnding(r *recording.Recording) (count int, end time.Duration) {
	end = l.Ended
	for _, c := range r.Censuses {
		if c.Process == l.Process && c.Occasion == holders.AtExit {
			end = min(end, c.Time)
		}
	}
	last := l.atLastAllocation()
	if last > 0 && endingShare*(end-l.resident[last].time) <= end-l.resident[0].time {
		return last, l.resident[last].time
	}
	return max(sort.Search(len(l.resident), func(i int) bool { return l.resident[i].time > end }), 1), end
}

// atLastAllocation returns the position of the first reading that no allocation follows, or -1.
func (l *life) atLastAllocation() int {
	return slices.IndexFunc(l.residentByWork, func(p point) bool { return p.x == float64(l.Allocations) })
}

// growthAfterAllocations returns how far resident memory rose after the last allocation on the GPU.
func (l *life) growthAfterAllocations() (rise int64) {
	if first := l.atLastAllocation(); first >= 0 {
		for _, p := range l.residentByWork[first:] {
			rise = max(rise, p.last-l.residentByWork[first].last)
		}
	}
	return rise
}

// largestSetUp returns the most that resident memory grew in one pause between
// two allocations, as when a program imports a library.
func (l *life) largestSetUp() (largest int64) {
	start := 0
	for i, p := range l.residentByWork {
		if p.x != l.residentByWork[start].x {
			start = i
		} else if p.x < float64(l.Allocations) {
			largest = max(largest, p.last-l.residentByWork[start].last)
		}
	}
	return largest
}

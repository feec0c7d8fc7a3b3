package findings

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	// A burst frees at least this many blocks, and half of what the stack holds.
	burstObjects = 10
	// A tooth is one build-up with its release. One that is too quick to be timed must be this large.
	quickBurstObjects = 32
	timedTooth        = 100 * time.Millisecond
)

// sawtooth is memory that builds up over many steps and is then freed at once.
type sawtooth struct {
	teeth   int
	largest snapshot.Amount
	period  time.Duration // of the largest
}

// releases counts the times that many of a series's blocks were freed at once, however they had built up.
type releases struct {
	count                     int
	largest, previous, latest snapshot.Amount
	// isUneven says that they differ in size. The latest does not count, because it may be a clean-up.
	isUneven bool
	// first and last are when they came, and allocated is how many blocks the series had made by the last.
	first, last time.Duration
	allocated   int64
	// leftSome says that some blocks were still in use after one of them.
	leftSome bool
}

func (r *reading) isRelease() bool {
	return r.Burst.Objects >= burstObjects && 2*r.Burst.Bytes >= r.High.Bytes
}

func (all *releases) add(r *reading) {
	if all.count++; all.count == 1 {
		all.first = r.time
	} else if all.count > 2 && all.latest.Objects != all.previous.Objects {
		all.isUneven = true
	}
	if r.Burst.Bytes > all.largest.Bytes {
		all.largest = r.Burst
	}
	all.previous, all.latest = all.latest, r.Burst
	all.last, all.allocated, all.leftSome = r.time, r.allocated.Objects, all.leftSome || r.Low.Objects > 0
}

// isCollected reports whether a series is in a language whose garbage collector frees GPU memory.
func (s *series) isCollected() bool {
	return s.language != stacks.Native && s.space != event.ObjectSpace
}

// stepsInTooth is how many steps' blocks must wait together before they count as freed late.
const stepsInTooth = 3

// lateFrees returns how much of a series waited to be freed, and reports whether that is worth a finding.
func (s *series) lateFrees() (saw sawtooth, ok bool) {
	if s.isSampled {
		return saw, false
	}
	var all releases
	if s.releases != nil {
		all = *s.releases
	}
	if !s.isCollected() && s.sawtooth.teeth > 0 {
		// Gradients build up in each backward pass, and are dropped together.
		return s.sawtooth, s.stack.Category != stacks.Gradients
	}
	if !s.isCollected() || all.count == 0 && s.seen.garbageShare == 0 {
		return saw, false
	}
	if saw = (sawtooth{teeth: all.count, largest: all.largest}); all.count > 1 {
		saw.period = (all.last - all.first) / time.Duration(all.count-1)
	}
	if s.isGarbage() {
		if s.seen.garbage.Bytes > saw.largest.Bytes {
			saw.largest = s.seen.garbage
		}
		return saw, true
	}
	if s.isState || !s.isSeveralSteps(float64(all.largest.Objects)/float64(s.allocated.Objects)) || s.isSeveralSteps(s.seen.referencedShare) {
		return saw, false
	}
	// Julia frees only when it collects, so one release and more blocks after it are enough.
	if s.language == stacks.Julia {
		return saw, all.count > 1 || s.allocated.Objects-all.allocated >= burstObjects
	}
	// Python frees at once unless there is a cycle. A list that is cleared on purpose is always as long, and ends up empty.
	return saw, all.count > 1 && (all.leftSome && all.isUneven || s.loop == nil && s.sawtooth.teeth > 0)
}

// findSawtooth looks among the readings that have not been merged.
func (s *series) findSawtooth() {
	var found sawtooth
	start := 0
	for i, r := range s.readings {
		if r.merged {
			start = i
			continue
		}
		if !r.isRelease() {
			continue
		}
		if buildsUp(s.readings[start : i+1]) {
			if found.teeth++; r.Burst.Bytes > found.largest.Bytes {
				found.largest, found.period = r.Burst, r.time-s.readings[start].time
			}
		}
		start = i
	}
	if found.teeth >= 2 {
		if found.teeth += s.sawtooth.teeth; s.sawtooth.largest.Bytes > found.largest.Bytes {
			found.largest, found.period = s.sawtooth.largest, s.sawtooth.period
		}
		s.sawtooth = found
	}
}

// buildsUp distinguishes a tooth from one step's buffers, which are all made, then used
// and then freed. The last reading has the burst.
func buildsUp(tooth []reading) bool {
	if len(tooth) < 4 {
		return false
	}
	first, last := tooth[0], tooth[len(tooth)-1]
	if duration := last.time - first.time; duration >= timedTooth {
		// The time between a quarter and three quarters full leaves pauses at either end out.
		var quarter, threeQuarters time.Duration = -1, last.time
		for _, r := range tooth[1:] {
			filled := r.High.Bytes - last.Low.Bytes
			if quarter < 0 && 4*filled >= last.Burst.Bytes {
				quarter = r.time
			}
			if 4*filled >= 3*last.Burst.Bytes {
				threeQuarters = r.time
				break
			}
		}
		// Blocks that are made at once can still fall into two ticks.
		isGradual := slices.ContainsFunc(tooth, func(r reading) bool { return quarter < r.time && r.time < threeQuarters })
		if quarter >= 0 && isGradual && 5*(threeQuarters-quarter) >= duration {
			return true
		}
	}
	otherFrees := tooth[len(tooth)-2].frees - first.frees
	return last.Burst.Objects >= quickBurstObjects && 2*otherFrees >= last.Burst.Objects
}

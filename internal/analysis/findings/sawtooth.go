package findings

import (
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/model/snapshot"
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

// findSawtooth looks among the readings that have not been merged.
func (s *series) findSawtooth() {
	var found sawtooth
	start := 0
	for i, r := range s.readings {
		if r.merged {
			start = i
			continue
		}
		if r.Burst.Objects < burstObjects || 2*r.Burst.Bytes < r.High.Bytes {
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

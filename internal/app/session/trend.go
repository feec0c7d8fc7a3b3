package session

import (
	"math"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/holders"
)

const (
	// A rise is worth a walk once it is 1/riseShare of the level.
	riseShare = 16
	// Memory that is still rising is not walked until it has settled, unless it goes on rising for long.
	settledAfter, longestRise = 100 * time.Millisecond, time.Second
	// A walk near the peak waits for memory to come back to its highest level. What counts as near grows from
	// leastSlack to mostSlack of that level, over 1/patienceShare of the process's age or leastPatience.
	leastSlack, mostSlack        = 1.0 / 32, 1.0 / 4
	patienceShare, leastPatience = 8, 2 * time.Second
	// Growth is memory that the last walk did not see, and that stays for a whole window. A window is
	// 1/windowShare of the process's age, or shortestWindow.
	windowShare, shortestWindow = 16, time.Second
	// Any growth is worth a walk after 1/staleShare of the process's age.
	staleShare = 4
	// leastHostRise is more than the shim's shared memory, which becomes resident page by page.
	leastHostRise = 16 << 20
)

// trend follows the memory of one process, and says when its heap is worth a walk. It has no clock of its own.
type trend struct {
	began, walkedAt time.Duration

	high   int64 // the highest level that has been seen
	roseAt time.Duration
	// missedSince is when the census near the peak fell behind high. It is 0 while it has not.
	missedSince time.Duration

	// These are the least that was unseen in the last window, and in this one so far. Activations do not stay that long.
	growth, lowest int64
	windowEnds     time.Duration

	// followsHost says that a rise of resident memory is worth a walk too, which weighs Python's containers.
	followsHost              bool
	resident, residentAtWalk int64
}

func isRise(from, to int64) bool { return to > from+from/riseShare }

// observe takes the level at some time, and returns the occasion for a walk, or "".
func (t *trend) observe(now time.Duration, level analyzer.Level) holders.Occasion {
	if t.windowEnds == 0 {
		t.began = now
		t.openWindow(now)
	}
	// The growth falls too, because a walk that ends has seen it.
	t.lowest, t.growth = min(t.lowest, level.Unseen), min(t.growth, level.Unseen)
	if now >= t.windowEnds {
		t.growth = t.lowest
		t.openWindow(now)
	}
	if t.resident = level.Resident; level.Used > t.high {
		t.high, t.roseAt = level.Used, now
	}
	if !isRise(level.AtPeakCensus, t.high) {
		t.missedSince = 0
	} else if t.missedSince == 0 {
		t.missedSince = now
	}
	switch {
	case level.Ending:
		return ""
	case t.isHigh(now, level) && (now-t.roseAt >= settledAfter || now-t.missedSince >= longestRise):
		return holders.NearPeak
	case t.followsHost && isRise(t.residentAtWalk, t.resident) && t.resident > t.residentAtWalk+leastHostRise:
		return holders.OnGrowth
	// The walk near the peak that is about to come will show the growth too.
	case t.missedSince != 0 && t.impatience(now) < 1:
		return ""
	case t.growth > (level.Used+level.Preexisting)/riseShare || t.growth > 0 && now-t.walkedAt >= (now-t.began)/staleShare:
		return holders.OnGrowth
	default:
		return ""
	}
}

// isHigh reports whether a walk would give a better census near the peak.
func (t *trend) isHigh(now time.Duration, level analyzer.Level) bool {
	slack := leastSlack + (mostSlack-leastSlack)*t.impatience(now)
	return isRise(level.AtPeakCensus, level.Used) && float64(level.Used) >= (1-slack)*float64(t.high)
}

// impatience rises from 0 to 1 while a walk near the peak is due.
func (t *trend) impatience(now time.Duration) float64 {
	return min(float64(now-t.missedSince)/float64(max(leastPatience, (t.missedSince-t.began)/patienceShare)), 1)
}

func (t *trend) openWindow(now time.Duration) {
	t.lowest, t.windowEnds = math.MaxInt64, now+max(shortestWindow, (now-t.began)/windowShare)
}

// noteWalk is called as a walk begins.
func (t *trend) noteWalk(now time.Duration, occasion holders.Occasion) {
	if occasion == holders.NearPeak {
		t.missedSince = 0
	}
	t.walkedAt, t.growth, t.residentAtWalk = now, 0, t.resident
	t.openWindow(now)
}

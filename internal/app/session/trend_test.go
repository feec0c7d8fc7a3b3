package session

import (
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/holders"
)

type walked struct {
	at       time.Duration
	occasion holders.Occasion
	used     int64
}

// walksOf returns the walks that a program would get if they cost nothing.
func walksOf(duration time.Duration, used func(seconds float64) int64) (all []walked) {
	var t trend
	var level analyzer.Level
	var seen int64
	for now := time.Millisecond; now < duration; now += 23 * time.Millisecond {
		// The program frees what it held during its first five seconds, and starts again in another account.
		if now > 5*time.Second && now < 5*time.Second+23*time.Millisecond {
			seen = 0
		}
		level.Used = used(now.Seconds())
		level.Unseen = max(level.Used-seen, 0)
		if occasion := t.observe(now, level); occasion != "" {
			t.noteWalk(now, occasion)
			seen = level.Used
			if all = append(all, walked{now, occasion, level.Used}); occasion == holders.NearPeak {
				level.AtPeakCensus = level.Used
			}
		}
	}
	return all
}

// training is 1000 bytes of weights, and up to 1000 of activations.
func training(seconds, period float64) int64 { return 1000 + int64(seconds/period*1000)%1000 }

func TestWhenARunningProcessIsWalked(t *testing.T) {
	for name, c := range map[string]struct {
		used func(seconds float64) int64
		most int
		// Some walk must see so much, and the last must come after lastAfter.
		high      int64
		lastAfter time.Duration
	}{
		"steady":          {func(float64) int64 { return 1000 }, 2, 1000, 5 * time.Second},
		"short steps":     {func(s float64) int64 { return training(s, 0.3) }, 12, 1880, 0},
		"very long steps": {func(s float64) int64 { return training(s, 20) }, 200, 1880, 0},
		"a slow leak":     {func(s float64) int64 { return 1_000_000 + int64(s) }, 60, 1_002_500, 40 * time.Minute},
		"a fast leak":     {func(s float64) int64 { return int64(s * 1000) }, 150, 3_300_000, 55 * time.Minute},
		"a leak below an early peak": {func(s float64) int64 {
			if s < 5 {
				return 1_000_000
			}
			return 1000 + int64(s)
		}, 60, 1_000_000, 40 * time.Minute},
	} {
		all, high := walksOf(time.Hour, c.used), int64(0)
		for _, w := range all {
			high = max(high, w.used)
		}
		if len(all) > c.most || high < c.high || all[len(all)-1].at < c.lastAfter {
			t.Errorf("%s: %d walks saw at most %d bytes, and the last was %+v", name, len(all), high, all[len(all)-1])
		}
	}
}

func TestAnAllowanceKeepsWalksToTheirShare(t *testing.T) {
	a, start := allowance{share: backgroundShare}, time.Now()
	var walking time.Duration
	for now := start; now.Sub(start) < time.Hour; now = now.Add(time.Second) {
		if a.allows(now, walksAhead) {
			a.spend(now, time.Second)
			walking += time.Second
		}
	}
	if share := time.Hour / backgroundShare; walking < share || walking > share+walksAhead+time.Second {
		t.Errorf("walks took %v of an hour", walking)
	}
}

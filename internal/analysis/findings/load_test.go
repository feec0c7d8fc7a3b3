package findings_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/model/event"
)

// load is a busy machine. It slows the program by a factor that drifts, and stops it now and then. That moves every tick.
type load struct {
	*rand.Rand
	factor float64
}

func (l *load) slowdown() float64 {
	if l == nil {
		return 1
	}
	l.factor = min(max(l.factor+l.NormFloat64()/4, 1), 4)
	return l.factor
}

func (l *load) stall(s *simulation) {
	if l == nil || l.IntN(300) > 0 {
		return
	}
	s.now += time.Duration(l.Int64N(int64(60 * time.Millisecond)))
	s.analyzer.Apply(&event.Event{Op: event.Clock, Total: uint64(s.now)})
	if s.pace.Due(s.now, false) {
		s.tick()
	}
}

func TestLoadChangesNoVerdict(t *testing.T) {
	t.Parallel()
	for _, s := range slices.Concat(healthy, leaks, spreadGrowth, lateFrees, models) {
		t.Run(s.name, func(t *testing.T) {
			for seed := range uint64(4) {
				busy := &load{rand.New(rand.NewPCG(seed, 2)), 2}
				s.wantIn(t, recordUnder(t, busy, lengths[0], 0, s.run), fmt.Sprint("load ", seed))
			}
		})
	}
}

package query

import (
	"iter"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// Ticks yields the changes and progress of all recordings in order of time. Each
// recording is timed from its own start. It reuses the tick.
func (j *Job) Ticks() iter.Seq[*snapshot.Tick] {
	type cursor struct {
		tick               *snapshot.Tick
		next               func() (*snapshot.Tick, bool)
		first, firstOfHost uint32
	}
	return func(yield func(*snapshot.Tick) bool) {
		var open []*cursor
		for n, r := range j.Recordings {
			next, stop := iter.Pull(r.Ticks(recording.WithoutRanges))
			defer stop()
			if tick, ok := next(); ok {
				open = append(open, &cursor{tick, next, uint32(j.firstAccount[n]), j.firstHostAccount[n]})
			}
		}
		for len(open) > 0 {
			earliest := 0
			for i, c := range open {
				if c.tick.Time < open[earliest].tick.Time {
					earliest = i
				}
			}
			c := open[earliest]
			for i := range c.tick.Changes {
				c.tick.Changes[i].Account += c.first
			}
			for i := range c.tick.HostChanges {
				c.tick.HostChanges[i].Account += c.firstOfHost
			}
			if !yield(c.tick) {
				return
			}
			if c.tick, _ = c.next(); c.tick == nil {
				open = slices.Delete(open, earliest, earliest+1)
			}
		}
	}
}

// Over yields what was held at each of the times, which must be in order. It reads the timeline once.
func (j *Job) Over(layer snapshot.Layer, times ...time.Duration) iter.Seq2[time.Duration, View] {
	return func(yield func(time.Duration, View) bool) {
		accounts := snapshot.Emptied(j.Accounts)
		for tick := range j.Ticks() {
			for ; len(times) > 0 && tick.Time > times[0]; times = times[1:] {
				if !yield(times[0], j.withEvidence(ViewOf(accounts, layer, j.Stacks), accounts, nil)) {
					return
				}
			}
			if len(times) == 0 {
				return
			}
			tick.Apply(accounts)
		}
		for _, t := range times {
			if !yield(t, j.withEvidence(ViewOf(accounts, layer, j.Stacks), accounts, nil)) {
				return
			}
		}
	}
}

// Life is how far a process has come on the timeline.
type Life struct {
	snapshot.Progress
	// Ended is when its teardown began. It means nothing unless Over is set.
	Ended time.Duration
}

// Advance takes the process's part of the next tick. A process that allocates again had not really ended.
func (l *Life) Advance(p snapshot.Progress, now time.Duration) {
	if p.Over && (!l.Over || p.Allocations > l.Allocations) {
		l.Ended = now
	}
	l.Progress = p
}

// Ends returns when the teardown began for each process that has ended.
func (j *Job) Ends() map[*event.Process]time.Duration {
	lives, ends := map[*event.Process]Life{}, map[*event.Process]time.Duration{}
	for tick := range j.Ticks() {
		for _, p := range tick.Progress {
			l := lives[p.Process]
			l.Advance(p, tick.Time)
			lives[p.Process] = l
		}
	}
	for process, l := range lives {
		if l.Over {
			ends[process] = l.Ended
		}
	}
	return ends
}

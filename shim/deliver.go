package shim

// #include "channel.h"
import "C"

import (
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// cursor is one process's place in a round of reading.
type cursor struct {
	*process
	ended bool
	next  uint64 // the order of the record that its ring has peeked at
	quota int    // bounds a round, whatever the process writes into its ring
}

func (t *tracer) Interject(do func()) { t.backlog.Add(t.nextOrder(), func(source.Sink) { do() }) }

// deliver merges what all rings hold up to this moment. In the last round no
// unfinished record is waited for.
func (t *tracer) deliver(sink source.Sink, last bool) {
	t.rules.ResumeReadings()
	t.mu.Lock()
	cut := t.nextOrder()
	t.cut = cut
	all := make([]cursor, len(t.processes))
	for i, p := range t.processes {
		all[i] = cursor{process: p, ended: p.endedAt != 0, quota: C.RING_WORDS}
	}
	t.mu.Unlock()

	step := func(c *cursor) (more bool) {
		c.next, more = c.ring.peek(c.ended || last)
		c.quota--
		return more && c.quota > 0 && (c.next < cut || c.ended)
	}
	var ready []*cursor
	for i := range all {
		if step(&all[i]) {
			ready = append(ready, &all[i])
		}
	}
	for len(ready) > 0 {
		first := 0
		for i, c := range ready {
			if c.next < ready[first].next {
				first = i
			}
		}
		t.deliverRecord(sink, ready[first], cut)
		if !step(ready[first]) {
			ready[first] = ready[len(ready)-1]
			ready = ready[:len(ready)-1]
		}
	}
	t.backlog.Deliver(sink, cut)

	now := time.Now()
	for _, c := range all {
		c.ring.finishRound(now)
	}
	t.retire(all)
	t.reportLosses(sink)
}

func (t *tracer) deliverRecord(sink source.Sink, c *cursor, cut uint64) {
	if t.call.Decode(c.ring.record) != nil || t.call.PID != c.PID {
		t.malformed++
	} else if left := c.exitingAt.Load(); left == 0 || c.next < left {
		t.backlog.Deliver(sink, min(c.next, cut))
		t.idleness.NoteCall()
		sink.Call(&t.call)
	}
	c.ring.advance()
}

// obstacles explains, by the shim's enum obstacle, why a process did not connect.
var obstacles = [C.OBSTACLES]string{
	C.OBSTACLE_UNKNOWN:     "could not connect to vramprof, perhaps because it changed its user or root folder",
	C.OBSTACLE_DESCRIPTORS: "had too many open files to connect to vramprof (see ulimit -n)",
	C.OBSTACLE_MEMORY:      "had no address space left for the shim (see ulimit -v)",
}

func (t *tracer) reportLosses(sink source.Sink) {
	lost := word64(&t.header.lost_records).Load()
	sink.Lost(lost + t.malformed)
	if lost > 0 {
		sink.Warn(source.AnyProcess, warnings.MissedCalls.New("a thread never finished reporting a call, perhaps because a signal handler called longjmp, "+
			"so its process's later calls were lost").WithFix(useEBPF))
	}
	for i, obstacle := range obstacles {
		if word32(&t.header.obstacles[i]).Load() != 0 {
			sink.Warn(source.AnyProcess, warnings.MissedCalls.New("a process %s, and its calls were not seen", obstacle).WithFix(useEBPF))
		}
	}
	if word32(&t.header.lost_samples).Load() != 0 {
		sink.Warn(source.AnyProcess, warnings.HostNotSampled.New("the shim had no room for some samples, so host memory is too low"))
	}
	if t.malformed > 0 {
		sink.Warn(source.AnyProcess, warnings.MissedCalls.New("a program overwrote the shim's records, and some were dropped"))
	}
}

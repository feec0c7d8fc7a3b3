package source

import (
	"time"

	"github.com/vramprof/vramprof/internal/binary/unwind"
)

// NoteForkTime reads the start time of a child that was not stopped at its fork.
func (t *Tracee) NoteForkTime() {
	if stat, err := Stat(t.PID); err == nil {
		t.compilers.ForkedAt(time.Now().Add(-time.Duration(TicksSinceBoot()-stat.Starttime) * ClockTick))
	}
}

// rule returns how to unwind the frame at an address. It also looks up the name of generated code, because that
// code may be gone later.
func (t *Tracee) rule(order uint64, pc uint64) unwind.Rule {
	rule := t.Space().Rule(pc)
	if m := t.Space().Find(pc); m == nil || !m.Generated() {
		return t.compilers.Rule(pc, rule)
	}
	answer := t.compilers.Generated(t.Memory, pc)
	t.backlog.Add(order, func(Sink) { t.Generated.Learn(pc, answer) })
	if answer.Rule.Kind != unwind.Unknown {
		return answer.Rule
	}
	return rule
}

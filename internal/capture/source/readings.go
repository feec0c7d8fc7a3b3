package source

import (
	"time"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// Occasion says why NVML was read for one process.
type Occasion uint8

// Except for AtAttach, a thread of the process waits during the reading.
const (
	AtAttach Occasion = iota
	AtTeardown
	AtExit
	AtFailure
	BeforeContext
	AfterContext
)

// Reading is what NVML said on such an occasion.
type Reading struct {
	Occasion Occasion
	Thread   uint32 // the one that failed, or that makes a context
	Usage    gpu.Usage
}

// Programs can fail, or retain and release a context, thousands of times in a loop. So readings are rate
// limited: each one costs some time from a budget, which allows bursts of readingsAhead. Each kind of call has
// its own budget, so that an allocator's failed attempts to get an arena cannot use up the reading for its
// final out-of-memory error.
const (
	readingsAhead    = 2 * time.Second
	leastReadingCost = 100 * time.Millisecond
)

type budgetKey struct {
	op       calls.Op
	occasion Occasion
}

type readings struct {
	env        []string // as CUDA read it, or nil
	spentUntil map[budgetKey]time.Time
	exiting    bool
}

// Measure serves a thread that waits at a hook with calls.Measures.
func (t *Tracee) Measure(order uint64, op calls.Op, thread uint32, returned bool) {
	t.initialised = true // the call shows it, even where cuInit has no hook
	r := Reading{Occasion: AtFailure, Thread: thread}
	if op.MakesContext() && returned {
		r.Occasion = AfterContext
	} else if op.MakesContext() {
		r.Occasion = BeforeContext
	}
	if !t.read(order, op, r) {
		t.rules.PauseReadings(t.PID, op)
	}
}

// ReadAtAttach reads how much memory a preexisting process has, once its hooks are in place. unmute lets the
// process report its calls, and returns the order from which it does.
//
// A thread that then makes a call waits for the reading, so that no allocation is
// both in NVML's figure and reported. If NVML is slow, a few allocations may be
// in neither instead, which is better than a long pause.
func (t *Tracee) ReadAtAttach(unmute func() (order uint64)) {
	const longestPause = 20 * time.Millisecond
	t.initialised = true // CUDA may have been initialized before the attach
	if t.Usage == nil {
		t.readSettings(unmute())
		return
	}
	r, slow := Reading{Occasion: AtAttach}, true
	// The first reading may have to start NVML.
	for try := 0; try < 2 && slow; try++ {
		began := time.Now()
		r.Usage = t.Usage(t.readings.env)
		slow = time.Since(began) > longestPause
	}
	order := unmute()
	if !slow {
		r.Usage = t.Usage(t.readings.env)
	}
	t.backlog.Add(order, func(s Sink) { s.Usage(t.PID, r) })
	t.readSettings(order)
}

// readBeforeTeardown takes what may be the last reading, and in a short process
// the only one. The runtime's own release at exit is too late for that, since by
// then the driver may have shut down.
func (t *Tracee) readBeforeTeardown(order uint64, op calls.Op) {
	switch {
	case t.readings.exiting:
	case op == calls.BeginExit:
		t.readings.exiting = t.read(order, op, Reading{Occasion: AtExit})
	default:
		t.read(order, op, Reading{Occasion: AtTeardown})
	}
}

// read reports whether NVML was asked.
func (t *Tracee) read(order uint64, op calls.Op, r Reading) bool {
	began, key := time.Now(), budgetKey{op, r.Occasion}
	until := t.readings.spentUntil[key]
	if t.Usage == nil || !t.initialised || until.After(began.Add(readingsAhead)) {
		return false
	}
	if until.Before(began) {
		until = began
	}
	r.Usage = t.Usage(t.readings.env)
	if r.Occasion != BeforeContext && r.Occasion != AfterContext {
		t.readSettings(order)
	}
	t.readings.spentUntil[key] = until.Add(max(leastReadingCost, gpu.PauseAfter(time.Since(began))))
	t.backlog.Add(order, func(s Sink) { s.Usage(t.PID, r) })
	return true
}

package session

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/capture/decode"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// pipeline turns the calls of some processes into a recording.
type pipeline struct {
	// These belong to the readCalls goroutine.
	*decode.Decoder
	analyzer       analyzer.Analyzer
	started        time.Time
	now            time.Duration
	pace           recording.Pace
	ticks          []*snapshot.Tick // not recorded yet
	hasUrgentEvent bool
	awaited        []chan struct{} // are closed once those ticks are recorded
	// refusedAt is when pace last refused a tick. It need not be asked again until the clock moves.
	refusedAt  time.Duration
	lostBefore uint64 // the agent's count of lost records when the process started
	trends     map[*event.Process]*trend

	run      recording.Run
	table    symbolizer.Table
	recorded atomic.Int64 // bytes

	// symbolizing is the engine's lock. It guards the fields below.
	symbolizing *sync.Mutex
	symbolizer  *symbolizer.Symbolizer
	writer      *recording.Writer
	// encodeErr is why the recording could not be encoded. The recording cannot continue after that.
	encodeErr error
	closed    bool
}

// state is the state of a pipeline at one moment.
type state struct {
	*pipeline
	snapshot *snapshot.Snapshot
	revision uint64 // of the snapshot
	status   snapshot.Status
	at       time.Duration
	walkers  []*source.Walker
	// newTicks has the unrecorded ticks up to this moment. A state without any is not recorded.
	newTicks []*snapshot.Tick
	awaited  []chan struct{}
	// draft says that the only tick is a preview, which the next state replaces.
	draft, final bool
	exit         *recording.Exit
}

func (e *engine) newPipeline() *pipeline {
	p := &pipeline{started: time.Now(), run: e.run, symbolizing: &e.symbolizing, refusedAt: -1, trends: map[*event.Process]*trend{}}
	p.run.Started = p.started.UnixNano()
	p.Decoder = decode.New(p.apply, &p.table, sync.OnceValue(e.gpus.inventory))
	p.symbolizer, p.writer = symbolizer.New(&p.table, e.files), recording.NewWriter(p.run)
	return p
}

// apply runs for every event, so it must be fast.
func (p *pipeline) apply(e *event.Event) {
	p.analyzer.Apply(e)
	p.hasUrgentEvent = p.hasUrgentEvent || e.Op == event.Fail || e.Op == event.Exit || e.Op == event.EndWalk
	if p.refusedAt == p.now || !p.analyzer.Due() {
		return
	}
	if p.pace.Due(p.now, true) {
		p.setClock()
		p.tick()
	} else {
		p.refusedAt = p.now
	}
}

func (p *pipeline) setClock() {
	p.now = time.Since(p.started)
	p.analyzer.Apply(&event.Event{Op: event.Clock, Total: uint64(p.now)})
}

// readResident reads the resident host memory of the processes that use a GPU, and reports whether there are
// any.
func (p *pipeline) readResident() bool {
	users := p.Users()
	for _, user := range users {
		if proc, err := procfs.NewProc(int(user.PID)); err == nil {
			if statm, err := proc.Statm(); err == nil {
				p.analyzer.Apply(&event.Event{Op: event.Resident, Process: user, Size: statm.Resident * uint64(os.Getpagesize())})
			}
		}
	}
	return len(users) > 0
}

// advance adds a tick if one is due. update says that the state is about to be published.
func (p *pipeline) advance(update bool) {
	p.pace.Reckon(p.recorded.Load())
	if p.pace.Due(p.now, update) || update && (len(p.ticks) > 0 || p.hasUrgentEvent && p.pace.DueForNews(p.now)) {
		p.tick()
	}
}

func (p *pipeline) tick() {
	t := p.analyzer.Tick()
	p.pace.Spend(t)
	p.ticks, p.hasUrgentEvent = append(p.ticks, t), false
}

// recordSoon makes a tick, and returns a channel that is closed once the recording has it.
func (p *pipeline) recordSoon() chan struct{} {
	p.setClock()
	p.tick()
	recorded := make(chan struct{})
	p.awaited = append(p.awaited, recorded)
	return recorded
}

// current returns the current state, for a reader that does not record it.
func (p *pipeline) current() state {
	p.Exceed(p.analyzer.Exceeded()...)
	if p.analyzer.HasLostLabels() {
		p.NoteLostLabels()
	}
	return state{pipeline: p, snapshot: p.analyzer.Snapshot(), revision: p.analyzer.Revision(), status: p.Status(), at: p.now, walkers: p.walkers()}
}

// take returns the present state with the ticks, which must then be recorded.
func (p *pipeline) take() state {
	s := p.current()
	s.newTicks, p.ticks = p.ticks, nil
	s.awaited, p.awaited = p.awaited, nil
	return s
}

// peek returns the current state as a draft, for when the recording's size budget allows no new tick.
func (p *pipeline) peek() state {
	s := p.current()
	s.newTicks, s.draft = []*snapshot.Tick{p.analyzer.Peek()}, true
	return s
}

// finish returns the last state.
func (p *pipeline) finish() state {
	p.setClock()
	p.analyzer.Apply(&event.Event{Op: event.Finish})
	p.tick()
	s := p.take()
	s.final = true
	return s
}

// record returns what to append to the recording's file.
func (s state) record() ([]byte, error) {
	s.symbolizer.Update()
	if len(s.newTicks) == 0 || s.encodeErr != nil {
		return nil, s.encodeErr
	}
	update := recording.Update{Ticks: s.newTicks, Snapshot: s.snapshot, Status: s.status, Stacks: s.symbolizer.Set, Final: s.final, Exit: s.exit}
	if s.draft {
		return s.writer.Draft(update)
	}
	var data []byte
	data, s.encodeErr = s.writer.Encode(update)
	s.recorded.Add(int64(len(data)))
	return data, s.encodeErr
}

// history returns what has been recorded so far.
func (p *pipeline) history() *recording.Recording {
	p.symbolizing.Lock()
	recorded := p.writer.Freeze()
	p.symbolizing.Unlock()
	return recorded()
}

// copyStacks adds the new symbolized stacks to a set. The caller must hold the symbolizing lock.
func (p *pipeline) copyStacks(to *stacks.Set) {
	to.AddFrom(p.symbolizer.Set, to.Len())
}

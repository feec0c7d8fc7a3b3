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
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// pipeline takes some processes from their calls to a recording.
type pipeline struct {
	// These belong to the pump.
	*decode.Decoder
	analyzer analyzer.Analyzer
	started  time.Time
	now      time.Duration
	pace     recording.Pace
	ticks    []*snapshot.Tick // that have yet to be recorded
	hasNews  bool
	// refusedAt is when the pace last refused a tick, which holds until the clock moves.
	refusedAt  time.Duration
	lostBefore uint64 // the agent's count of lost records when the process started

	run      recording.Run
	table    symbolizer.Table
	recorded atomic.Int64 // bytes

	// naming is the engine's lock, which the rest need.
	naming *sync.Mutex
	namer  *symbolizer.Symbolizer
	writer *recording.Writer
	// broken is why the recording could not be encoded, after which it cannot go on.
	broken error
	closed bool
}

// state is a moment of a pipeline.
type state struct {
	*pipeline
	snapshot *snapshot.Snapshot
	status   snapshot.Status
	at       time.Duration
	// leadUp has the ticks up to this very moment. Without any, it is not recorded.
	leadUp []*snapshot.Tick
	// draft says that the one tick was only peeked at.
	draft, final bool
	exit         *recording.Exit
}

func (e *engine) newPipeline() *pipeline {
	p := &pipeline{started: time.Now(), run: e.run, naming: &e.naming, refusedAt: -1}
	p.run.Started = p.started.UnixNano()
	p.Decoder = decode.New(p.apply, &p.table, sync.OnceValue(e.gpus.inventory))
	p.namer, p.writer = symbolizer.New(&p.table, e.files), recording.NewWriter(p.run)
	return p
}

// apply is on the path of every event.
func (p *pipeline) apply(e *event.Event) {
	p.analyzer.Apply(e)
	p.hasNews = p.hasNews || e.Op == event.Fail || e.Op == event.Exit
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

// readResident reports whether any process is using a GPU.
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

// advance ticks if that is due. update says that the state is about to be taken.
func (p *pipeline) advance(update bool) {
	p.pace.Reckon(p.recorded.Load())
	if p.pace.Due(p.now, update) || update && (len(p.ticks) > 0 || p.hasNews && p.pace.DueForNews(p.now)) {
		p.tick()
	}
}

func (p *pipeline) tick() {
	t := p.analyzer.Tick()
	p.pace.Spend(t)
	p.ticks, p.hasNews = append(p.ticks, t), false
}

// look returns the present state, for a reader who records nothing.
func (p *pipeline) look() state {
	p.Exceed(p.analyzer.Exceeded()...)
	return state{pipeline: p, snapshot: p.analyzer.Snapshot(), status: p.Status(), at: p.now}
}

// take returns the present state with the ticks, which must then be recorded.
func (p *pipeline) take() state {
	s := p.look()
	s.leadUp, p.ticks = p.ticks, nil
	return s
}

// peek returns the present state for a recording that cannot afford a tick.
func (p *pipeline) peek() state {
	s := p.look()
	s.leadUp, s.draft = []*snapshot.Tick{p.analyzer.Peek()}, true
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
	s.namer.Update()
	if len(s.leadUp) == 0 || s.broken != nil {
		return nil, s.broken
	}
	update := recording.Update{Ticks: s.leadUp, Snapshot: s.snapshot, Status: s.status, Stacks: s.namer.Set, Final: s.final, Exit: s.exit}
	if s.draft {
		return s.writer.Draft(update)
	}
	var data []byte
	data, s.broken = s.writer.Encode(update)
	s.recorded.Add(int64(len(data)))
	return data, s.broken
}

// copyNames adds to a set the stacks that it lacks. It needs the naming lock.
func (p *pipeline) copyNames(to *stacks.Set) {
	to.AddFrom(p.namer.Set, to.Len())
}

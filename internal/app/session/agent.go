package session

import (
	"cmp"
	"context"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// The agent keeps a process that has ended only if an allocation failed in it, so that users can still see why.
const (
	keptFor  = 15 * time.Minute
	mostKept = 32
)

// shrinkInterval is the least time between two returns of memory to the system.
const shrinkInterval = 5 * time.Second

// Agent follows every CUDA process in Options.Scope.
type Agent struct{ engine }

// OpenAgent starts to trace, and to serve.
func OpenAgent(options Options) (*Agent, error) {
	a := &Agent{}
	if err := a.open(options); err != nil {
		return nil, err
	}
	a.start(newMachine(&a.engine))
	return a, nil
}

// Run returns once the context has ended, or capturing has failed.
func (a *Agent) Run(ctx context.Context) error {
	select {
	case <-ctx.Done():
	case <-a.ended:
	}
	a.halt()
	a.source.Close()
	return a.err
}

// machine gives each process its own pipeline, so that all data about a process is freed when it ends.
type machine struct {
	engine *engine
	byPID  map[uint32]*pipeline
	// unknown gets the calls of other PIDs, and ignores them. A program makes
	// such calls between its exec and the removal of its probes.
	unknown *pipeline
	ended   []state // not published yet
	kept    []state

	// These belong to the goroutine that publishes.
	mayShrink bool
	shrunkAt  time.Time
}

func newMachine(e *engine) *machine {
	return &machine{engine: e, byPID: map[uint32]*pipeline{}, unknown: e.newPipeline()}
}

func (m *machine) running() (all []*pipeline) {
	for _, pid := range slices.Sorted(maps.Keys(m.byPID)) {
		all = append(all, m.byPID[pid])
	}
	return all
}

func (m *machine) update() []state {
	states := m.ended
	m.ended = nil
	for _, p := range m.running() {
		if len(p.ticks) > 0 {
			states = append(states, p.take())
		}
	}
	m.kept = slices.DeleteFunc(m.kept, func(s state) bool { return time.Since(s.started)-s.at > keptFor })
	return states
}

func (m *machine) publish(states []state) {
	m.engine.symbolizing.Lock()
	for _, s := range states {
		if !s.final || hasFailure(s) {
			_, _ = s.record() // after an error, the recording stays as it was
		}
		if s.final {
			s.symbolizer.Close()
			s.closed, m.mayShrink = true, true
		}
	}
	m.engine.symbolizing.Unlock()
	space.CloseUnused()
	// An idle agent never collects garbage, so it would keep the memory of ended processes.
	if m.mayShrink && time.Since(m.shrunkAt) >= shrinkInterval {
		m.mayShrink, m.shrunkAt = slices.ContainsFunc(states, func(s state) bool { return s.final }), time.Now()
		debug.FreeOSMemory()
	}
}

func hasFailure(s state) bool { return len(s.snapshot.Failures) > 0 }

func (m *machine) current() []state {
	states := slices.Clone(m.kept)
	for _, p := range m.running() {
		states = append(states, p.current())
	}
	if len(states) == 0 {
		states = append(states, m.engine.newPipeline().current())
	}
	// Otherwise there would be a warning that "the command" loaded no CUDA library, but the agent runs no
	// command.
	for i := range states {
		states[i].status.Attached = states[i].status.Attached || !states[i].status.SawLibrary
	}
	return states
}

func (m *machine) Start(p source.Process) {
	m.Exit(p.PID)
	// MIG instances can be created or removed at any time, even while other GPUs are busy.
	m.engine.gpus.outdated.Store(true)
	started := m.engine.newPipeline()
	started.pace.Frugal, started.lostBefore = true, m.engine.lost.Load()
	started.analyzer.SkipSequences = true
	started.Start(p)
	m.byPID[p.PID] = started
}

func (m *machine) Exit(pid uint32) {
	p := m.byPID[pid]
	if p == nil {
		return
	}
	delete(m.byPID, pid)
	p.Exit(pid)
	last := p.finish()
	m.ended = append(m.ended, last)
	if hasFailure(last) {
		m.kept = slices.Clone(append(m.kept, last)[max(len(m.kept)+1-mostKept, 0):])
	}
}

func (m *machine) of(pid uint32) *pipeline { return cmp.Or(m.byPID[pid], m.unknown) }

func (m *machine) Call(c *wire.Call)                        { m.of(c.PID).Call(c) }
func (m *machine) ExitThread(pid, tid uint32, order uint64) { m.of(pid).ExitThread(pid, tid, order) }
func (m *machine) Hooked(pid uint32, sites []hooks.Site)    { m.of(pid).Hooked(pid, sites) }
func (m *machine) Usage(pid uint32, r source.Reading)       { m.of(pid).Usage(pid, r) }

// Walk lets a process end without a walk, unless the agent will keep it for a failure.
func (m *machine) Walk(pid uint32, step event.Event) bool {
	p := m.of(pid)
	return (step.Walk.Occasion != holders.AtExit || hasFailure(p.current())) && p.Walk(pid, step)
}

func (m *machine) Remap(pid uint32, s *space.Space, removed bool) {
	m.of(pid).Remap(pid, s, removed)
}

func (m *machine) Settings(pid uint32, s allocators.Settings) { m.of(pid).Settings(pid, s) }

func (m *machine) PinnedBlocks(pid uint32, blocks []event.PinnedBlock) {
	m.of(pid).PinnedBlocks(pid, blocks)
}

func (m *machine) Environment(pid uint32, env []string, final bool) {
	m.of(pid).Environment(pid, env, final)
}

// Lost reports a loss to every running process, because the lost records could belong to any of them.
func (m *machine) Lost(total uint64) {
	if m.engine.lost.Swap(total) != total {
		for _, p := range m.byPID {
			p.Lost(total - p.lostBefore)
		}
	}
}

func (m *machine) Warn(pid uint32, w warnings.Warning) {
	for own, p := range m.byPID {
		if pid == own || pid == source.AnyProcess {
			p.Warn(pid, w)
		}
	}
}

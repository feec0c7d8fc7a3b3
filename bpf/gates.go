package bpf

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// The agent finds processes in two ways. A gate, which is a probe on cuInit in
// a driver's file, shows each before its first allocation. A scan of /proc finds
// those that are older than their driver's gate, and the drivers that have none.

const (
	scanInterval = time.Second
	// An unused gate is taken down, since its file may keep a container's image mounted.
	gateLifetime = 10 * time.Minute
)

type gate struct {
	probes
	since     uint64 // in clock ticks since boot
	usedAt    time.Time
	permanent bool
}

type gates struct {
	sync.Mutex
	byDriver map[*space.Module]*gate
	scanning sync.WaitGroup
}

// gate makes sure that a module has a gate, if it is a driver.
func (t *tracer) gate(module *space.Module) error {
	sites, _ := module.Sites()
	i := slices.IndexFunc(sites, func(s hooks.Site) bool { return s.Hook().Op == calls.Init })
	if i < 0 {
		return nil
	}
	t.gates.Lock()
	defer t.gates.Unlock()
	if t.gates.byDriver[module] != nil {
		return nil
	}
	offset, err := module.ProbeOffset(sites[i])
	if err != nil {
		return err
	}
	l, err := t.linker.link(module, t.OnGate, 0, []place{{offset: offset}}, nil)
	if err != nil {
		return fmt.Errorf("attaching a probe: %w", err)
	}
	t.gates.byDriver[module] = &gate{probes: l, since: source.TicksSinceBoot(), usedAt: time.Now()}
	return nil
}

// guards reports whether a process cannot have started CUDA without passing a gate.
func (g *gates) guards(driver *space.Module, started uint64) bool {
	g.Lock()
	defer g.Unlock()
	gate := g.byDriver[driver]
	if gate == nil {
		return false
	}
	gate.usedAt = time.Now()
	return started > gate.since
}

func (g *gates) closeUnused(l linker, traced []*process) {
	g.Lock()
	defer g.Unlock()
	for driver, gate := range g.byDriver {
		if slices.ContainsFunc(traced, func(p *process) bool { return p.driver.Load() == driver }) {
			gate.usedAt = time.Now()
		} else if !gate.permanent && time.Since(gate.usedAt) > gateLifetime {
			l.unlink(gate.probes)
			delete(g.byDriver, driver)
		}
	}
}

func (g *gates) closeAll(l linker) {
	for _, gate := range g.byDriver {
		l.unlink(gate.probes)
	}
}

func (t *tracer) serveGate(n *probesNotice, p *process) {
	hasGoneOn := n.Ticket == 0
	switch {
	case p == nil:
		stat, err := source.Stat(n.Pid)
		if err != nil || stat.VSize == 0 || !t.inScope(n.Pid) || t.enrol(n.Pid) != nil {
			return
		}
		p = t.adopt(n.Order, n.Pid, hasGoneOn || !t.gates.guards(space.DriverOf(n.Pid), stat.Starttime), nil)
	case hasGoneOn && !p.Late && n.Order < p.readyAt:
		now := presentOrder()
		p.End(now)
		p = t.adopt(now, n.Pid, true, p.probes)
	}
	p.Held(n.Order, calls.Init)
}

func (t *tracer) inScope(pid uint32) bool { return int(pid) != os.Getpid() && t.options.Scope(pid) }

// watch returns after the first scan.
func (t *tracer) watch() {
	t.gates.byDriver = map[*space.Module]*gate{}
	if driver, err := space.OpenModule(gpu.DriverPath()); err == nil && t.gate(driver) == nil {
		for _, gate := range t.gates.byDriver {
			gate.permanent = true
		}
		// What starts from now on must not share the gate's clock tick.
		time.Sleep(source.ClockTick)
	}
	seen := t.scan(nil)
	t.gates.scanning.Go(func() {
		for {
			select {
			case <-t.stopping:
				return
			case <-time.After(scanInterval):
				seen = t.scan(seen)
			}
		}
	})
}

// sighting changes when a process maps a library.
type sighting struct {
	pid     int
	started uint64
	size    uint
}

func (t *tracer) scan(before map[sighting]bool) map[sighting]bool {
	seen := map[sighting]bool{}
	all, _ := procfs.AllProcs()
	for _, proc := range all {
		pid := uint32(proc.PID)
		if t.process(pid) != nil {
			continue
		}
		stat, err := proc.Stat()
		if err != nil || stat.VSize == 0 {
			continue
		}
		s := sighting{proc.PID, stat.Starttime, stat.VSize}
		seen[s] = before[s] || t.inScope(pid)
		if isNew := seen[s] && !before[s]; !isNew {
			continue
		}
		if driver := space.DriverOf(pid); driver != nil && !t.gates.guards(driver, s.started) {
			_ = t.adoptLate(pid) // fails only if it has ended
		}
	}
	t.mu.Lock()
	traced := slices.Collect(maps.Values(t.processes))
	t.mu.Unlock()
	for _, p := range traced {
		t.endIfGone(p)
	}
	t.gates.closeUnused(t.linker, traced)
	return seen
}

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

// The agent finds processes in two ways. A discovery probe, which is on cuInit in a driver's file, reports
// each process before its first allocation. A scan of /proc finds the processes that started before that
// probe was placed, and the drivers that have no such probe yet.

const (
	scanInterval = time.Second
	// An unused discovery probe is removed, since its file may keep a container's image mounted.
	discoveryProbeLifetime = 10 * time.Minute
)

type discoveryProbe struct {
	probes
	since     uint64 // in clock ticks since boot
	usedAt    time.Time
	permanent bool
}

type discovery struct {
	sync.Mutex
	byDriver map[*space.Module]*discoveryProbe
}

// addDiscoveryProbe makes sure that a module has a discovery probe, if it is a driver.
func (t *tracer) addDiscoveryProbe(module *space.Module) error {
	sites, _ := module.Sites()
	i := slices.IndexFunc(sites, func(s hooks.Site) bool { return s.Hook().Op == calls.Init })
	if i < 0 {
		return nil
	}
	t.discovery.Lock()
	defer t.discovery.Unlock()
	if t.discovery.byDriver[module] != nil {
		return nil
	}
	offset, err := module.ProbeOffset(sites[i])
	if err != nil {
		return err
	}
	l, err := t.linker.link(module, t.OnDiscovery, 0, []place{{offset: offset}}, nil)
	if err != nil {
		return fmt.Errorf("attaching a probe: %w", err)
	}
	module.Retain()
	t.discovery.byDriver[module] = &discoveryProbe{probes: l, since: source.TicksSinceBoot(), usedAt: time.Now()}
	return nil
}

// covers reports whether a process started after its driver got a discovery probe, and so cannot have started
// CUDA unnoticed.
func (d *discovery) covers(driver *space.Module, started uint64) bool {
	d.Lock()
	defer d.Unlock()
	probe := d.byDriver[driver]
	if probe == nil {
		return false
	}
	probe.usedAt = time.Now()
	return started > probe.since
}

func (d *discovery) closeUnused(l linker, traced []*process) {
	d.Lock()
	defer d.Unlock()
	for driver, probe := range d.byDriver {
		if slices.ContainsFunc(traced, func(p *process) bool { return p.driver.Load() == driver }) {
			probe.usedAt = time.Now()
		} else if !probe.permanent && time.Since(probe.usedAt) > discoveryProbeLifetime {
			l.unlink(probe.probes)
			delete(d.byDriver, driver)
			driver.Release()
		}
	}
}

func (t *tracer) serveDiscovery(msg *probesMessage, p *process) {
	didNotWait := msg.Ticket == 0
	switch {
	case p == nil:
		stat, err := source.Stat(msg.Pid)
		if err != nil || stat.VSize == 0 || !t.inScope(msg.Pid) || t.register(msg.Pid) != nil {
			return
		}
		p = t.adopt(msg.Order, msg.Pid, didNotWait || !t.discovery.covers(space.DriverOf(msg.Pid), stat.Starttime), nil)
	case didNotWait && !p.Preexisting && msg.Order < p.readyAt:
		now := currentOrder()
		p.End(now)
		p = t.adopt(now, msg.Pid, true, p.probes)
	}
	p.ServeEntry(msg.Order, calls.Init)
}

func (t *tracer) inScope(pid uint32) bool { return int(pid) != os.Getpid() && t.options.Scope(pid) }

// watch returns after the first scan.
func (t *tracer) watch() {
	t.discovery.byDriver = map[*space.Module]*discoveryProbe{}
	if driver, err := space.OpenModule(gpu.DriverPath()); err == nil {
		defer driver.Release()
		_ = t.addDiscoveryProbe(driver) // the scan finds its processes if this fails
		for _, probe := range t.discovery.byDriver {
			probe.permanent = true
		}
		// A process that starts from here on must have a later clock tick than the probe.
		time.Sleep(source.ClockTick)
	}
	seen := t.scan(nil)
	t.sleepers.Go(func() {
		for t.sleep(scanInterval) {
			seen = t.scan(seen)
		}
	})
}

// scanKey identifies a process in a scan. It changes when the process maps a library.
type scanKey struct {
	pid     int
	started uint64
	size    uint
}

func (t *tracer) scan(before map[scanKey]bool) map[scanKey]bool {
	seen := map[scanKey]bool{}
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
		s := scanKey{proc.PID, stat.Starttime, stat.VSize}
		seen[s] = before[s] || t.inScope(pid)
		if isNew := seen[s] && !before[s]; !isNew {
			continue
		}
		if driver := space.DriverOf(pid); driver != nil && !t.discovery.covers(driver, s.started) {
			_ = t.adoptPreexisting(pid) // fails only if it has ended
		}
	}
	t.mu.Lock()
	traced := slices.Collect(maps.Values(t.processes))
	t.mu.Unlock()
	for _, p := range traced {
		t.endIfGone(p)
	}
	t.discovery.closeUnused(t.linker, traced)
	return seen
}

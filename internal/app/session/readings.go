package session

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// gpus is an engine's access to NVML.
type gpus struct {
	monitor *gpu.Monitor
	query   func() *gpu.Inventory

	// outdated says that MIG instances may have been created or removed since the last query.
	outdated atomic.Bool

	mu    sync.Mutex
	known *gpu.Inventory
	// asking is nil unless a query is under way. It is closed when callers should stop waiting for that query.
	asking <-chan struct{}
}

// inventory returns the list of GPUs. It queries NVML again if the list is outdated or the last query failed,
// because an agent can start before the driver.
func (g *gpus) inventory() *gpu.Inventory {
	g.mu.Lock()
	isUsable := g.known != nil && g.known.Problem == ""
	if g.asking == nil && (g.outdated.Swap(false) || !isUsable) {
		ctx, stopWaiting := context.WithCancel(context.Background())
		if isUsable {
			time.AfterFunc(gpu.Timeout, stopWaiting) // callers then use the previous list
		}
		g.asking = ctx.Done()
		go g.refresh(stopWaiting)
	}
	asking := g.asking
	g.mu.Unlock()

	if asking != nil {
		<-asking
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.known
}

func (g *gpus) refresh(done func()) {
	defer done()
	found := g.query()
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.known == nil || g.known.Problem != "" {
		g.known = found
	} else if found.Problem == "" {
		found.Keep(g.known)
		g.known = found
	}
	g.asking = nil
}

func (g *gpus) readUsable(env []string) gpu.Usage {
	return g.monitor.Read(func() []*event.Device { return g.inventory().Usable(env) })
}

func (g *gpus) read(devices []*event.Device) gpu.Usage {
	return g.monitor.Read(func() []*event.Device { return devices })
}

// sampler reads NVML in another goroutine, while the traced processes keep running. It puts the start and
// the end of a reading among their calls, because each call in between makes the reading less exact.
type sampler struct {
	gpus      *gpus
	pipelines pipelines
	asking    bool
	notBefore time.Time
	// recent has how long the last readings took.
	recent []time.Duration

	mu     sync.Mutex
	source source.Source // nil once it may be closed
}

// recentReadings is how many decide the pause. On a loaded machine, a slow reading has mostly waited for a CPU,
// and so the quickest shows what a reading costs the driver.
const recentReadings = 4

func (s *sampler) ask(askers []*pipeline, now time.Time) {
	if len(askers) == 0 || s.asking || now.Before(s.notBefore) {
		return
	}
	var devices []*event.Device
	for _, p := range askers {
		for _, device := range p.DevicesToRead() {
			if !slices.Contains(devices, device) {
				devices = append(devices, device)
			}
		}
	}
	s.asking = true
	go func() {
		s.interject(func() { s.each(askers, (*pipeline).BeginReading) })
		began := time.Now()
		usage := s.gpus.read(devices)
		took := time.Since(began)
		s.interject(func() {
			s.each(askers, func(p *pipeline) { p.EndReading(usage) })
			s.recent = append(s.recent[max(len(s.recent)-recentReadings+1, 0):], took)
			s.asking, s.notBefore = false, time.Now().Add(gpu.PauseAfter(slices.Min(s.recent)))
		})
	}()
}

// each leaves out the pipelines that have ended since they asked.
func (s *sampler) each(askers []*pipeline, do func(*pipeline)) {
	for _, p := range s.pipelines.running() {
		if slices.Contains(askers, p) {
			p.setClock()
			do(p)
		}
	}
}

func (s *sampler) interject(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.source != nil {
		s.source.Interject(do)
	}
}

// stop drops a reading that is under way.
func (s *sampler) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.source = nil
}

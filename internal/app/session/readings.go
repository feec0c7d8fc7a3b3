package session

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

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

// sampler reads NVML in another goroutine, while the traced processes keep running.
type sampler struct {
	gpus      *gpus
	answers   chan answer
	arrived   *answer
	asking    bool
	notBefore time.Time
	// recent has how long the last readings took.
	recent []time.Duration
}

// recentReadings is how many decide the pause. On a loaded machine, a slow reading has mostly waited for a CPU,
// and so the quickest shows what a reading costs the driver.
const recentReadings = 4

type answer struct {
	askers []*pipeline
	usage  gpu.Usage
	took   time.Duration
}

// collect takes a reading that has finished. It is called before a poll.
func (s *sampler) collect() {
	s.arrived = nil
	select {
	case a := <-s.answers:
		s.recent = append(s.recent[max(len(s.recent)-recentReadings+1, 0):], a.took)
		s.arrived, s.asking, s.notBefore = &a, false, time.Now().Add(gpu.PauseAfter(slices.Min(s.recent)))
	default:
	}
}

func (s *sampler) deliver(p *pipeline) {
	if s.arrived != nil && slices.Contains(s.arrived.askers, p) {
		p.EndReading(s.arrived.usage)
	}
}

func (s *sampler) ask(askers []*pipeline, now time.Time) {
	if len(askers) == 0 || s.asking || now.Before(s.notBefore) {
		return
	}
	var devices []*event.Device
	for _, p := range askers {
		for _, device := range p.BeginReading() {
			if !slices.Contains(devices, device) {
				devices = append(devices, device)
			}
		}
	}
	s.asking = true
	go func() {
		began := time.Now()
		usage := s.gpus.read(devices)
		s.answers <- answer{askers, usage, time.Since(began)}
	}()
}

package session

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/app/outdir"
	"github.com/vramprof/vramprof/internal/base/descriptors"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/output/serve"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

const (
	updateInterval = time.Second
	// The interval between readings of NVML and /proc is the elapsed time divided by readingShare, within these
	// bounds.
	readingShare    = 100
	shortestReading = 50 * time.Millisecond
	longestReading  = time.Second
)

// pipelines is the set of all pipelines that an engine feeds.
type pipelines interface {
	source.Sink
	// running returns the pipelines that get calls.
	running() []*pipeline
	// update returns the states to publish.
	update() []state
	// publish records some states. It is called from one goroutine.
	publish([]state)
	// current returns the states that a client should see.
	current() []state
}

// engine moves calls from a source into pipelines, and passes their states on to files and clients. Slow files
// or clients never block the reading of calls.
type engine struct {
	source      source.Source
	description string
	server      *serve.Server // may be nil
	out         Output        // may be nil
	run         recording.Run
	gpus        gpus
	holders     bool // Python heaps are read
	demand      demand

	// symbolizing guards the symbolizers and recording writers. Symbolizing can take seconds, so neither
	// readCalls nor the metrics take this lock. Reports and profiles are rendered from copies, without it.
	symbolizing sync.Mutex
	files       symbolizer.Files
	idle        atomic.Bool // no states are being published
	requests    chan chan []state

	stopping atomic.Bool
	workers  sync.WaitGroup
	ended    chan struct{} // closed once readCalls has returned, and err is set
	err      error
	lost     atomic.Uint64
}

func (e *engine) open(options Options) (err error) {
	limitGarbage()
	e.ended = make(chan struct{})
	e.requests, e.files = make(chan chan []state, serve.MaxRequests), symbolizer.Files{}
	if err := descriptors.CheckLimit(); err != nil {
		return err
	}
	if options.Listen.Address != "" {
		if e.server, err = serve.Listen(options.Listen); err != nil {
			return err
		}
	}
	e.gpus.known, e.gpus.monitor, e.gpus.query = options.GPUs, gpu.NewMonitor(), gpu.Query
	e.holders, e.demand.allowance.share = options.Holders, demandShare
	e.run = recording.Run{Command: options.Command, SamplesHost: options.Host}
	e.run.Host, _ = os.Hostname()
	options.Usage = e.gpus.readUsable
	if e.source, e.run.Source, e.description, err = openSource(options.Source, options.Options); err != nil {
		e.server.Close()
		return err
	}
	// NVML can take seconds to start, which the command need not wait for.
	go e.gpus.inventory()
	return nil
}

// Describe implements Tracer.
func (e *engine) Describe() Description {
	d := Description{Source: e.description, Limits: e.source.Limits()}
	if e.server != nil {
		d.URL = e.server.URL()
	}
	return d
}

func (e *engine) start(all pipelines) {
	e.idle.Store(true)
	updates := make(chan []state, 1)
	e.workers.Go(func() {
		for states := range updates {
			all.publish(states)
			e.idle.Store(true)
		}
	})
	e.workers.Go(func() {
		defer close(updates)
		e.err = e.readCalls(all, updates)
		close(e.ended)
	})
	if e.server != nil {
		var finalPage string
		if e.out != nil {
			finalPage = filepath.Join(e.out.Folder(), outdir.Page)
		}
		e.server.Start(e, finalPage)
	}
}

// halt may be called again, until the source is closed.
func (e *engine) halt() {
	e.server.Close()
	e.stopping.Store(true)
	e.source.Wake()
	e.workers.Wait()
}

// readCalls is the only goroutine that uses the decoders and analyzers.
func (e *engine) readCalls(all pipelines, updates chan<- []state) error {
	sampler := &sampler{gpus: &e.gpus, pipelines: all, source: e.source}
	defer sampler.stop()
	var clients waitingClients
	walks := &background{allowance: allowance{share: backgroundShare}}
	started := time.Now()
	readAt, updatedAt := started, started
	for !e.stopping.Load() {
		// Calls get the time of the clock when they are delivered.
		if e.source.WaitWhileIdle() {
			for _, p := range all.running() {
				p.setClock()
			}
		}
		if clients.accept(e.requests); len(clients.waiting) > 0 {
			e.source.Wake() // they need the calls so far, and no later ones
		}
		if err := e.source.Poll(all); err != nil {
			return err
		}
		now, running := time.Now(), all.running()
		read := now.Sub(readAt) >= min(max(now.Sub(started)/readingShare, shortestReading), longestReading)
		update := now.Sub(updatedAt) >= updateInterval && e.idle.Load()
		var users []*pipeline
		for _, p := range running {
			p.setClock()
			if read && p.readResident() {
				readAt, users = now, append(users, p)
				p.PollPinned()
			}
			p.advance(update)
		}
		walks.advance(e, running, now)
		sampler.ask(users, now)
		if update {
			e.idle.Store(false)
			updates <- all.update()
			updatedAt = now
			if !slices.ContainsFunc(running, func(p *pipeline) bool { return len(p.Users()) > 0 }) {
				e.gpus.monitor.Release()
			}
		}
		clients.reply(all)
	}
	return nil
}

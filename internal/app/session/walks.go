package session

import (
	"context"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/output/serve"
)

const (
	// In the long run, the walks that nobody has asked for take 1/backgroundShare of the time of one core, and those
	// for clients 1/demandShare. Either kind may take walksAhead in advance.
	backgroundShare, demandShare = 20, 10
	walksAhead                   = 4 * time.Second
	// The first walk of a process may take more in advance, so that every rank of a job soon has holders.
	firstWalksAhead = 16 * time.Second
	leastWalkCost   = 20 * time.Millisecond
	// After a walk that nobody has asked for, there is none for restFactor times as long.
	restFactor = 2

	observeInterval = 10 * time.Millisecond
	// maxDemandWalks is how many processes are walked at once for a client.
	maxDemandWalks = 2
	// lastWalk limits the walk at the end of an attach, which Ctrl-C waits for.
	lastWalk = 4 * time.Second
)

// allowance keeps some work to a share of the time.
type allowance struct {
	share      time.Duration
	spentUntil time.Time
}

func (a *allowance) allows(now time.Time, ahead time.Duration) bool {
	return a.spentUntil.Before(now.Add(a.share * ahead))
}

func (a *allowance) spend(now time.Time, took time.Duration) {
	if a.spentUntil.Before(now) {
		a.spentUntil = now
	}
	a.spentUntil = a.spentUntil.Add(a.share * max(took, leastWalkCost))
}

// background walks the heaps of running processes, one at a time, as their trends ask for.
type background struct {
	// walking says that a walk is under way. Its goroutine then owns the fields below.
	walking   atomic.Bool
	allowance allowance
	notBefore time.Time

	observedAt time.Time
}

// advance runs on the readCalls goroutine, straight after a poll, when the levels are up to date.
func (b *background) advance(e *engine, running []*pipeline, now time.Time) {
	if !e.holders || now.Sub(b.observedAt) < observeInterval {
		return
	}
	b.observedAt = now
	// A new walk would cut a client's walk of the same process short.
	isFree := !b.walking.Load() && e.demand.walking.Load() == 0 && now.After(b.notBefore)
	var start func()
	longestUnwalked := time.Duration(-1)
	for _, p := range running {
		maps.DeleteFunc(p.trends, func(process *event.Process, _ *trend) bool { return p.Walker(process) == nil })
		for process, level := range p.analyzer.Levels() {
			walker, t := p.Walker(process), p.trends[process]
			if !walker.IsPromising() || t == nil && !hasMemory(level) {
				continue
			}
			if t == nil {
				t = &trend{followsHost: p.run.SamplesHost}
				p.trends[process] = t
			}
			ahead := walksAhead
			if t.walkedAt == 0 {
				ahead = firstWalksAhead
			}
			occasion := t.observe(p.now, level)
			if occasion != "" && isFree && b.allowance.allows(now, ahead) && p.now-t.walkedAt > longestUnwalked {
				longestUnwalked, start = p.now-t.walkedAt, func() { b.walk(walker, occasion) }
			}
		}
	}
	if start != nil {
		start()
	}
}

func hasMemory(level analyzer.Level) bool { return level.Used+level.Preexisting > 0 }

// walk does not wait. The walk ends at the latest when the source stops.
func (b *background) walk(walker *source.Walker, occasion holders.Occasion) {
	b.walking.Store(true)
	go func() {
		defer b.walking.Store(false)
		began, took := time.Now(), timeWalk(walker, occasion, source.LongestWalk)
		b.allowance.spend(began, took)
		b.notBefore = time.Now().Add(restFactor * took)
	}()
}

// timeWalk returns the CPU time of a walk. By the clock, a walk would cost the most where it gets the least CPU.
func timeWalk(walker *source.Walker, occasion holders.Occasion, within time.Duration) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, after unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &before)
	walker.Walk(occasion, within)
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &after)
	return time.Duration(after.Nano() - before.Nano())
}

// Walk implements source.Sink. It turns down a walk of a process that has nothing on a GPU, and a walk near the
// peak if memory has fallen again since it was asked for.
func (p *pipeline) Walk(pid uint32, e event.Event) bool {
	if e.Op == event.BeginWalk {
		process := p.Identity(pid)
		level, t := p.analyzer.Level(process), p.trends[process]
		if !hasMemory(level) || t != nil && e.Walk.Occasion == holders.NearPeak && !t.isHigh(p.now, level) {
			return false
		}
		if t != nil {
			t.noteWalk(p.now, e.Walk.Occasion)
		}
	}
	return p.Decoder.Walk(pid, e)
}

// walkers returns those of the processes that have memory on a GPU.
func (p *pipeline) walkers() (all []*source.Walker) {
	for process, level := range p.analyzer.Levels() {
		if walker := p.Walker(process); walker.IsPromising() && hasMemory(level) && !level.Ending {
			all = append(all, walker)
		}
	}
	return all
}

// demand is held during the walks for a client.
type demand struct {
	sync.Mutex
	allowance allowance
	walking   atomic.Int32 // how many clients and programs wait for walks
}

// Holders implements serve.Backend.
func (e *engine) Holders(ctx context.Context) (*query.Job, error) {
	if !e.holders {
		return nil, serve.ErrNoHolders
	}
	e.demand.Lock()
	defer e.demand.Unlock()
	if began := time.Now(); e.demand.allowance.allows(began, walksAhead) {
		// A client that leaves does not end the walks, since the recording and the next client can use them.
		e.demand.allowance.spend(began, e.walkAll(source.LongestWalk))
	}
	return e.Now(ctx)
}

// walkAll walks every heap within some time, and returns their CPU time.
func (e *engine) walkAll(within time.Duration) time.Duration {
	deadline := time.Now().Add(within)
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	e.demand.walking.Add(1)
	defer e.demand.walking.Add(-1)
	states, _ := e.current(ctx) // there are none if capturing has ended
	var walks sync.WaitGroup
	var took atomic.Int64
	turns := make(chan struct{}, maxDemandWalks)
	for _, s := range states {
		for _, walker := range s.walkers {
			walks.Go(func() {
				turns <- struct{}{}
				defer func() { <-turns }()
				if began := time.Now(); ctx.Err() == nil {
					took.Add(int64(timeWalk(walker, holders.OnDemand, deadline.Sub(began))))
				}
			})
		}
	}
	walks.Wait()
	return time.Duration(took.Load())
}

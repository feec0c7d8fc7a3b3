package source

import (
	"context"
	"errors"
	"math"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/heap"
)

// bench is a source and a sink around a made-up reader of heaps.
type bench struct {
	Sink
	*Heaps
	backlog  Backlog
	refuses  bool
	hurried  atomic.Bool
	reads    atomic.Int32 // of whole heaps
	censuses int
	warnings []string
}

func (b *bench) Start(Process)                     {}
func (b *bench) Warn(_ uint32, w warnings.Warning) { b.warnings = append(b.warnings, w.String()) }

func (b *bench) Walk(_ uint32, step event.Event) bool {
	if step.Op == event.EndWalk && step.Walk.Heap != nil {
		b.censuses++
	}
	return !b.refuses
}

func (b *bench) newWalker() *Walker {
	w := b.NewWalker(true)
	w.hasPython.Store(true)
	w.hasFramework.Store(true)
	NewTracee(0, Process{PID: uint32(os.Getpid()), Name: "python", Walker: w}, &b.backlog, wire.NewRuleCache(make([]byte, wire.RuleCacheBytes)))
	return w
}

// onBench runs some work on a made-up clock, and returns how long it took.
func onBench(t *testing.T, read func(context.Context) (*holders.Heap, error), work func(*bench)) (b *bench, took time.Duration) {
	synctest.Test(t, func(*testing.T) {
		var order atomic.Uint64
		b = &bench{}
		b.Heaps = NewHeaps(Options{Holders: true, Hurried: b.hurried.Load}, func() uint64 { return order.Add(1) }, LongestWalk)
		b.read = func(ctx context.Context, _ heap.Process, options heap.Options) (*holders.Heap, error) {
			if !options.FramesOnly {
				b.reads.Add(1)
			}
			return read(ctx)
		}
		began, done := time.Now(), atomic.Bool{}
		go func() {
			work(b)
			took = time.Since(began)
			done.Store(true)
		}()
		for isLast := false; !isLast; time.Sleep(100 * time.Millisecond) {
			isLast = done.Load()
			b.backlog.Deliver(b, math.MaxUint64)
		}
	})
	return b, took
}

func slowRead(context.Context) (*holders.Heap, error) {
	time.Sleep(time.Second)
	return &holders.Heap{}, nil
}

func endlessRead(ctx context.Context) (*holders.Heap, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func TestAThousandFailuresTakeFewWalks(t *testing.T) {
	b, _ := onBench(t, slowRead, func(b *bench) {
		w := b.newWalker()
		for range 1000 {
			w.WalkWhileWaiting(holders.AtFailure, 1)
			time.Sleep(100 * time.Millisecond)
		}
		// Python's teardown, exit and _exit.
		for range 3 {
			w.WalkWhileWaiting(holders.AtExit, 1)
		}
	})
	// Three at once, one each after 10, 20 and 40 seconds, and one at exit.
	if b.reads.Load() != 7 || b.censuses != 7 || b.warnings != nil {
		t.Errorf("%d walks gave %d censuses and the warnings %q", b.reads.Load(), b.censuses, b.warnings)
	}
}

func TestAProcessWithoutMemoryIsNotWalked(t *testing.T) {
	b, _ := onBench(t, slowRead, func(b *bench) {
		b.refuses = true
		b.newWalker().WalkWhileWaiting(holders.AtExit, 1)
	})
	if b.reads.Load() != 0 {
		t.Error("it was walked")
	}
}

func TestRanksThatExitTogetherTakeTurns(t *testing.T) {
	var reading atomic.Int32
	b, _ := onBench(t, func(ctx context.Context) (*holders.Heap, error) {
		defer reading.Add(-1)
		if n := reading.Add(1); n > maxWaitedWalks {
			t.Errorf("%d heaps are read at once", n)
		}
		return slowRead(ctx)
	}, func(b *bench) {
		var ranks sync.WaitGroup
		for range 8 {
			w := b.newWalker()
			ranks.Go(func() { w.WalkWhileWaiting(holders.AtExit, 1) })
		}
		ranks.Wait()
	})
	if b.censuses != 8 {
		t.Errorf("%d ranks have a census", b.censuses)
	}
}

func TestAThreadDoesNotWaitForASlowWalk(t *testing.T) {
	for limit, interfere := range map[time.Duration]func(*bench){
		LongestWalk: func(*bench) {},
		hurriedWalk: func(b *bench) { b.hurried.Store(true) },
		time.Second: func(b *bench) { b.Stop() },
	} {
		b, took := onBench(t, endlessRead, func(b *bench) {
			time.AfterFunc(time.Second, func() { interfere(b) })
			b.newWalker().WalkWhileWaiting(holders.AtExit, 1)
		})
		want := "note: python: holders are missing: its heap could not be read in time"
		if limit == time.Second {
			want = ""
		}
		if took != limit || strings.Join(b.warnings, "\n") != want {
			t.Errorf("the thread waited for %v, want %v; the warnings are %q", took, limit, b.warnings)
		}
	}
}

func TestAFailedWalkIsExplainedOnce(t *testing.T) {
	for want, read := range map[string]func(context.Context) (*holders.Heap, error){
		"": func(context.Context) (*holders.Heap, error) { return nil, heap.ErrNoPython },
		"note: python: holders are missing: it may not be read": func(context.Context) (*holders.Heap, error) {
			return nil, errors.New("it may not be read")
		},
		"note: python: holders are missing: vramprof failed while it read the heap (a bug)": func(context.Context) (*holders.Heap, error) {
			panic("a bug")
		},
	} {
		b, _ := onBench(t, read, func(b *bench) {
			w := b.newWalker()
			for w.IsPromising() {
				w.Walk(holders.OnGrowth, LongestWalk)
			}
			w.WalkWhileWaiting(holders.AtExit, 1)
		})
		if got := strings.Join(b.warnings, "\n"); got != want || b.censuses != 0 || b.reads.Load() != maxFaults+1 {
			t.Errorf("%d walks gave %d censuses and %q, want %q", b.reads.Load(), b.censuses, got, want)
		}
	}
}

// The PID is that of another namespace, so here it may belong to no process.
func TestAnUncertainPIDIsExplained(t *testing.T) {
	b, _ := onBench(t, slowRead, func(b *bench) {
		w := b.newWalker()
		w.pidIsCertain, w.tracee.PID = false, math.MaxInt32
		w.WalkWhileWaiting(holders.AtExit, 1)
	})
	if len(b.warnings) != 1 || !strings.Contains(b.warnings[0], "another PID namespace") || b.reads.Load() != 0 {
		t.Errorf("%d walks gave the warnings %q", b.reads.Load(), b.warnings)
	}
}

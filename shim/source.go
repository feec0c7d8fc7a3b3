// Package shim captures CUDA calls from inside the process, and needs no privileges. The shim is a small
// library that the dynamic loader loads because of LD_AUDIT. It patches the hooked functions as this package
// tells it to, and writes a record of each call to shared memory.
//
// The package is meant for the vramprof command, so its interface uses that command's internal types.
package shim

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

const (
	pollInterval = event.Resolution
	reapInterval = 2 * pollInterval

	useEBPF = "use `vramprof run --sudo`, which traces with eBPF"
)

type tracer struct {
	*channel
	library     *library
	fdSocket    io.Closer
	user        int // the command's
	usage       func(env []string) gpu.Usage
	samplesHost bool
	backlog     source.Backlog
	heaps       *source.Heaps
	execs       execs
	answered    answeredRequests
	serving     sync.WaitGroup

	mu         sync.Mutex
	processes  []*process
	spareRings []*ring

	reapedAt        time.Time
	cut             uint64 // the order up to which the last poll delivered
	idleness        source.Idleness
	timeoutReported bool
	woken           atomic.Bool
	malformed       uint64 // records
	call            wire.Call
}

// Open installs the shim and creates the shared memory. The caller must close the source, and a process
// can have only one open at a time. A program always waits when its ring is full, whatever
// options.Lossless says. The error wraps its cause, and is one of these:
//
//   - The shim could not be put in a folder, or in memory, from which programs can execute it.
//   - The shared memory could not be set up, for example because ulimit -f is too low.
func Open(options source.Options) (source.Source, error) {
	library, err := installLibrary()
	if err != nil {
		return nil, fmt.Errorf("cannot put the shim where programs can load it (%w); "+
			"set TMPDIR to a writable folder that is not mounted noexec", err)
	}
	channel, err := openChannel()
	if err != nil {
		library.memfd.Close()
		return nil, fmt.Errorf("the shim cannot share memory with the program: %w", err)
	}
	t := &tracer{channel: channel, library: library, user: options.User, usage: options.Usage, samplesHost: options.Host}
	t.execs = execs{address: t.address(), library: library.path, awaited: map[uint32]awaitedExec{}}
	t.heaps = source.NewHeaps(options, t.nextOrder, source.LongestWalk)
	t.fdSocket = t.openFDSocket()
	t.serving.Go(t.serveRequests)
	return t, nil
}

func (t *tracer) Limits() []source.Obstacle {
	if t.library.memfd != nil {
		return []source.Obstacle{{Message: "no folder is both writable and executable, so the shim is loaded from vramprof's memory; " +
			"programs that start after vramprof has ended will print a warning from the loader"}}
	}
	return nil
}

func (t *tracer) Follow(pid int, program string) error {
	source.AnswerPromptly()
	if obstacle, runs := obstacleFor(uint32(pid), program); runs {
		t.execs.await(uint32(pid), program, obstacle, true, true)
	}
	return nil
}

func (t *tracer) Poll(sink source.Sink) error {
	t.waitUntilFilling(1)
	if time.Since(t.reapedAt) > reapInterval {
		t.reap()
		t.reapedAt = time.Now()
	}
	t.deliver(sink, false)
	return t.newTimeout()
}

// newTimeout returns an error, only once, if the shims have stopped waiting for vramprof.
func (t *tracer) newTimeout() error {
	if t.timeoutReported || !t.hasTimedOut() {
		return nil
	}
	t.timeoutReported = true
	return fmt.Errorf("the program waited %d s or more for vramprof, which was stopped or stuck, and then continued unobserved", silenceLimit)
}

func (t *tracer) Finish(sink source.Sink) error {
	// This comes first, since a process that execs during the search must still be able to connect.
	mapped := t.isMapped()
	t.execs.waitForStarting()
	t.reap()
	t.stop()
	t.deliver(sink, true)
	if !t.hasTimedOut() {
		t.execs.report(sink)
	}
	// A daemon that has only forked never connected, so its PID is unknown, but it is still running.
	if len(t.processes) == 0 && mapped {
		sink.Start(source.Process{PID: source.AnyProcess})
	}
	return t.newTimeout()
}

func (t *tracer) stop() {
	if !t.isClosed() {
		t.heaps.Stop()
		t.abandon()
		incrementAndWake(&t.header.request_futex)
		t.fdSocket.Close()
		t.serving.Wait()
	}
}

func (t *tracer) Close() error {
	t.stop()
	t.library.memfd.Close()
	return t.file.Close()
}

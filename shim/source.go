// Package shim captures CUDA calls from inside the process, with no
// privileges. The loader brings in a small library (LD_AUDIT), which patches
// the hooked functions as this package plans, and writes to shared memory.
//
// It serves the vramprof command, and its interface is in terms of that
// command's internal types.
package shim

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

const (
	pollInterval = 20 * time.Millisecond
	reapInterval = 2 * pollInterval

	useEBPF = "use `vramprof run --sudo`, which traces with eBPF"
)

type tracer struct {
	*channel
	library  *library
	fdSocket io.Closer
	user     int // the command's
	usage    func(env []string) gpu.Usage
	backlog  source.Backlog
	execs    execs
	answered answeredRequests
	serving  sync.WaitGroup

	mu         sync.Mutex
	processes  []*process
	spareRings []*ring

	reapedAt      time.Time
	toldOfTimeout bool
	woken         atomic.Bool
	malformed     uint64 // records
	call          wire.Call
}

// Open prepares the shim. It is always lossless.
func Open(options source.Options) (source.Source, error) {
	library, err := installLibrary()
	if err != nil {
		return nil, fmt.Errorf("the shim has no place to be loaded from (%w); "+
			"point TMPDIR at a writable folder that is not mounted noexec", err)
	}
	channel, err := openChannel()
	if err != nil {
		library.close()
		return nil, fmt.Errorf("the shim cannot share memory with the program: %w", err)
	}
	t := &tracer{channel: channel, library: library, user: options.User, usage: options.Usage}
	t.execs.address, t.execs.library = t.address(), library.path
	t.fdSocket = t.openFDSocket()
	t.serving.Go(t.serveRequests)
	return t, nil
}

func (t *tracer) Limits() []string {
	if t.library.memfd != nil {
		return []string{"no folder is both writable and executable, so the shim is loaded from vramprof's memory; " +
			"programs that start after vramprof has ended will print a warning from the loader"}
	}
	return nil
}

func (t *tracer) Follow(pid int, program string) error {
	source.AnswerPromptly()
	t.execs.expectCommand(uint32(pid), program)
	return nil
}

func (t *tracer) Poll(sink source.Sink) error {
	t.waitUntilFilling()
	if time.Since(t.reapedAt) > reapInterval {
		t.reap()
		t.reapedAt = time.Now()
	}
	t.deliver(sink, false)
	return t.newTimeout()
}

// newTimeout returns an error once, when the shims have given up on us.
func (t *tracer) newTimeout() error {
	if t.toldOfTimeout || !t.hasTimedOut() {
		return nil
	}
	t.toldOfTimeout = true
	return fmt.Errorf("the program waited %d s or more for vramprof, which was stopped or stuck, and then ran on unobserved", silenceLimit)
}

func (t *tracer) Finish(sink source.Sink) error {
	// This comes first, since a process that execs during the search must still be able to connect.
	mapped := t.isMapped()
	t.execs.settle()
	t.reap()
	t.stop()
	t.deliver(sink, true)
	if !t.hasTimedOut() {
		t.execs.report(sink)
	}
	// A daemon that has only forked is not known by its PID, and has outlived the command all the same.
	if len(t.processes) == 0 && mapped {
		sink.Start(source.Process{PID: source.AnyProcess})
	}
	return t.newTimeout()
}

func (t *tracer) stop() {
	if !t.isClosed() {
		t.abandon()
		t.wakeRequestServer()
		t.fdSocket.Close()
		t.serving.Wait()
	}
}

func (t *tracer) Close() error {
	t.stop()
	t.library.close()
	return t.file.Close()
}

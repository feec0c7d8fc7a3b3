package bpf

import (
	"slices"
	"sync"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/space"
)

// To place or remove a probe, the kernel visits every process that maps the file. So a process gets the
// probes for CUDA only once it may use CUDA. Until then it has only the probes that detect that moment.

// stage says which probes a process has.
type stage uint8

const (
	// traced has all of them.
	traced stage = iota
	// noAllocator has mapped no library with an allocator.
	noAllocator
	// beforeInit is a forked child that has not called cuInit, which must come before any allocation.
	beforeInit
	// cudaUnusable was forked after CUDA had started, and so cannot use CUDA until it execs.
	cudaUnusable
)

// needs reports whether the process should have a probe on the functions with an op.
func (p *process) needs(op calls.Op) bool {
	switch op {
	case calls.Fork, calls.Exec:
		return !p.postponed.Load()
	case calls.MakeTensor:
		return false // a probe for each tensor would double the cost, and only gives its shape
	case calls.Load:
		return p.stage != cudaUnusable
	case calls.Init:
		return p.stage == beforeInit || p.stage == traced
	default:
		return p.stage == traced
	}
}

// stageAfter returns the stage of a process after a fork or an exec.
func stageAfter(msg *probesMessage) stage {
	switch {
	case msg.Kind == probesMessageKindMESSAGE_EXEC:
		return noAllocator
	// Under another tracer, only the loader's probe can hold the child's next program.
	case msg.PtraceStopped != 0 && (msg.CudaUnusable != 0 || msg.SharesMemory != 0):
		return cudaUnusable
	default:
		return beforeInit
	}
}

// trace gives a process the rest of its probes.
func (p *process) trace(order uint64) {
	if p.stage == noAllocator || p.stage == beforeInit {
		p.stage = traced
		p.Rehook(order)
	}
}

// traceIfNeeded runs when a process has new libraries. Unless its driver has a probe on cuInit, any call
// could be its first CUDA call, so it then needs all probes.
func (p *process) traceIfNeeded(order uint64, added []*space.Mapping) {
	if p.stage != noAllocator && p.stage != beforeInit {
		return
	}
	hadAllocator := p.hasAllocator
	p.hasAllocator = hadAllocator || slices.ContainsFunc(added, (*space.Mapping).HasAllocator)
	p.hasOtherDriver = p.hasOtherDriver || p.stage == beforeInit && slices.ContainsFunc(added, isOtherDriver)
	switch {
	case !p.hasAllocator || p.stage == beforeInit && p.Space().Any(definesInit):
	case p.stage == noAllocator || !driverDefinesInit():
		p.trace(order)
	// Otherwise it cannot allocate before it loads the driver, and the loader's probe shows that.
	case p.hasOtherDriver:
		if hadAllocator {
			p.Warn(order, warnings.MissedCalls.New("it loaded a CUDA driver that vramprof does not know, so its first call may be missing"))
		}
		p.trace(order)
	}
}

func definesInit(m *space.Mapping) bool { return m.Defines(calls.Init) }

// isOtherDriver finds a library with the entry that CUDA's runtime looks for first.
func isOtherDriver(m *space.Mapping) bool {
	return m.Module != nil && !definesInit(m) && m.Module.Exports("cuGetProcAddress_v2") && m.Module.Framework() == nil
}

// driverDefinesInit reports whether the driver that programs find on this machine is one that we can hook.
var driverDefinesInit = sync.OnceValue(func() bool {
	driver, err := space.OpenModule(gpu.DriverPath())
	if err != nil {
		return false
	}
	defer driver.Release()
	return definesInit(&space.Mapping{Module: driver})
})

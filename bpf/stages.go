package bpf

import (
	"slices"
	"sync"

	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/space"
)

// The kernel visits every process that maps a file for each probe that it places
// or removes there. So a process gets the probes for CUDA only once it may use
// CUDA, and until then only those that tell when that is.

// stage says which probes a process has.
type stage uint8

const (
	// traced has all of them.
	traced stage = iota
	// plain has mapped no library with an allocator.
	plain
	// gated is a forked child that has yet to call cuInit, which must come before any allocation.
	gated
	// barred was forked after CUDA had started, and so cannot use it until it execs.
	barred
)

// needs reports whether the process is to have a probe on calls with a meaning.
func (p *process) needs(op calls.Op) bool {
	switch op {
	case calls.Fork, calls.Exec:
		return !p.postponed.Load()
	case calls.Load:
		return p.stage != barred
	case calls.Init:
		return p.stage == gated || p.stage == traced
	default:
		return p.stage == traced
	}
}

// stageAfter takes the notice of a fork or an exec.
func stageAfter(n *probesNotice) stage {
	switch {
	case n.Kind == probesNoticeKindNOTICE_EXEC:
		return plain
	// Under another tracer, only the loader's probe can hold the child's next program.
	case n.Braked != 0 && (n.Barred != 0 || n.Guest != 0):
		return barred
	default:
		return gated
	}
}

// trace gives a process the rest of its probes.
func (p *process) trace(order uint64) {
	if p.stage == plain || p.stage == gated {
		p.stage = traced
		p.Rehook(order)
	}
}

// traceUnlessGuarded is for when a process has new libraries. Without a driver
// that has a probe on cuInit, its first call could be any.
func (p *process) traceUnlessGuarded(order uint64, added []*space.Mapping) {
	if p.stage != plain && p.stage != gated {
		return
	}
	hadAllocator := p.hasAllocator
	p.hasAllocator = hadAllocator || slices.ContainsFunc(added, (*space.Mapping).HasAllocator)
	p.hasOtherDriver = p.hasOtherDriver || p.stage == gated && slices.ContainsFunc(added, isOtherDriver)
	switch {
	case !p.hasAllocator || p.stage == gated && p.Space().Any(isGate):
	case p.stage == plain || !driverHasGate():
		p.trace(order)
	// Otherwise it cannot allocate before it loads the driver, and the loader's probe shows that.
	case p.hasOtherDriver:
		if hadAllocator {
			p.Warn(order, warnings.MissedCalls.New("it loaded a CUDA driver that vramprof does not know, so its first call may be missing"))
		}
		p.trace(order)
	}
}

func isGate(m *space.Mapping) bool { return m.Defines(calls.Init) }

// isOtherDriver finds a library with the entry that CUDA's runtime looks for first.
func isOtherDriver(m *space.Mapping) bool {
	return m.Module != nil && !isGate(m) && m.Module.Exports("cuGetProcAddress_v2") && m.Module.Framework() == nil
}

// driverHasGate reports whether the driver that programs find on this machine is one that we can hook.
var driverHasGate = sync.OnceValue(func() bool {
	driver, err := space.OpenModule(gpu.DriverPath())
	return err == nil && isGate(&space.Mapping{Module: driver})
})

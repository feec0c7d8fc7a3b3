package bpf

import (
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/vramprof/vramprof/internal/base/procstatus"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// process has links of its own, because a link without a PID would slow every
// process on the machine that maps the same file.
type process struct {
	*source.Tracee
	probes placed
	stage  stage
	// These describe the libraries that it has mapped so far, which decide when it leaves its stage.
	hasAllocator, hasOtherDriver bool
	loader                       loader
	// postponed says that it has no probes on fork and exec yet; see bursts.go.
	postponed atomic.Bool
	// waitsUnder is the thread that traces it with ptrace while it is postponed.
	waitsUnder atomic.Pointer[tracingThread]
	// usesLibc says that it forks and execs through the C library, where our probes see the call in advance.
	// Any other process has to stay under ptrace.
	usesLibc atomic.Bool
	driver   atomic.Pointer[space.Module]
	// readyAt is the order by which an adopted process had its probes.
	readyAt uint64
	// ranInParentMemory says that it ran in its parent's memory before it had probes.
	ranInParentMemory bool
	// forkedDuringAttach says that its fork began before an attach was complete.
	forkedDuringAttach bool
}

// placed is the probes of a process.
type placed map[*space.Module]struct {
	links probes
	sites []hooks.Site
}

// hook implements source.Tracee.Hook.
func (t *tracer) hook(p *process, module *space.Module, sites []hooks.Site) ([]hooks.Site, error) {
	// Without a main thread, the kernel would accept the links but never set a probe.
	if p.Space().Leaderless {
		if p.stage == cudaUnusable {
			return nil, nil // it is exiting, and if it execs instead, that exec gets a warning
		}
		return nil, errors.New("it was loaded after the main thread had ended, which eBPF cannot trace; use --source shim")
	}
	if t.options.Scope != nil {
		if err := t.addDiscoveryProbe(module); err != nil {
			return nil, err
		}
		if sites[0].Hook().Library == calls.Driver {
			p.driver.Store(module)
		}
		// The discovery probe is already on cuInit, and the agent follows no child.
		sites = slices.DeleteFunc(sites, func(s hooks.Site) bool { return s.Hook().Op == calls.Init || s.Hook().Library == calls.CLibrary })
	}
	// Where the C library has _Fork, its fork calls that.
	hasInnerFork := slices.ContainsFunc(sites, func(s hooks.Site) bool { return s.Hook().Symbol == "_Fork" })
	sites = slices.DeleteFunc(sites, func(s hooks.Site) bool {
		return !p.needs(s.Hook().Op) || hasInnerFork && s.Hook().Symbol == "fork"
	})
	if err := t.attach(p, module, sites); err != nil {
		return nil, err
	}
	return sites, nil
}

// attach puts probes on the hooked functions of a module that have none. Probes can survive an exec.
func (t *tracer) attach(p *process, module *space.Module, sites []hooks.Site) error {
	has := p.probes[module]
	sites = slices.DeleteFunc(slices.Clone(sites), func(s hooks.Site) bool { return slices.Contains(has.sites, s) })
	if len(sites) == 0 {
		return nil
	}
	var entries, returns []place
	for _, site := range sites {
		offset, err := module.ProbeOffset(site)
		if err != nil {
			return err
		}
		entries = append(entries, place{offset, uint64(site.Row)})
		if site.Hook().When()&calls.AtReturn != 0 {
			returns = append(returns, place{offset, uint64(site.Row) + uint64(probesCookieCOOKIE_RETURN)})
		}
	}
	if len(returns) > 0 && t.killsUnderSeccomp && filtered(p.PID) {
		return errors.New("it runs under a seccomp filter, and on this kernel a return probe would kill it; " +
			"update the kernel")
	}
	links, err := t.linker.link(module, t.OnCall, p.PID, entries, returns)
	if err != nil {
		return fmt.Errorf("attaching probes: %w", err)
	}
	if has.links == nil {
		module.Retain() // after an exec, the same file must be the same module
	}
	has.links, has.sites = slices.Concat(has.links, links), slices.Concat(has.sites, sites)
	p.probes[module] = has
	return nil
}

func filtered(pid uint32) bool { return procstatus.Read(int(pid)).Number("Seccomp") != 0 }

// unhook removes the probes of a module that was unloaded. A probe is at an offset in a file, so if the file
// were overwritten and loaded again, the probe would be in the middle of other code.
func (t *tracer) unhook(p *process, module *space.Module) {
	if links := p.probes[module].links; links != nil {
		delete(p.probes, module)
		t.linker.unlinkNow(links)
		module.Release()
	}
}

// detach removes a process's probes, and does not wait for that.
func (t *tracer) detach(p *process) {
	for module, has := range p.probes {
		t.linker.unlink(has.links)
		module.Release()
	}
}

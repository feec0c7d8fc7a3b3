package shim

// #include "channel.h"
import "C"

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/binary/prologue"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// target is a function to patch.
type target struct {
	hooks.Site
	*prologue.Patch
}

// stubs is the memory that holds one module's stubs.
type stubs struct {
	address uint64
	bias    uint64 // of the module, when they were written
}

// needsPatch leaves out what only the eBPF source needs: the loader tells the
// shim of libraries, and the kernel tells it of forks.
func needsPatch(hook *calls.Hook) bool {
	return hook.Op != calls.Load && hook.Op != calls.Fork && (hook.Op != calls.Exec || hook.Has(calls.Address))
}

// countsMemory is false for a hook without which only labels, frames or host samples are missing.
func countsMemory(site hooks.Site) bool {
	hook := site.Hook()
	return hook.Library != calls.Torch && hook.Library != calls.NVTX && !hook.Library.IsHost() && !hook.Op.DescribesArenas()
}

// patch diverts a module's hooked functions, through the thread that is waiting.
func (p *process) patch(m *space.Mapping, sites []hooks.Site) ([]hooks.Site, error) {
	p.sites[m.Module] = slices.Clone(sites)
	// A forked child has inherited its parent's patches.
	return p.patchSites(m, sites, p.ParentPID != 0)
}

// patchAgain finds the libraries that were closed and have come back in the same place.
func (p *process) patchAgain(order uint64) {
	for _, m := range p.Space().Without(nil) {
		if _, err := p.patchSites(m, slices.Clone(p.sites[m.Module]), true); err != nil && !source.Gone(err) {
			p.Warn(order, warnings.MissedCalls.New("calls into %s may be missing: %v", filepath.Base(m.Path), err))
		}
	}
}

func (p *process) patchSites(m *space.Mapping, sites []hooks.Site, mayBePatched bool) ([]hooks.Site, error) {
	var targets []target
	var skipped skips
	for _, site := range sites {
		if !needsPatch(site.Hook()) {
			continue
		}
		if plan, err := p.planFor(m.Module, site); err != nil {
			skipped.add(site, err)
		} else {
			targets = append(targets, target{site, plan})
		}
	}
	targets = skipped.withWholeHeaps(targets)
	if len(targets) > 0 && (!mayBePatched || !p.isPatched(m, targets[0])) {
		err := p.apply(m, targets, &skipped)
		if source.Gone(err) {
			return nil, err
		}
		if err != nil && slices.ContainsFunc(sites, isOfHost) {
			p.warnOfHost(m, fmt.Errorf("the system refused to let the shim patch it (%w)", err))
		}
		if err != nil && m.Defines(calls.Exec) {
			return nil, nil // only a warning about execs is lost, and a CUDA library will give the same error
		}
		if err != nil && !slices.ContainsFunc(sites, countsMemory) {
			return nil, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the system refused to let the shim patch it (%w), as PR_SET_MDWE, "+
				"systemd's MemoryDenyWriteExecute and some SELinux policies do; remove that restriction, or %s", err, useEBPF)
		}
	}
	if skipped.ofHost != nil {
		p.warnOfHost(m, skipped.ofHost)
	}
	left := slices.Concat(skipped.sites, skipped.quiet)
	return slices.DeleteFunc(sites, func(s hooks.Site) bool { return slices.Contains(left, s) }), skipped.err()
}

func (p *process) planFor(module *space.Module, site hooks.Site) (*prologue.Patch, error) {
	if site.Size == 0 {
		return nil, errors.New("its symbol has no size")
	}
	code, err := module.Code(site, prologue.MaxFunctionBytes)
	if err != nil {
		return nil, err
	}
	if op := site.Hook().Op; op.SamplesAllocations() || op == calls.HostFree {
		return prologue.PlanForThree(code, p.sampler.shortcutOf(site.Hook()))
	}
	return prologue.Plan(code)
}

func (p *process) isPatched(m *space.Mapping, t target) bool {
	live := make([]byte, len(t.Original))
	_, err := p.waiting.ReadAt(live, int64(m.Bias+t.Address)+int64(t.Offset))
	return err == nil && t.IsApplied(live)
}

const targetsAtOnce = C.SLOT_DATA_BYTES / prologue.StubBytes

func (p *process) apply(m *space.Mapping, targets []target, skipped *skips) error {
	area, err := p.stubsFor(m, targets)
	for batch := range slices.Chunk(targets, targetsAtOnce) {
		if err == nil {
			err = p.applyBatch(m, batch, area, skipped)
		}
		area += C.SLOT_DATA_BYTES
	}
	return err
}

// stubsFor finds memory near a module. A library that is opened again gets its
// earlier stubs' memory, so that doing so in a loop leaks nothing.
func (p *process) stubsFor(m *space.Mapping, targets []target) (uint64, error) {
	code := m.Bias + targets[0].Address
	areas := p.stubs[m.Module]
	for i, area := range areas {
		inUse := area.bias != m.Bias &&
			p.Space().Any(func(other *space.Mapping) bool { return other.Module == m.Module && other.Bias == area.bias })
		if !inUse && area.address+stubReach-code < 2*stubReach {
			areas[i].bias = m.Bias
			return area.address, nil
		}
	}
	address, err := p.waiting.command(C.COMMAND_ALLOCATE, code, uint64(len(targets)*prologue.StubBytes))
	if err == nil {
		p.stubs[m.Module] = append(areas, stubs{address, m.Bias})
	}
	return address, err
}

func (p *process) applyBatch(m *space.Mapping, targets []target, area uint64, skipped *skips) error {
	q := p.waiting
	var patches []C.struct_patch
	var patched []target
	for i, t := range targets {
		function, offset := m.Bias+t.Address, i*prologue.StubBytes
		replacement, stub, err := t.Assemble(function, area+uint64(offset), p.entry, uint32(t.Row)|distanceToSubstitute(targets, i))
		if err != nil {
			skipped.add(t.Site, err)
			continue
		}
		copy(q.data[offset:], stub)
		patch := C.struct_patch{address: C.u64(function + uint64(t.Offset)), size: C.u32(len(replacement))}
		copy(bytesOf(&patch.expected), t.Original)
		copy(bytesOf(&patch.replacement), replacement)
		patches, patched = append(patches, patch), append(patched, t)
	}
	if _, err := q.command(C.COMMAND_WRITE, area, uint64(len(targets)*prologue.StubBytes)); err != nil {
		return err
	}

	shared := unsafe.Slice((*C.struct_patch)(unsafe.Pointer(&q.data[0])), len(patches))
	copy(shared, patches)
	protection := uint64(unix.PROT_READ | unix.PROT_EXEC)
	if m.Writable {
		protection |= unix.PROT_WRITE
	}
	if _, err := q.command(C.COMMAND_PATCH, uint64(len(patches)), protection); err != nil {
		return err
	}
	for i, patch := range shared {
		if patch.result < 0 {
			return syscall.Errno(-patch.result)
		}
		if patch.result == C.PATCH_MISMATCH {
			skipped.add(patched[i].Site, errors.New("another tool has changed its code"))
		}
	}
	return nil
}

// skips is the functions of a module that were left alone.
type skips struct {
	sites []hooks.Site
	first error
	// quiet has those that need no warning, but that the decoder must not count on.
	quiet []hooks.Site
	// ofHost is the first reason why a function of host memory was left alone. lacksFree says that one of those frees memory.
	ofHost    error
	lacksFree bool
}

func (s *skips) add(site hooks.Site, reason error) {
	if isOfHost(site) {
		s.ofHost = cmp.Or(s.ofHost, fmt.Errorf("the shim cannot patch %s: %w", site.Hook().Symbol, reason))
		s.lacksFree = s.lacksFree || frees(site.Hook())
	}
	if site.Hook().Op.DescribesArenas() {
		s.quiet = append(s.quiet, site)
	}
	// Without its hook, an exit is still found, only later.
	if site.Hook().When()&calls.Ends != 0 || !countsMemory(site) {
		return
	}
	if s.sites = append(s.sites, site); s.first == nil {
		s.first = fmt.Errorf("the shim cannot patch %s: %w", site.Hook().Symbol, reason)
	}
}

func (s *skips) err() error {
	switch len(s.sites) {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("%w; %s", s.first, useEBPF)
	default:
		return fmt.Errorf("%w (%d more functions were not patched either); %s", s.first, len(s.sites)-1, useEBPF)
	}
}

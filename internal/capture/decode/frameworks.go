package decode

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// framework says which hooks of one framework's allocator are in place in a process.
type framework struct {
	sites                  []hooks.Site
	followed, seesFailures bool
	sawBlock               bool
	explained              bool // any warning about missing hooks has been given
}

func (p *process) addHooks(sites []hooks.Site) {
	for _, site := range sites {
		if known := allocators.FrameworkOf(site.Hook().Library); known != nil {
			f := &p.frameworks[known.Library]
			if !hooks.Watches(f.sites, site.Hook().Op) {
				f.sites = append(f.sites, site)
			}
			f.followed, f.seesFailures = hooks.Scheme(known, f.sites) != nil, hooks.SeesFailures(f.sites)
		}
	}
}

// caller is the framework whose allocator is innermost on a stack.
type caller struct {
	*allocators.Framework
	flaw  hooks.Flaw // why its blocks are not tracked, if they are not
	grows bool       // it is making an arena
	// mayGrow says that the caller is in a file that contains little besides allocators, and that has no symbol
	// for the function that creates arenas.
	mayGrow bool
	known   bool
}

func (d *Decoder) callerOf(stack event.StackID) *caller {
	for len(d.callers) <= int(stack) {
		d.callers = append(d.callers, caller{})
	}
	c := &d.callers[stack]
	if c.known {
		return c
	}
	for module, address := range d.stacks.Native(stack) {
		framework, grows := frameworkAt(module, address)
		if c.Framework == nil && framework != nil {
			sites, _ := module.Sites()
			*c = caller{Framework: framework, flaw: hooks.FlawOf(sites)}
			c.mayGrow = framework.OwnLibraries && !module.ELF.IsProgram() &&
				!slices.ContainsFunc(sites, func(s hooks.Site) bool { return s.Hook().Op.Grows() })
		}
		if c.grows = grows && framework == c.Framework; c.grows {
			break
		}
	}
	c.known = true
	return c
}

func frameworkAt(module *space.Module, address uint64) (framework *allocators.Framework, grows bool) {
	sites, _ := module.Sites()
	for _, s := range sites {
		if address-s.Address < s.Size && s.Hook().Op.Grows() {
			return allocators.FrameworkOf(s.Hook().Library), true
		}
	}
	return module.Framework(), false
}

// markArena keeps an arena from counting as used before its first block comes.
func (p *process) markArena(e *event.Event) {
	c := p.callerOf(e.Stack)
	if c.Framework == nil || !e.OnDevice() {
		return
	}
	f := &p.frameworks[c.Library]
	// Once blocks are seen, they show which memory is an arena, but not whether a failed request was for one.
	// Until then, assume an arena, so that the analyzer notices if no block is ever seen.
	guessed := c.mayGrow && (e.Kind == event.Linear || e.Kind == event.VMM) && (e.Op == event.Fail) == f.sawBlock
	if f.followed && (c.grows || guessed) {
		// If the allocator has no out-of-memory hook, the failed CUDA call is the only sign of its failure.
		e.Allocator, e.Arena = c.Allocator, e.Op != event.Fail || f.seesFailures
	}
	if !f.explained {
		f.explained = true
		p.explain(c, f)
	}
}

// explain warns about what vramprof cannot see of a framework that has begun to use a GPU.
func (p *process) explain(c *caller, f *framework) {
	note := func(format string, args ...any) { p.warn(warnings.PoolNotFollowed.New(format, args...)) }
	if !f.followed {
		p.apply(&event.Event{Op: event.HidePool, Process: p.identity})
	}
	switch {
	case p.started.ArenasOnly:
	case c.Schemes == nil:
		note("%s can keep a pool of its own, which vramprof does not track, so the whole pool counts as in use", c.Name)
	case !f.followed:
		note("this build of %s has no hook that vramprof can use: %s; "+
			"the profile shows its allocator's arenas and not the arrays in them", c.Name, c.flaw)
	case !f.seesFailures && !c.Allocator.Descriptor().OneBlockPerArena:
		note("this build of %s has no out-of-memory hook that vramprof can use, "+
			"so a failure inside its pool may be missing from the findings", c.Name)
	}
	p.explainMXNet(c, f)
}

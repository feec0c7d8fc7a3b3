package source

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/vramprof/vramprof/internal/base/descriptors"
	"github.com/vramprof/vramprof/internal/base/safepath"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/container"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/jit"
	"github.com/vramprof/vramprof/internal/target/modules"
	"github.com/vramprof/vramprof/internal/target/space"
)

// Tracee is one program running in one process. Its methods serve a thread
// that is waiting, and take the order of that thread's request. They must not
// be called concurrently.
type Tracee struct {
	Process
	// Memory reads the process while it waits.
	Memory io.ReaderAt
	// Hook installs the hooks of a module that has just been mapped. It returns
	// those that are in place, and why others are not.
	Hook func(*space.Mapping, []hooks.Site) ([]hooks.Site, error)
	// Unhook, if not nil, is told of a module that is mapped no more.
	Unhook func(*space.Module)
	// Added, if not nil, is told of new mappings once Hook has had them.
	Added func(order uint64, added []*space.Mapping)
	// Usage is that of Options.
	Usage func(env []string) gpu.Usage

	ending sync.Mutex
	ended  bool
	// exited says that the sink has heard of the end. It belongs to the sink's goroutine.
	exited bool
	// hooked has the modules whose hooks stay until the process ends.
	hooked space.Refs

	began    uint64 // an order
	readings readings
	settings allocatorSettings
	backlog  *Backlog
	rules    *wire.RuleCache
	// space is atomic because the goroutines that serve its children read it too.
	space atomic.Pointer[space.Space]
	// inherited is the parent's space, whose files need not be opened again.
	inherited *space.Space
	// layout is that of its Python, once a thread has asked for it.
	layout *cpython.Layout
	// compilers knows what the process has said about its generated code.
	compilers *jit.Process
	// transient says that rules were given for addresses in no file, where a
	// library may be mapped later.
	transient   bool
	initialised bool
	sentFinal   bool // the environment as CUDA reads it
}

// NewTracee announces a process, and reads its name and identity unless it has a name. The caller sets Memory and Hook.
func NewTracee(order uint64, p Process, backlog *Backlog, rules *wire.RuleCache) *Tracee {
	p.Python, p.Modules = &cpython.Process{}, &modules.Names{}
	if !p.ArenasOnly {
		p.Pinned = &PinnedCache{}
	}
	if p.Name == "" {
		p.Name, p.Identity = ProcessName(p.PID), container.Of(p.PID)
	}
	t := &Tracee{Process: p, began: order, backlog: backlog, rules: rules}
	t.Abbreviate, t.readings.spentUntil = t.abbreviate, map[budgetKey]time.Time{}
	t.compilers, t.Generated = jit.NewProcess(p.PID, p.ParentPID != 0, func(pc uint64) { rules.ForgetRule(p.PID, pc) })
	if p.Walker != nil {
		p.Walker.tracee = t
	}
	backlog.Add(order, func(s Sink) { s.Start(t.Process) })
	return t
}

// Space returns the mappings as last read. Any goroutine may call it.
func (t *Tracee) Space() *space.Space { return t.space.Load() }

// Inherit makes a forked child's first Refresh cheaper. The parent may be in use meanwhile.
func (t *Tracee) Inherit(parent *Tracee) { t.inherited = parent.Space() }

// End announces that the program is gone, by exit or by exec.
func (t *Tracee) End(order uint64) {
	t.ending.Lock()
	t.ended = true
	t.ending.Unlock()
	if t.Walker != nil {
		t.Walker.end(errNotWanted)
	}
	t.rules.Forget(t.PID)
	// A process can be discovered after it has died, so its end can have an earlier order than its start.
	t.backlog.Add(max(order, t.began), func(s Sink) {
		s.Exit(t.PID)
		t.exited = true
		t.Generated.Close()
		t.Space().Release()
		t.hooked.Release()
	})
}

// abbreviate runs on the sink's goroutine. Once the program has ended, its PID may have been reused.
func (t *Tracee) abbreviate(digest uint64) {
	t.ending.Lock()
	defer t.ending.Unlock()
	if !t.ended {
		t.rules.StoreStack(t.PID, digest)
	}
}

// Warn reports something that vramprof cannot see of this process.
func (t *Tracee) Warn(order uint64, w warnings.Warning) {
	w = w.About(cmp.Or(t.Name, fmt.Sprint("process ", t.PID)))
	t.backlog.Add(order, func(s Sink) { s.Warn(t.PID, w) })
}

// ServeEntry serves a thread that waits at the entry of a hooked function.
func (t *Tracee) ServeEntry(order uint64, op calls.Op) {
	switch {
	case op != calls.Init:
		t.readPinnedAtExit(order, op)
		t.readBeforeTeardown(order, op)
	case !t.sentFinal:
		t.initialised, t.sentFinal = true, true
		t.sendEnvironment(order)
	}
}

// Refresh reads the mappings again and hooks the new modules.
func (t *Tracee) Refresh(order uint64) {
	now, err := space.Read(t.PID, cmp.Or(t.Space(), t.inherited))
	t.checkDescriptors(order)
	if err == nil && len(now.Mappings) == 0 {
		return // the process is exiting
	}
	if err != nil {
		if errors.Is(err, syscall.EMFILE) {
			t.Warn(order, tooManyFiles("calls"))
		} else if !Gone(err) {
			t.Warn(order, warnings.MissedCalls.New("cannot see its libraries (%v)", safepath.Cause(err)).WithFix("if it is setuid, trace it as root"))
		}
		return
	}
	added, removed := now.Without(t.Space()), t.Space().Without(now)
	for _, m := range removed {
		if t.Unhook != nil && m.Module != nil && !now.Any(func(other *space.Mapping) bool { return other.Module == m.Module }) {
			t.Unhook(m.Module)
		}
	}
	t.remap(order, now, added, len(removed) > 0)
}

// Extend is Refresh for when code has only been added, and only in a range.
func (t *Tracee) Extend(order uint64, within space.Range) {
	if now, added := t.Space().Extend(t.PID, within); now != nil {
		t.checkDescriptors(order)
		t.remap(order, now, added, false)
	} else {
		t.Refresh(order)
	}
}

// Rehook offers every module to Hook again.
func (t *Tracee) Rehook(order uint64) {
	for _, m := range t.Space().Without(nil) {
		t.hookModule(order, m)
	}
}

func (t *Tracee) remap(order uint64, now *space.Space, added []*space.Mapping, removed bool) {
	stale := removed || t.transient && len(added) > 0
	if stale {
		t.rules.Forget(t.PID)
		t.transient = false
	}
	if len(added) > 0 {
		t.rules.ForgetLayout(t.PID) // one of them may be Python
	}
	previous := t.space.Swap(now)
	t.inherited = nil
	t.backlog.Add(order, func(s Sink) {
		s.Remap(t.PID, now, stale)
		// The sink needed the previous files for the calls before this point.
		if previous.Release(); t.exited {
			now.Release()
		}
	})

	// The program is waiting, so the libraries are searched in parallel.
	for i, m := range added {
		if i > 0 && m.Module != nil {
			go m.Module.Sites() //nolint:errcheck // hookModule gets the same result
		}
	}
	hasSettings := false
	for _, m := range added {
		t.hookModule(order, m)
		hasSettings = t.settings.AddModule(m) || hasSettings
		t.Walker.noteModule(m)
		if m.Module != nil {
			t.compilers.Load(m.Path, m.Module.ELF, m.Bias)
		}
	}
	if t.Added != nil {
		t.Added(order, added)
	}
	if !t.initialised && slices.ContainsFunc(added, (*space.Mapping).HasCUDA) {
		t.sendEnvironment(order)
	}
	// Most forked children are workers that never use CUDA.
	if hasSettings && (t.ParentPID == 0 || previous != nil) {
		t.readSettings(order)
	}
}

func (t *Tracee) hookModule(order uint64, m *space.Mapping) {
	var sites []hooks.Site
	err := m.Err
	if m.Module != nil {
		sites, err = m.Module.Sites()
		sites = slices.DeleteFunc(slices.Clone(sites), func(s hooks.Site) bool {
			library := s.Hook().Library
			return !s.IsWatched() || t.ArenasOnly && (library.IsFramework() || library == calls.Torch) || library.IsHost() && !t.SamplesHost
		})
	}
	if len(sites) > 0 {
		if t.Unhook == nil {
			t.hooked.Add(m.Module)
		}
		sites, err = t.Hook(m, sites)
		t.backlog.Add(order, func(s Sink) { s.Hooked(t.PID, sites) })
	}
	switch {
	case err == nil || Gone(err) || errors.Is(err, fs.ErrInvalid): // its files are closed once it has ended
	case errors.Is(err, elffile.ErrNotELF) || errors.Is(err, elffile.ErrArchitecture):
		// Code in another format, or for another machine, is not CUDA's.
	case errors.Is(err, syscall.EMFILE) || errors.Is(err, descriptors.ErrTooFew):
		t.Warn(order, tooManyFiles("calls"))
	default:
		t.Warn(order, warnings.MissedCalls.New("calls into %s may be missing: %v", filepath.Base(m.Path), err))
	}
}

// SupplyRule serves a thread whose stack walk has reached an address with no unwind rule.
func (t *Tracee) SupplyRule(order uint64, pc uint64) {
	if caller, ok := wire.OpNameCaller(pc); ok {
		t.supplyOpName(pc, t.Space().Find(caller))
		return
	}
	if t.Space().Find(pc) == nil {
		t.Refresh(order)
	}
	if m := t.Space().Find(pc); m == nil || m.Module == nil {
		t.transient = true
	} else if t.settings.NoteFrame(m, pc) {
		t.readSettings(order)
	}
	t.rules.Store(t.PID, pc, t.rule(order, pc))
}

func (t *Tracee) supplyOpName(key uint64, m *space.Mapping) {
	var library uint64
	var place space.OpNamePlace
	if m != nil && m.Module != nil {
		if place = m.Module.OpName(); place.NumberAt != 0 {
			library, _ = ReadWord(t.Memory, m.Bias+place.NumberAt)
		}
	}
	t.rules.StoreOpName(t.PID, key, library, place.Offset, place.StringBytes)
}

func (t *Tracee) sendEnvironment(order uint64) {
	env, final := t.environment(), t.sentFinal
	t.checkDescriptors(order)
	if final {
		t.readings.env = env
	}
	if env != nil {
		t.backlog.Add(order, func(s Sink) { s.Environment(t.PID, env, final) })
	}
}

// Gone reports whether an error only means that the process has exited.
func Gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}

// checkDescriptors warns if few descriptors are left, because many small reads would then fail silently.
func (t *Tracee) checkDescriptors(order uint64) {
	if descriptors.CheckSpare() != nil {
		t.backlog.Add(order, func(s Sink) { s.Warn(t.PID, tooManyFiles("anything")) })
	}
}

func tooManyFiles(what string) warnings.Warning {
	return warnings.MissedCalls.New("%s may be missing: vramprof has too many open files", what).WithFix("raise the limit with ulimit -n")
}

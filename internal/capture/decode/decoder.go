// Package decode turns captured calls into the analyzer's events. It tracks the state that a CUDA call uses
// implicitly: the thread's context, the device of a stream or pool, and whether a graph is being captured.
package decode

import (
	"fmt"
	"os"
	"slices"

	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

// maxWarnings limits the warnings of each level, so that thousands of processes cannot fill the screen.
const maxWarnings = 20

// Decoder is a source.Sink.
type Decoder struct {
	host string
	nvmlState
	apply     func(*event.Event)
	stacks    *symbolizer.Table
	inventory func() *gpu.Inventory
	unknown   map[int]*event.Device // by ordinal
	callers   []caller              // by stack
	processes map[uint32]*process
	// earlyRanges has the ranges of forked children that have yet to make a call, and so have not been announced.
	earlyRanges map[uint32]*ranges
	latest      *process // of the last call
	ended       int      // processes that had used a GPU
	refused     bool     // a process was left out because of a limit
	seenBytes   int
	hostStacks  int
	status      snapshot.Status
	event       event.Event
}

// New returns a decoder that hands its events to apply, which must not keep
// them. inventory is not called until a process uses CUDA.
func New(apply func(*event.Event), table *symbolizer.Table, inventory func() *gpu.Inventory) *Decoder {
	host, _ := os.Hostname()
	return &Decoder{
		host: host, nvmlState: nvmlState{lastMade: map[*event.Device]*contextCost{}},
		apply: apply, stacks: table, inventory: inventory,
		unknown: map[int]*event.Device{}, processes: map[uint32]*process{}, earlyRanges: map[uint32]*ranges{},
	}
}

// Status returns a copy of the status.
func (d *Decoder) Status() snapshot.Status {
	s := d.status
	s.Warnings, s.Running = slices.Clone(s.Warnings), len(d.processes)
	return s
}

// Start implements source.Sink.
func (d *Decoder) Start(started source.Process) {
	d.Exit(started.PID)
	if !d.admitsProcess() {
		return
	}
	p := newProcess(d, started)
	if parent := d.processes[started.ParentPID]; parent != nil {
		p.inherit(parent, started.ParentTID)
	}
	d.processes[started.PID] = p
	delete(d.earlyRanges, started.PID)
	if started.Preexisting {
		p.preexisting, d.status.Attached = &preexisting{}, true
		p.emit(event.Event{Op: event.Attach})
	}
}

// Remap implements source.Sink.
func (d *Decoder) Remap(pid uint32, s *space.Space, removed bool) {
	if p := d.processes[pid]; p != nil {
		p.space = s
		if removed {
			p.generation++
		}
	}
}

// Environment implements source.Sink.
func (d *Decoder) Environment(pid uint32, env []string, final bool) {
	d.status.SawLibrary = true
	if p := d.processes[pid]; p != nil && !p.envFinal {
		p.env, p.envFinal, p.view = env, final, nil
		// Once the process has allocated, snapshots share its identity, which must then not change.
		if !p.allocated {
			p.identity.Rank = environ.Rank(env)
		}
	}
}

// Settings implements source.Sink.
func (d *Decoder) Settings(pid uint32, s allocators.Settings) {
	if p := d.processes[pid]; p != nil {
		p.emit(event.Event{Op: event.Configure, Settings: s})
	}
}

// Hooked implements source.Sink.
func (d *Decoder) Hooked(pid uint32, sites []hooks.Site) {
	if p := d.processes[pid]; p != nil {
		p.addHooks(sites)
	}
}

// Exit implements source.Sink.
func (d *Decoder) Exit(pid uint32) {
	if p := d.processes[pid]; p != nil {
		p.emit(event.Event{Op: event.Exit})
		delete(d.processes, pid)
		d.latest = nil
		d.seenBytes -= p.ownSeenBytes
		p.warnIfUnlisted()
		p.warnIfPinnedUnread()
		if p.allocated {
			d.lastExit = p.listedAs
			d.ended++
		}
	}
}

// ExitThread implements source.Sink.
func (d *Decoder) ExitThread(pid, tid uint32, order uint64) {
	if p := d.processes[pid]; p != nil && p.threads[tid] != nil && p.threads[tid].since <= order {
		delete(p.threads, tid)
		p.latestThread = nil
		p.ranges.forgetThread(tid)
		p.emit(event.Event{Op: event.ExitThread, Thread: tid})
	}
}

// Lost implements source.Sink.
func (d *Decoder) Lost(total uint64) {
	if total > 0 && d.status.Lost == 0 {
		d.apply(&event.Event{Op: event.Lose})
	}
	d.status.Lost = total
}

// Warn implements source.Sink.
func (d *Decoder) Warn(_ uint32, w warnings.Warning) { d.warn(w) }

func (d *Decoder) warn(w warnings.Warning) {
	if slices.Contains(d.status.Warnings, w) {
		return
	}
	if len(d.status.Warnings.Only(w.Level)) >= maxWarnings {
		w = warnings.Warning{Level: w.Level, Code: warnings.Other, Message: fmt.Sprintf("there are more reasons than these %d", maxWarnings)}
	}
	d.status.Warnings.Add(w)
}

// Call implements source.Sink.
func (d *Decoder) Call(c *wire.Call) {
	if d.latest == nil || d.latest.identity.PID != c.PID {
		d.latest = d.processes[c.PID]
	}
	p := d.latest
	if p == nil {
		if !d.refused {
			d.warn(warnings.MissedCalls.New("calls came from a process whose start was missed, and were left out"))
		}
		return
	}
	if p.untilLimitCheck--; p.untilLimitCheck < 0 && !p.checkHandleLimit() {
		return
	}
	if c.Hook.Library.IsCUDA() {
		d.status.SawCall = true
	}
	// Every thread calls malloc, and most need no state here.
	if c.Hook.Library.IsHost() {
		handlers[c.Hook.Op].handle(p, nil, c)
		return
	}
	t := p.thread(c)
	// The entry of such a call is reported only so that NVML can be read before it.
	if c.Hook.Op.MakesContext() && !c.Returned {
		return
	}
	if rule := handlers[c.Hook.Op]; rule.always || c.Result == 0 {
		rule.handle(p, t, c)
	}
	if c.Hook.Op.MakesContext() {
		p.measureContext(c)
		if c.Result == event.OutOfMemory {
			p.emitOOM(t, c, ordinalOf(c), allocators.CUDA, c.Hook.Symbol, 0) // a context's size is not known
		}
	}
}

// Package decode turns reports of calls into the analyzer's events. It knows
// what CUDA leaves unsaid in a call: the thread's context, the device of a
// stream or pool, and whether a graph is being captured.
package decode

import (
	"fmt"
	"os"
	"slices"

	"github.com/vramprof/vramprof/internal/environ"
	"github.com/vramprof/vramprof/internal/event"
	"github.com/vramprof/vramprof/internal/gpu"
	"github.com/vramprof/vramprof/internal/hooks"
	"github.com/vramprof/vramprof/internal/source"
	"github.com/vramprof/vramprof/internal/space"
	"github.com/vramprof/vramprof/internal/stacks"
	"github.com/vramprof/vramprof/internal/wire"
)

// maxReasons keeps a tree of thousands of processes from filling the screen.
const maxReasons = 20

// Status is what must be known to read a snapshot rightly.
type Status struct {
	Lost uint64
	// Incomplete lists the reasons why memory may be missing.
	Incomplete []string
	// Notes lists what else the user should know.
	Notes []string
	// Running counts the processes that have not ended.
	Running int
	// SawLibrary and SawCall say how far any process got with CUDA.
	SawLibrary, SawCall bool
	// Attached says that a process was running before it was traced.
	Attached bool
	// Live says that the run goes on. It is not recorded.
	Live bool
}

// Decoder is a source.Sink.
type Decoder struct {
	host string
	survey
	apply      func(*event.Event)
	stacks     *stacks.Table
	inventory  func() *gpu.Inventory
	unknown    map[int]*event.Device // by ordinal
	callers    []caller              // by stack
	processes  map[uint32]*process
	latest     *process // of the last call
	ended      int      // processes that had used a GPU
	refused    bool     // a process was past a limit
	seenBytes  int
	stacksFull bool
	status     Status
	event      event.Event
}

// New returns a decoder that hands its events to apply, which must not keep
// them. inventory is not called until a process uses CUDA.
func New(apply func(*event.Event), table *stacks.Table, inventory func() *gpu.Inventory) *Decoder {
	host, _ := os.Hostname()
	return &Decoder{
		host:  host,
		apply: apply, stacks: table, inventory: inventory,
		unknown: map[int]*event.Device{}, processes: map[uint32]*process{},
	}
}

// Status returns a copy of the status.
func (d *Decoder) Status() Status {
	s := d.status
	s.Incomplete, s.Notes, s.Running = slices.Clone(s.Incomplete), slices.Clone(s.Notes), len(d.processes)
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
	if started.Late {
		p.join()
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
		// Snapshots share the identity once it has allocated.
		if !p.allocated {
			p.identity.Rank = environ.Rank(env)
		}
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
		if note := p.usageNote(); note != "" {
			addReason(&d.status.Notes, note)
		}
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

// Gap implements source.Sink.
func (d *Decoder) Gap(_ uint32, reason string) { addReason(&d.status.Incomplete, reason) }

func addReason(list *[]string, reason string) {
	if len(*list) >= maxReasons {
		reason = fmt.Sprintf("there are more reasons than these %d", maxReasons)
	}
	if !slices.Contains(*list, reason) {
		*list = append(*list, reason)
	}
}

// Call implements source.Sink.
func (d *Decoder) Call(c *wire.Call) {
	if d.latest == nil || d.latest.identity.PID != c.PID {
		d.latest = d.processes[c.PID]
	}
	p := d.latest
	if p == nil {
		if !d.refused {
			d.Gap(c.PID, "calls came from a process whose start was missed, and were left out")
		}
		return
	}
	if p.untilAudit--; p.untilAudit < 0 && !p.audit() {
		return
	}
	if c.Hook.Library.IsCUDA() {
		d.status.SawCall = true
	}
	// The entry is only the moment for a reading of NVML.
	if c.Hook.Op.MakesContext() && !c.Returned {
		p.thread(c)
		return
	}
	rule := meanings[c.Hook.Op]
	t := p.thread(c)
	if rule.always || c.Result == 0 {
		rule.handle(p, t, c)
	}
	if c.Hook.Op.MakesContext() {
		p.measureContext(c)
		p.reportNoRoom(c)
	}
}

package decode

import (
	"cmp"
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/jit"
	"github.com/vramprof/vramprof/internal/target/modules"
	"github.com/vramprof/vramprof/internal/target/space"
)

// process is the state that CUDA keeps for one process.
type process struct {
	*Decoder
	identity    *event.Process
	allocated   bool
	preexisting *preexisting // nil unless it was running before it was traced
	started     source.Process
	frameworks  []framework // by library
	space       *space.Space

	seen         map[uint64]*seenStack // by digest
	recent       []*seenStack          // some of those, by the lowest bits of the digest
	generation   uint32                // of the mappings, from 1
	ownSeenBytes int
	opStacks     map[event.StackID]*opStack

	untilLimitCheck int // calls
	abandoned       bool

	env        []string
	envFinal   bool
	view       *gpu.View
	identified map[int]*event.Device // by ordinal, as CUDA itself has reported them

	threads      map[uint32]*thread
	latestThread *thread
	latestTID    uint32
	forkedAs     *thread // the state of the thread that forked it
	forkedBy     uint32  // that thread's ID, which a source may go on using
	contexts     map[uint64]*context
	primaries    map[int]*context
	contextID    uint32

	pools   map[uint64]place
	streams map[uint64]int // ordinals
	capture captures
	arenas  arenaNames

	poolCount    uint32
	defaultPools map[int]uint32   // by ordinal
	chosenPools  map[int]place    // by ordinal
	bfcPlaces    map[uint64]place // by instance

	torchPinned torchPinned

	engine   engine
	autograd autograd
	shapes   map[site][]shapeLabels
	ranges   *ranges // nil until it has opened one

	hostState hostState

	listing
}

func newProcess(d *Decoder, started source.Process) *process {
	started.Generated = cmp.Or(started.Generated, &jit.Names{})
	started.Modules = cmp.Or(started.Modules, &modules.Names{})
	return &process{
		Decoder: d, started: started, ranges: d.earlyRanges[started.PID],
		identity: &event.Process{
			PID: started.PID, Name: started.Name, Host: d.host,
			Container: started.Container, Pod: started.Pod, Namespace: started.Namespace,
		},
		listing:      listing{listedAs: started.PID, creations: map[uint32]*creation{}, costs: map[*context]*contextCost{}},
		defaultPools: map[int]uint32{}, chosenPools: map[int]place{}, bfcPlaces: map[uint64]place{},
		seen: map[uint64]*seenStack{}, generation: 1, opStacks: map[event.StackID]*opStack{},
		autograd: autograd{logs: map[uint32]*forwardLog{}, joins: map[symbolizer.Backward]joinedStack{}}, shapes: map[site][]shapeLabels{},
		frameworks: make([]framework, int(calls.FirstFramework)+len(allocators.Frameworks)),
		identified: map[int]*event.Device{},
		threads:    map[uint32]*thread{},
		contexts:   map[uint64]*context{},
		primaries:  map[int]*context{},
		pools:      map[uint64]place{},
		streams:    map[uint64]int{},
		capture:    captures{map[stream]stream{}, map[uint64]stream{}},
	}
}

// inherit copies the state that fork copies. The child still starts with no allocations.
func (p *process) inherit(parent *process, tid uint32) {
	p.env, p.envFinal, p.contextID = parent.env, parent.envFinal, parent.contextID
	p.poolCount, p.defaultPools, p.chosenPools = parent.poolCount, maps.Clone(parent.defaultPools), maps.Clone(parent.chosenPools)
	p.identity.Rank = parent.identity.Rank
	p.identified, p.pools, p.streams = maps.Clone(parent.identified), maps.Clone(parent.pools), maps.Clone(parent.streams)
	copies := map[*context]*context{}
	clone := func(c *context) *context {
		if copies[c] == nil {
			copies[c] = new(*c)
		}
		return copies[c]
	}
	for handle, c := range parent.contexts {
		p.contexts[handle] = clone(c)
	}
	for ordinal, c := range parent.primaries {
		p.primaries[ordinal] = clone(c)
	}
	if t := parent.threads[tid]; t != nil {
		p.forkedBy = tid
		p.forkedAs = &thread{contexts: slices.Clone(t.contexts)}
		for i, c := range t.contexts {
			p.forkedAs.contexts[i] = clone(c)
		}
	}
}

func (p *process) thread(c *wire.Call) *thread {
	if p.latestThread != nil && p.latestTID == c.TID && !c.NewThread {
		return p.latestThread
	}
	t := p.threads[c.TID]
	if t == nil || c.NewThread {
		t = &thread{}
		p.ranges.forgetThread(c.TID)
		if (c.TID == c.PID || c.TID == p.forkedBy) && p.forkedAs != nil {
			t, p.forkedAs = p.forkedAs, nil
		}
		t.since, p.threads[c.TID] = c.Order, t
	}
	p.latestThread, p.latestTID = t, c.TID
	return t
}

// begin returns the decoder's reusable event, to be filled in and applied. Frequent calls use this and not
// emit, because copying an event that has just been written stalls the processor.
func (p *process) begin(op event.Op) *event.Event {
	p.event = event.Event{}
	p.event.Op, p.event.Process = op, p.identity
	return &p.event
}

func (p *process) emit(e event.Event) {
	p.event = e
	p.event.Process = p.identity
	p.apply(&p.event)
}

func (p *process) warnUncounted(reason string) {
	p.warn(warnings.UncountedMemory.New("%s", reason).About(p.identity.Name))
}

func (p *process) identifyDevice(_ *thread, c *wire.Call) {
	if device := p.inventory().ByUUID(c.Values[calls.UUIDLow], c.Values[calls.UUIDHigh]); device != nil {
		p.identified[ordinalOf(c)] = device
	}
}

func ordinalOf(c *wire.Call) int { return int(int32(c.Values[calls.Device])) }

// device returns the GPU or MIG instance that the process means by an ordinal.
func (p *process) device(ordinal int) *event.Device { return p.instanceOf(p.namedDevice(ordinal)) }

func (p *process) namedDevice(ordinal int) *event.Device {
	if p.view == nil {
		p.view = new(p.inventory().Visible(p.env))
	}
	if ordinal == event.UnknownIndex && len(p.view.Devices) == 1 {
		ordinal = 0
	}
	if ordinal == event.UnknownIndex && p.preexisting != nil && p.preexisting.only != nil {
		return p.preexisting.only
	}
	if device := p.identified[ordinal]; device != nil {
		return device
	}
	if ordinal >= 0 && ordinal < len(p.view.Devices) && p.view.Devices[ordinal] != nil {
		return p.view.Devices[ordinal]
	}
	if p.unknown[ordinal] == nil && ordinal != event.UnknownIndex && len(p.unknown) >= maxUnknownDevices {
		p.exceed(maxUnknownDevices, "unknown devices", "the rest count as one")
		ordinal = event.UnknownIndex
	}
	if p.unknown[ordinal] == nil {
		p.unknown[ordinal] = &event.Device{Index: event.UnknownIndex, Ordinal: ordinal}
		problem, fix := p.view.Problem, p.view.Fix
		if ordinal == event.UnknownIndex {
			problem, fix = "its context or pool was made before the attach, or by a call that vramprof does not track", ""
		}
		p.warn(warnings.UnknownDevice.New("a device is unknown: %s", problem).WithFix(fix))
	}
	return p.unknown[ordinal]
}

func (p *process) finalize(_ *thread, c *wire.Call) {
	if c.Returned {
		p.emit(event.Event{Op: event.EndTeardown})
	} else {
		p.emit(event.Event{Op: event.BeginTeardown})
	}
}

package analyzer_test

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// TestMain fixes the seed. The command line can still choose another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{
		"rapid.seed": "1", "rapid.checks": "1000", "rapid.steps": "100", "rapid.nofailfile": "true",
	} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// Addresses and handles are few, and the lowest free one is handed out, so that
// they are used again at once.
const (
	threads     = 3
	slotBytes   = 1 << 12
	pageBytes   = 1 << 10
	pages       = 6
	linearBase  = 1 << 20
	virtualBase = 1 << 30
	importBase  = 1 << 31
	hostBase    = 1 << 32
)

var devices = []*event.Device{{Index: 0}, {Index: 1}}

// machine does to the analyzer what it does to the model.
type machine struct {
	analyzer.Analyzer
	processes []*process
	counts    snapshot.Snapshot
	histories []history         // by device
	ticked    map[uint32]totals // by account

	// The process and the thread that take the next step.
	p      *process
	thread uint32
}

func TestAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &machine{histories: make([]history, len(devices)), ticked: map[uint32]totals{}}
		m.start(1)
		m.start(2)
		actions := map[string]func(*rapid.T){"": m.check, "tick": m.tick}
		for name, action := range map[string]func(*rapid.T){
			"alloc": m.alloc, "free": m.free, "free unknown": m.freeUnknown, "import": m.importOrClose,
			"create": m.create, "map": m.mapPage, "unmap": m.unmap, "retain": m.retain, "release": m.release,
			"share": m.share, "arena": m.arena, "block": m.block, "free block": m.freeBlock, "end": m.end,
			"fail": m.fail,
		} {
			actions[name] = func(t *rapid.T) {
				running := slices.DeleteFunc(slices.Clone(m.processes), func(p *process) bool { return p.exited })
				m.p = pick(t, running)
				m.thread = rapid.Uint32Range(1, threads).Draw(t, "thread")
				if _, inCall := m.p.calls[m.thread]; inCall {
					m.finishCall()
				} else {
					action(t)
				}
			}
		}
		t.Repeat(actions)
		for _, m.p = range m.processes {
			m.exit()
		}
		m.check(t)
		m.tick(t)
	})
}

func (m *machine) check(t *rapid.T) {
	s := m.Snapshot()
	got, want := shown(s), expected(m.processes)
	for _, places := range []map[place]totals{got, want} {
		for where := range places {
			if got[where] != want[where] {
				t.Fatalf("process %d, %+v: got %+v, want %+v", where.Process.PID, where.Origin, got[where], want[where])
			}
		}
	}
	m.checkPeaks(t, s)
	m.checkOwnPeaks(t, s)
	counts := [...]int64{s.UnknownFrees, s.RefusedFrees, s.ExportedBytes, int64(len(s.Drifts))}
	if want := [...]int64{m.counts.UnknownFrees, m.counts.RefusedFrees, m.counts.ExportedBytes, 0}; counts != want {
		t.Fatalf("unknown frees, refused frees, exported bytes, drifts: got %d, want %d", counts, want)
	}
}

func pick[T any](t *rapid.T, from []T) T {
	if len(from) == 0 {
		t.Skip("nothing to do that to")
	}
	return from[rapid.IntRange(0, len(from)-1).Draw(t, "choice")]
}

func oneIn(t *rapid.T, n int, label string) bool { return rapid.IntRange(1, n).Draw(t, label) == n }

func (m *machine) send(e event.Event) {
	e.Process, e.Thread = m.p.identity, m.thread
	m.Apply(&e)
	m.observe()
}

func (m *machine) start(pid uint32) {
	m.processes = append(m.processes, &process{
		identity: &event.Process{PID: pid}, calls: map[uint32]call{}, histories: make([]history, len(devices)),
	})
}

func (m *machine) exit() {
	if m.p.exited {
		return
	}
	m.finishCalls()
	m.send(event.Event{Op: event.Exit})
	m.p.exited = true
	m.observeExit()
}

func drawOrigin(t *rapid.T, kind event.Kind) event.Origin {
	return event.Origin{Device: pick(t, devices), Stack: event.StackID(rapid.IntRange(1, 3).Draw(t, "stack")), Kind: kind}
}

func (m *machine) alloc(t *rapid.T) {
	origin := drawOrigin(t, pick(t, []event.Kind{event.Linear, event.Managed, event.Async, event.Array}))
	if origin.Kind == event.Linear && oneIn(t, 3, "pinned") {
		origin.Space = event.PinnedSpace
	}
	m.allocAs(t, origin)
}

func (m *machine) arena(t *rapid.T) {
	origin := drawOrigin(t, event.Linear)
	origin.Allocator, origin.Arena = pick(t, []allocators.ID{allocators.PyTorch, allocators.BFC}), true
	isFirst := !slices.ContainsFunc(m.p.objects, func(o *object) bool { return o.origin.Allocator == origin.Allocator })
	m.allocAs(t, origin)
	if isFirst { // An allocator that reports no block is not believed.
		m.blockIn(t, m.p.objects[len(m.p.objects)-1])
	}
}

func (m *machine) allocAs(t *rapid.T, origin event.Origin) {
	o := &object{origin: origin, address: linearBase, size: rapid.Uint64Range(1, slotBytes).Draw(t, "size")}
	taken := func(other *object) bool { return other.address == o.address && (other.live() || other.busy) }
	for slices.ContainsFunc(m.p.objects, taken) {
		o.address += slotBytes
	}
	if origin.Kind != event.Async {
		o.context = uint32(origin.Device.Index + 1)
	}
	m.p.add(o)
	m.send(event.Event{Op: event.Alloc, Origin: origin, Address: o.address, Size: o.size, Context: o.context})
}

// begin starts a call that gives memory up. The runtime's passes through the driver's.
func (m *machine) begin(t *rapid.T, e event.Event, c call) {
	m.send(e)
	if e.Op == event.Free && rapid.Bool().Draw(t, "nested") {
		m.send(e)
	}
	m.p.calls[m.thread] = c
}

func (m *machine) finishCall() {
	c := m.p.calls[m.thread]
	delete(m.p.calls, m.thread)
	if c.finish != nil {
		c.finish()
	}
	if c.refused {
		m.counts.RefusedFrees++
		m.send(event.Event{Op: event.Refused})
	} else {
		m.send(event.Event{Op: event.Done})
	}
}

func (m *machine) finishCalls() {
	for _, m.thread = range slices.Sorted(maps.Keys(m.p.calls)) {
		m.finishCall()
	}
}

// free takes effect as it begins. If CUDA refuses, it has kept the address.
func (m *machine) free(t *rapid.T) {
	p := m.p
	o := pick(t, p.find(func(o *object) bool { return o.arena == nil && o.origin.Kind != event.VMM }))
	gone := p.free(o)
	c := call{finish: func() { p.noteFreed(gone...) }}
	if o.busy = oneIn(t, 3, "refused"); o.busy {
		c = call{refused: true, finish: func() {
			for _, g := range gone {
				g.freed = o.context == destroyed
			}
			if o.busy = false; o.freed {
				p.tornDown = append(p.tornDown, gone...)
			}
		}}
	}
	m.begin(t, event.Event{Op: event.Free, Address: o.address}, c)
}

// destroyed is the context of an object whose own went during a refused free.
const destroyed = ^uint32(0)

func (m *machine) freeUnknown(t *rapid.T) {
	c := call{refused: true}
	if rapid.Bool().Draw(t, "accepted") {
		c = call{finish: func() { m.counts.UnknownFrees++ }}
	}
	op := pick(t, []event.Op{event.Free, event.Unmap, event.Release})
	m.begin(t, event.Event{Op: op, Address: hostBase, Size: 1, Handle: hostBase}, c)
}

// importOrClose opens one pointer many times, which costs this process nothing.
func (m *machine) importOrClose(t *rapid.T) {
	p := m.p
	if len(p.imports) == 0 || rapid.Bool().Draw(t, "open") {
		p.imports = append(p.imports, importBase)
		m.send(event.Event{Op: event.Import, Address: importBase})
		return
	}
	p.imports = p.imports[1:]
	var c call
	if oneIn(t, 3, "refused") {
		c = call{refused: true, finish: func() { p.imports = append(p.imports, importBase) }}
	}
	m.begin(t, event.Event{Op: event.Free, Address: importBase}, c)
}

func isPhysical(o *object) bool { return o.origin.Kind == event.VMM && !o.busy }

func hasHandle(o *object) bool { return isPhysical(o) && o.references > 0 }

// freeHandle returns a value that no reference has, even if memory that once
// had it is still mapped.
func (m *machine) freeHandle() uint64 {
	handle := uint64(1)
	taken := func(o *object) bool { return o.handle == handle && (o.references > 0 || o.busy) }
	for slices.ContainsFunc(m.p.objects, taken) || slices.Contains(m.p.foreign, handle) {
		handle++
	}
	return handle
}

func (m *machine) create(t *rapid.T) {
	o := &object{origin: drawOrigin(t, event.VMM), size: pageBytes, handle: m.freeHandle(), references: 1}
	m.p.add(o)
	m.send(event.Event{Op: event.Create, Origin: o.origin, Size: o.size, Handle: o.handle})
}

func (m *machine) mapPage(t *rapid.T) {
	o := pick(t, m.p.find(hasHandle))
	address := virtualBase + pageBytes*rapid.Uint64Range(0, pages-1).Draw(t, "page")
	if slices.ContainsFunc(m.p.objects, func(o *object) bool { return slices.Contains(o.mappedAt, address) || isHeldUp(o) }) {
		t.Skip("mapped already")
	}
	o.mappedAt = append(o.mappedAt, address)
	m.send(event.Event{Op: event.Map, Address: address, Size: pageBytes, Handle: o.handle})
}

func isHeldUp(o *object) bool { return o.origin.Kind == event.VMM && o.busy }

// giveUp begins a call that has taken holders from some memory. undo gives them back.
func (m *machine) giveUp(t *rapid.T, e event.Event, from []*object, undo func()) {
	p, refused := m.p, oneIn(t, 3, "refused")
	for _, o := range from {
		// The handle of memory that is on its way out can be given to other memory.
		o.busy = refused || o.live()
	}
	m.begin(t, e, call{refused, func() {
		if refused {
			undo()
		}
		for _, o := range from {
			if o.busy = false; o.live() {
				continue
			}
			p.noteFreed(o)
			if o.exported && !p.finalizing {
				m.counts.ExportedBytes += int64(o.size)
			}
		}
	}})
}

// unmap spans any number of mappings.
func (m *machine) unmap(t *rapid.T) {
	start := pick(t, pick(t, m.p.find(func(o *object) bool { return len(o.mappedAt) > 0 })).mappedAt)
	size := pageBytes * rapid.Uint64Range(1, pages).Draw(t, "pages")
	inside := func(address uint64) bool { return address-start < size }
	from := m.p.find(func(o *object) bool { return slices.ContainsFunc(o.mappedAt, inside) })
	if slices.ContainsFunc(from, isHeldUp) {
		t.Skip("another thread is at it")
	}
	before := map[*object][]uint64{}
	for _, o := range from {
		before[o], o.mappedAt = o.mappedAt, slices.DeleteFunc(slices.Clone(o.mappedAt), inside)
	}
	m.giveUp(t, event.Event{Op: event.Unmap, Address: start, Size: size}, from, func() {
		for o, addresses := range before {
			o.mappedAt = addresses
		}
	})
}

func (m *machine) retain(t *rapid.T) {
	o := pick(t, m.p.find(func(o *object) bool { return isPhysical(o) && len(o.mappedAt) > 0 }))
	inside := pick(t, o.mappedAt) + rapid.Uint64Range(0, pageBytes-1).Draw(t, "offset")
	if o.references == 0 {
		o.handle = m.freeHandle()
	}
	o.references++
	m.send(event.Event{Op: event.Retain, Address: inside, Handle: o.handle})
}

func (m *machine) release(t *rapid.T) {
	o := pick(t, m.p.find(hasHandle))
	o.references--
	m.giveUp(t, event.Event{Op: event.Release, Handle: o.handle}, []*object{o}, func() { o.references++ })
}

// share exports a handle, or imports or releases another process's.
func (m *machine) share(t *rapid.T) {
	const ownDescriptor, foreignDescriptor = 10, 11
	switch p := m.p; {
	case rapid.Bool().Draw(t, "export"):
		o := pick(t, p.find(hasHandle))
		o.exported = true
		m.send(event.Event{Op: event.Export, Handle: o.handle, Address: ownDescriptor})
		if rapid.Bool().Draw(t, "import it again") {
			o.references++
			m.send(event.Event{Op: event.Reimport, Handle: o.handle, Address: ownDescriptor})
		}
	case len(p.foreign) == 0:
		p.foreign = []uint64{m.freeHandle()}
		m.send(event.Event{Op: event.Reimport, Handle: p.foreign[0], Address: foreignDescriptor})
	default:
		m.begin(t, event.Event{Op: event.Release, Handle: p.foreign[0]}, call{})
		p.foreign = nil
	}
}

// block cuts one from an arena, from memory that is not yet known to be one, or
// from the host's memory.
func (m *machine) block(t *rapid.T) {
	if oneIn(t, 8, "pageable") {
		m.send(event.Event{Op: event.AllocBlock, Origin: event.Origin{Allocator: allocators.BFC}, Address: hostBase, Size: 1, MayBeHost: true})
		return
	}
	m.blockIn(t, pick(t, m.p.find(func(o *object) bool { return o.arena == nil && o.origin.Kind != event.VMM })))
}

func (m *machine) blockIn(t *rapid.T, arena *object) {
	offset := rapid.Uint64Range(0, arena.size-1).Draw(t, "offset")
	o := &object{
		address: arena.address + offset, size: rapid.Uint64Range(1, arena.size-offset).Draw(t, "size"),
		arena: arena, context: arena.context, origin: arena.origin,
	}
	o.origin.Stack, o.origin.Arena = 4, false
	o.origin.Allocator = cmp.Or(arena.origin.Allocator, allocators.BFC)
	for _, other := range m.p.find(func(b *object) bool { return b.arena == arena }) {
		if other.address < o.address+o.size && o.address < other.address+other.size {
			t.Skip("in use")
		}
	}
	// An array's handle points into the host's heap, with anything at all behind it.
	onHost := !arena.origin.OnDevice() || arena.origin.Kind == event.Array
	if !onHost {
		arena.origin.Allocator, arena.origin.Arena = o.origin.Allocator, true
		m.p.add(o)
	}
	m.send(event.Event{
		Op: event.AllocBlock, Origin: event.Origin{Stack: o.origin.Stack, Allocator: o.origin.Allocator},
		Address: o.address, Size: o.size, MayBeHost: o.origin.Allocator == allocators.BFC,
	})
}

func (m *machine) freeBlock(t *rapid.T) {
	o := pick(t, m.p.find(func(o *object) bool { return o.arena != nil }))
	m.p.noteFreed(m.p.free(o)...)
	m.send(event.Event{Op: event.FreeBlock, Origin: event.Origin{Allocator: o.origin.Allocator}, Address: o.address})
}

// end takes a step of teardown, after which the process may well carry on.
func (m *machine) end(t *rapid.T) {
	switch p := m.p; pick(t, []string{"context", "context", "interpreter", "interpreter", "exec"}) {
	case "context":
		context := uint32(pick(t, devices).Index + 1)
		for _, o := range p.find(func(o *object) bool { return o.context == context }) {
			o.freed, p.tornDown = true, append(p.tornDown, o)
		}
		for _, o := range p.objects {
			if o.busy && o.context == context {
				o.context = destroyed
			}
		}
		m.send(event.Event{Op: event.DestroyContext, Context: context})
	case "interpreter":
		op := event.BeginTeardown
		if p.finalizing, p.finalized = true, p.finalizing && !p.finalized; p.finalized {
			op = event.EndTeardown
		}
		m.send(event.Event{Op: op})
	case "exec":
		m.exit()
		m.start(p.identity.PID)
	}
}

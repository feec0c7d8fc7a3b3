package analyzer_test

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// This model has one range of addresses, which PyTorch cuts into tensors while
// memory comes and goes under them. It looks at every page to tell what counts.

// chunk is the memory of one mapping. Its handle is released once it is mapped.
type chunk struct {
	first, pages uint64
	arena        bool
	maker        int // one of the makers
}

func (c *chunk) bytes() int64 { return int64(c.pages * pageBytes) }

type tensor struct {
	offset, size uint64
	stack        event.StackID
}

func (b tensor) pages() (first, end uint64) {
	return b.offset / pageBytes, (b.offset+b.size-1)/pageBytes + 1
}

// Stacks of the sleep model. Tensors have those from tensorStack on. Memory is mapped by the
// stacks from mapStack on, and the model counts its cached bytes under those from cacheStack on.
const (
	makers                            = 3
	cacheStack, mapStack, tensorStack = 0, makers, 2 * makers
)

type sleepModel struct {
	analyzer.Analyzer
	process event.Process
	memory  [pages]*chunk
	// owned marks the pages that have been part of an arena since they were reserved.
	owned     [pages]bool
	tensors   []tensor
	allocated int64
	ticked    snapshot.Amount
	// The highest figure of used bytes before something was given up, and the tensors' part of it.
	peak, peakOfTensors int64
}

func TestSleepAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &sleepModel{}
		t.Repeat(map[string]func(*rapid.T){
			"": m.check, "map": m.mapChunk, "unmap": m.unmap, "tensor": m.newTensor, "free": m.freeTensor,
			"free addresses": m.freeAddresses,
		})
		// Whatever teardown then does, the process is charged with what it had before.
		want := m.inUse()
		m.send(event.Event{Op: event.BeginTeardown})
		for _, end := range []event.Op{event.Refused, event.Done} {
			m.send(event.Event{Op: event.Unmap, Address: virtualBase, Size: pages * pageBytes})
			m.send(event.Event{Op: end})
		}
		for _, b := range m.tensors {
			m.send(event.Event{Op: event.FreeBlock, Address: virtualBase + b.offset, Origin: event.Origin{Allocator: allocators.PyTorch}})
		}
		m.send(event.Event{Op: event.Exit})
		wantByStack(t, m.Snapshot(), want)
	})
}

func (m *sleepModel) send(e event.Event) {
	e.Process, e.Device = &m.process, devices[0]
	m.Apply(&e)
}

func (m *sleepModel) isAwake(b tensor) bool {
	first, end := b.pages()
	return !slices.Contains(m.memory[first:end], nil)
}

// inUse returns the bytes of each stack.
func (m *sleepModel) inUse() map[event.StackID]int64 {
	bytes := map[event.StackID]int64{}
	for _, c := range m.memory {
		if c != nil && c.arena {
			bytes[event.StackID(cacheStack+c.maker)] += pageBytes
		} else if c != nil {
			bytes[event.StackID(mapStack+c.maker)] += pageBytes
		}
	}
	for _, b := range m.tensors {
		if m.isAwake(b) {
			bytes[b.stack] += int64(b.size)
			for page, end := b.pages(); page < end; page++ {
				inPage := min(b.offset+b.size, (page+1)*pageBytes) - max(b.offset, page*pageBytes)
				bytes[event.StackID(cacheStack+m.memory[page].maker)] -= int64(inPage)
			}
		}
	}
	return bytes
}

func sumFrom(bytes map[event.StackID]int64, first event.StackID) (sum int64) {
	for stack, b := range bytes {
		if stack >= first {
			sum += b
		}
	}
	return sum
}

func (m *sleepModel) peaks() (used, ofTensors int64) {
	if bytes := m.inUse(); sumFrom(bytes, mapStack) > m.peak {
		return sumFrom(bytes, mapStack), sumFrom(bytes, tensorStack)
	}
	return m.peak, m.peakOfTensors
}

func (m *sleepModel) notePeak() { m.peak, m.peakOfTensors = m.peaks() }

func wantByStack(t *rapid.T, s *snapshot.Snapshot, want map[event.StackID]int64) {
	got := map[event.StackID]int64{}
	for _, sample := range samples(s) {
		if sample.Arena {
			sample.Stack -= mapStack - cacheStack
		}
		got[sample.Stack] += sample.InUse.Bytes
	}
	for stack := range event.StackID(tensorStack + 3) {
		if got[stack] != want[stack] {
			t.Fatalf("the stacks hold %v, want %v", got, want)
		}
	}
}

func (m *sleepModel) check(t *rapid.T) {
	s, want := m.Snapshot(), m.inUse()
	wantByStack(t, s, want)
	if len(s.Drifts) > 0 || s.UnknownFrees > 0 {
		t.Fatalf("the drifts are %+v, and %d frees are unknown", s.Drifts, s.UnknownFrees)
	}
	used := sumFrom(want, tensorStack)
	for _, layout := range s.Layouts {
		if layout.Used != used || layout.Reserved != used+sumFrom(want, cacheStack)-sumFrom(want, mapStack) {
			t.Fatalf("the layout is %+v, want %v", layout, want)
		}
	}
	var got [2]int64
	for _, device := range s.Devices {
		got[0] = device.Peaks[snapshot.Used].Bytes
	}
	for _, arenas := range s.ArenaMaps {
		got[1] += arenas.Blocks.Bytes
	}
	if peak, ofTensors := m.peaks(); got != [2]int64{peak, ofTensors} {
		t.Fatalf("the peak and the blocks in its map are %d, want %d and %d", got, peak, ofTensors)
	}
	for _, change := range m.Tick().Changes {
		if s.Accounts[change.Account].Stack >= tensorStack {
			m.ticked.Add(change.Allocated)
		}
	}
	if m.ticked.Bytes != m.allocated {
		t.Fatalf("by the ticks %d bytes of tensors were allocated, want %d", m.ticked.Bytes, m.allocated)
	}
}

func drawPages(t *rapid.T) (first, end uint64) {
	first = rapid.Uint64Range(0, pages-1).Draw(t, "first")
	return first, rapid.Uint64Range(first+1, pages).Draw(t, "end")
}

func isMapped(c *chunk) bool { return c != nil }

func (m *sleepModel) makeArena(c *chunk) {
	c.arena = true
	for page := range c.pages {
		m.owned[c.first+page] = true
	}
}

// mapChunk may be called by the allocator, or by something else that wakes it.
func (m *sleepModel) mapChunk(t *rapid.T) {
	first, end := drawPages(t)
	if slices.ContainsFunc(m.memory[first:end], isMapped) {
		t.Skip("mapped already")
	}
	c := &chunk{first: first, pages: end - first, maker: rapid.IntRange(0, makers-1).Draw(t, "maker")}
	origin := event.Origin{Stack: event.StackID(mapStack + c.maker), Kind: event.VMM}
	// An allocator that has reported no block is not believed.
	if origin.Arena = m.allocated > 0 && rapid.Bool().Draw(t, "by the allocator"); origin.Arena {
		origin.Allocator = allocators.PyTorch
	}
	if origin.Arena || slices.Contains(m.owned[first:end], true) {
		m.makeArena(c)
	}
	for page := first; page < end; page++ {
		m.memory[page] = c
	}
	m.send(event.Event{Op: event.Create, Origin: origin, Handle: 1, Size: uint64(c.bytes())})
	m.send(event.Event{Op: event.Map, Handle: 1, Address: virtualBase + first*pageBytes, Size: uint64(c.bytes())})
	m.send(event.Event{Op: event.Release, Handle: 1})
	m.send(event.Event{Op: event.Done})
}

// unmap takes whole mappings, with any holes between them.
func (m *sleepModel) unmap(t *rapid.T) {
	first, end := drawPages(t)
	if m.memory[first] == nil || m.memory[end-1] == nil {
		t.Skip("not mapped")
	}
	first, end = m.memory[first].first, m.memory[end-1].first+m.memory[end-1].pages
	m.notePeak()
	before := m.memory
	clear(m.memory[first:end])
	m.send(event.Event{Op: event.Unmap, Address: virtualBase + first*pageBytes, Size: (end - first) * pageBytes})
	m.check(t)
	if oneIn(t, 3, "refused") {
		m.memory = before
		m.send(event.Event{Op: event.Refused})
	} else {
		m.send(event.Event{Op: event.Done})
	}
}

// report sends a block's event with PyTorch's own total, which knows nothing of sleep.
func (m *sleepModel) report(op event.Op, b tensor) {
	e := event.Event{Op: op, Address: virtualBase + b.offset, Size: b.size, Handle: 1}
	e.Stack, e.Allocator = b.stack, allocators.PyTorch
	for _, live := range m.tensors {
		e.Total += live.size
	}
	m.send(e)
}

func (m *sleepModel) newTensor(t *rapid.T) {
	b := tensor{offset: rapid.Uint64Range(0, pages*pageBytes-1).Draw(t, "offset")}
	b.size = rapid.Uint64Range(1, min(3*pageBytes, pages*pageBytes-b.offset)).Draw(t, "size")
	b.stack = event.StackID(tensorStack + rapid.IntRange(0, 2).Draw(t, "stack"))
	first, end := b.pages()
	if slices.ContainsFunc(m.tensors, func(o tensor) bool { return o.offset < b.offset+b.size && b.offset < o.offset+o.size }) {
		t.Skip("in use")
	}
	for page := first; page < end; page++ {
		if !m.owned[page] && (m.memory[page] == nil || !m.isAwake(b)) {
			t.Skip("not the allocator's")
		}
	}
	for _, c := range m.memory[first:end] {
		if c != nil {
			m.makeArena(c)
		}
	}
	m.tensors, m.allocated = append(m.tensors, b), m.allocated+int64(b.size)
	m.report(event.AllocBlock, b)
}

func (m *sleepModel) freeTensor(t *rapid.T) {
	b := pick(t, m.tensors)
	if m.isAwake(b) {
		m.notePeak()
	}
	m.tensors = slices.DeleteFunc(m.tensors, func(o tensor) bool { return o == b })
	m.report(event.FreeBlock, b)
}

// freeAddresses is refused unless the range has neither memory nor tensors.
func (m *sleepModel) freeAddresses(t *rapid.T) {
	first, end := drawPages(t)
	m.send(event.Event{Op: event.Unreserve, Address: virtualBase + first*pageBytes, Size: (end - first) * pageBytes})
	if slices.ContainsFunc(m.memory[first:end], isMapped) || slices.ContainsFunc(m.tensors, func(b tensor) bool {
		from, to := b.pages()
		return from < end && first < to
	}) {
		m.send(event.Event{Op: event.Refused})
		return
	}
	clear(m.owned[first:end])
	m.send(event.Event{Op: event.Done})
}

func TestWhatDoesNotWakeATensor(t *testing.T) {
	own := event.Origin{Device: devices[0], Stack: mapStack, Kind: event.VMM}
	onHost, elsewhere := own, own
	onHost.Space, elsewhere.Device = event.PinnedSpace, devices[1]
	for name, c := range map[string]struct {
		origin        event.Origin
		addressesFree bool
	}{"host memory": {onHost, false}, "another device": {elsewhere, false}, "a new owner": {own, true}} {
		var a analyzer.Analyzer
		process := &event.Process{}
		events := []event.Event{
			{Op: event.Create, Origin: own, Handle: 1}, {Op: event.Map, Handle: 1},
			{Op: event.AllocBlock, Origin: event.Origin{Stack: tensorStack, Allocator: allocators.PyTorch}},
			{Op: event.Unmap}, {Op: event.Done}, {Op: event.Release, Handle: 1}, {Op: event.Done},
		}
		if c.addressesFree {
			events = append(events, event.Event{Op: event.Unreserve}, event.Event{Op: event.Done})
		}
		for _, e := range append(events, event.Event{Op: event.Create, Origin: c.origin, Handle: 2}, event.Event{Op: event.Map, Handle: 2}) {
			e.Process, e.Address, e.Size = process, virtualBase, pageBytes
			a.Apply(&e)
		}
		got := map[event.Origin]int64{}
		for _, account := range a.Snapshot().Accounts {
			if account.InUse.Bytes != 0 {
				got[account.Origin] += account.InUse.Bytes
			}
		}
		if want := map[event.Origin]int64{c.origin: pageBytes}; !maps.Equal(got, want) {
			t.Errorf("%s: %v is in use, want %v", name, got, want)
		}
	}
}

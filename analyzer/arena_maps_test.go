package analyzer_test

import (
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// spot is an arena, or a block in one. A map has no addresses, so arenas are
// known by their size.
type spot struct {
	process             *event.Process
	allocator           allocators.ID
	arena, offset, size int64
	stack               event.StackID
}

func spotOf(p *process, o *object) spot {
	if o.arena == nil {
		return spot{process: p.identity, allocator: o.origin.Allocator, arena: int64(o.size)}
	}
	return spot{p.identity, o.origin.Allocator, int64(o.arena.size), int64(o.address - o.arena.address), int64(o.size), o.origin.Stack}
}

func spotsOn(s *snapshot.Snapshot, device *event.Device, atFailure bool) map[spot]int {
	spots := map[spot]int{}
	for _, m := range s.ArenaMaps {
		if m.Device != device || m.AtFailure != atFailure {
			continue
		}
		for _, arena := range m.Arenas {
			spots[spot{process: m.Process, allocator: m.Allocator, arena: arena.Size}]++
			for _, p := range arena.Pieces {
				spots[spot{m.Process, m.Allocator, arena.Size, p.Offset, p.Length, p.Stack}]++
			}
		}
	}
	return spots
}

func (m *machine) fail(t *rapid.T) {
	device := pick(t, devices)
	m.send(event.Event{Op: event.Fail, Code: event.OutOfMemory, Size: 1 << 40, Origin: event.Origin{Device: device}})
	if got, want := spotsOn(m.Snapshot(), device, true), read(m.processes, device).spots; !maps.Equal(got, want) {
		t.Fatalf("device %d: the map of the failure has %+v, want %+v", device.Index, got, want)
	}
}

// cache plays PyTorch's allocator in one process.
type cache struct {
	analyzer.Analyzer
	process event.Process
}

func (a *cache) send(e event.Event) {
	e.Process, e.Device, e.Allocator = &a.process, devices[0], allocators.PyTorch
	a.Apply(&e)
}

func (a *cache) block(address, size uint64, stack event.StackID) {
	a.send(event.Event{Op: event.AllocBlock, Address: address, Size: size, Origin: event.Origin{Stack: stack}})
}

func TestMappedPagesAreOneArenaAtThePeak(t *testing.T) {
	var a cache
	addPage := func(page uint64) {
		a.send(event.Event{Op: event.Create, Handle: page + 1, Size: pageBytes, Origin: event.Origin{Kind: event.VMM, Arena: true}})
		a.send(event.Event{Op: event.Map, Handle: page + 1, Address: virtualBase + page*pageBytes, Size: pageBytes})
	}
	for _, page := range []uint64{0, 1, 2, 5} {
		addPage(page)
	}
	a.block(virtualBase+1000, 100, 7)
	// None of the rest belongs to the peak.
	a.send(event.Event{Op: event.FreeBlock, Address: virtualBase + 1000})
	a.send(event.Event{Op: event.Unmap, Address: virtualBase, Size: 2 * pageBytes})
	a.send(event.Event{Op: event.Done})
	addPage(4)
	a.block(virtualBase+4*pageBytes, 99, 8)

	one := snapshot.Amount{Objects: 1, Bytes: 100}
	want := []snapshot.ArenaMap{{
		Process: &a.process, Device: devices[0], Allocator: allocators.PyTorch,
		Reserved: snapshot.Amount{Objects: 2, Bytes: 4 * pageBytes}, Blocks: one, LargestGap: 3*pageBytes - 1100,
		Arenas: []snapshot.Arena{
			{Size: 3 * pageBytes, Pieces: []snapshot.Piece{{Offset: 1000, Length: 100, Blocks: one, Stack: 7}}},
			{Size: pageBytes},
		},
	}}
	if diff := cmp.Diff(want, a.Snapshot().ArenaMaps); diff != "" {
		t.Error(diff)
	}
}

func TestLargeMapsAreFolded(t *testing.T) {
	const small, arenaBytes, large, idleArenas = 100_000, 1 << 30, 1 << 28, 3000
	var a cache
	a.send(event.Event{Op: event.Alloc, Address: arenaBytes, Size: arenaBytes, Origin: event.Origin{Arena: true}})
	for i := range uint64(idleArenas) {
		a.send(event.Event{Op: event.Alloc, Address: hostBase + i*slotBytes, Size: slotBytes, Origin: event.Origin{Arena: true}})
	}
	for i := range uint64(small) {
		a.block(arenaBytes+i*4096, 512, event.StackID(i%2))
	}
	a.block(2*arenaBytes-large, large, 9)

	m := a.Snapshot().ArenaMaps[0]
	var listed snapshot.Amount
	pieces := m.Arenas[0].Pieces
	for _, p := range pieces {
		listed.Add(p.Blocks)
	}
	if want := (snapshot.Amount{Objects: small + 1, Bytes: small*512 + large}); listed != want || m.Blocks != want {
		t.Errorf("the pieces have %v and the total is %v, want %v", listed, m.Blocks, want)
	}
	if want := (snapshot.Amount{Objects: idleArenas + 1, Bytes: arenaBytes + idleArenas*slotBytes}); m.Reserved != want {
		t.Errorf("%v is reserved, want %v", m.Reserved, want)
	}
	if len(pieces) > 2048 || len(m.Arenas) > 1024 {
		t.Errorf("%d pieces in %d arenas", len(pieces), len(m.Arenas))
	}
	if first, last := pieces[0], pieces[len(pieces)-1]; !first.Mixed || last.Mixed || last.Stack != 9 || last.Length != large {
		t.Errorf("the first piece is %+v, and the last %+v", first, last)
	}
}

func TestEndlessFailuresAreTimedSparsely(t *testing.T) {
	const seconds = 100_000
	var a cache
	for second := range time.Duration(seconds) {
		a.Apply(&event.Event{Op: event.Clock, Total: uint64(second * time.Second)})
		a.send(event.Event{Op: event.Fail, Code: 1})
	}
	calls := a.Snapshot().FailedCalls
	if last := calls[len(calls)-1].Time; len(calls) > 1000 || calls[100].Time != 100*time.Second || last < seconds*time.Second*9/10 {
		t.Errorf("%d calls are timed, the last at %v", len(calls), last)
	}
}

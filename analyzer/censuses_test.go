package analyzer_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

type events = []event.Event

func foundAt(address uint64, bytes int64, parts ...string) holders.Tensor {
	t := holders.Tensor{Address: address, Bytes: bytes, Holding: holders.Holding{FreedBy: 1<<len(parts) - 1}}
	for _, part := range parts {
		t.Path = t.Path.Join(part)
	}
	return t
}

func beginWalk(number uint64, occasion holders.Occasion) event.Event {
	return event.Event{Op: event.BeginWalk, Walk: &event.Walk{Number: number, Occasion: occasion}}
}

func endWalk(number uint64, tensors ...holders.Tensor) event.Event {
	return event.Event{Op: event.EndWalk, Walk: &event.Walk{
		Number: number, Heap: &holders.Heap{Tensors: tensors}, Devices: map[int]*event.Device{0: devices[0]},
	}}
}

func wholeWalk(occasion holders.Occasion, tensors ...holders.Tensor) events {
	return events{beginWalk(1, occasion), endWalk(1, tensors...)}
}

func blockAt(address, size uint64) event.Event {
	origin := torch
	origin.Device = devices[0]
	return event.Event{Op: event.AllocBlock, Origin: origin, Address: address, Size: size}
}

func freeAt(address uint64) event.Event {
	return event.Event{Op: event.FreeBlock, Origin: torch, Address: address}
}

// described has the bytes by occasion and path. A star marks a path whose drop would free nothing.
func described(s *snapshot.Snapshot) map[string]int64 {
	all := map[string]int64{}
	for _, c := range s.Censuses {
		for _, share := range c.Shares {
			name := fmt.Sprint(c.Occasion, " ", share.Path)
			if share.FreedBy == 0 && name[len(c.Occasion)+1] != '[' {
				name += "*"
			}
			all[name] += share.Bytes
		}
	}
	return all
}

func TestCensuses(t *testing.T) {
	arena := events{{Op: event.Alloc, Origin: torchPool, Address: 10_000, Size: 10_000}}
	two := append(slices.Clone(arena), blockAt(10_000, 512), blockAt(11_000, 1024))
	a, b := foundAt(10_000, 500, "a"), foundAt(11_000, 1024, "b")
	failure := func(size uint64) events {
		return events{{Op: event.Fail, Origin: blockAt(0, 0).Origin, Code: event.OutOfMemory, Size: size}}
	}
	mapped := func(address, handle uint64) events {
		return events{{Op: event.Create, Origin: plain, Handle: handle, Size: 1000}, {Op: event.Map, Address: address, Size: 1000, Handle: handle}}
	}
	alloc := events{{Op: event.Alloc, Origin: plain, Address: 10_000, Size: 4000}}
	quick := event.Event{Op: event.FindHolders, Walk: &event.Walk{Number: 1, Heap: &holders.Heap{Tensors: []holders.Tensor{a}, Partial: true}}}
	partial := event.Event{Op: event.EndWalk, Walk: quick.Walk}
	attached := events{{Op: event.Attach}, {Op: event.Measure, Origin: plain, Size: 5000}}
	type bytes = map[string]int64

	for name, c := range map[string]struct {
		steps []events
		want  bytes
	}{
		"a block goes to its tensor as a whole": {
			[]events{two, wholeWalk(holders.AtExit, a)}, bytes{"exit a": 512, "exit [held by native code]": 1024},
		},
		"a partial walk does not blame native code": {
			[]events{two, {beginWalk(1, holders.AtExit), partial}}, bytes{"exit a": 512, "exit [heap not read]": 1024},
		},
		"a walk that failed makes no census": {
			[]events{two, {beginWalk(1, holders.AtExit), {Op: event.EndWalk, Walk: &event.Walk{Number: 1}}}}, bytes{},
		},
		"tensors that cannot be true are ignored": {
			[]events{two, wholeWalk(holders.AtExit, foundAt(10_000, 2000, "large"), foundAt(11_000, -1, "negative"), foundAt(1<<64-8, 1<<62, "wraps"))},
			bytes{"exit [held by native code]": 1536},
		},
		"the quick look names what is freed before the whole walk ends": {
			[]events{two, {beginWalk(1, holders.NearPeak), quick, freeAt(10_000), blockAt(10_000, 512), endWalk(1, foundAt(10_000, 512, "next"), b)}},
			bytes{"peak a": 512, "peak b": 1024},
		},
		"a later walk finishes an earlier one": {
			[]events{two, {beginWalk(1, holders.NearPeak), freeAt(10_000), beginWalk(2, holders.AtExit), endWalk(1), endWalk(2, b)}},
			bytes{"peak [changed while the heap was read]": 512, "peak b": 1024, "exit b": 1024},
		},
		"a peak that is lower than the last is not one": {
			[]events{two, wholeWalk(holders.NearPeak, a, b), {freeAt(10_000)}, wholeWalk(holders.NearPeak, b)},
			bytes{"peak a": 512, "peak b": 1024, "growth b": 1024},
		},
		"memory straight from CUDA": {[]events{alloc, wholeWalk(holders.AtExit, foundAt(10_000, 3900, "a"))}, bytes{"exit a": 4000}},
		"dropping one of two tensors in an allocation frees nothing": {
			[]events{alloc, wholeWalk(holders.AtExit, foundAt(10_000, 1000, "a"), foundAt(11_000, 3000, "b"), foundAt(11_000, 8, "alias"))},
			bytes{"exit a*": 1000, "exit b*": 3000},
		},
		"dropping what holds both frees it": {
			[]events{alloc, wholeWalk(holders.AtExit, foundAt(10_000, 1000, "m", ".a"), foundAt(11_000, 3000, "m", ".b"))},
			bytes{"exit m.a": 1000, "exit m.b": 3000},
		},
		"the rest of a hidden pool is not the tensor's": {
			[]events{{{Op: event.HidePool}}, alloc, wholeWalk(holders.AtExit, foundAt(10_000, 3000, "a"))},
			bytes{"exit a": 3000, "exit [held by native code]": 1000},
		},
		"a tensor over two mappings": {
			[]events{mapped(1000, 1), mapped(2000, 2), mapped(5000, 3)[:1], wholeWalk(holders.AtExit, foundAt(1000, 2000, "a"))},
			bytes{"exit a": 2000, "exit [held by native code]": 1000},
		},
		"a block in an expandable segment": {
			[]events{mapped(1000, 1), mapped(2000, 2), {blockAt(1500, 1024)}, wholeWalk(holders.AtExit, foundAt(1500, 1000, "a"))},
			bytes{"exit a": 1024},
		},
		"a failure": {[]events{two, wholeWalk(holders.AtFailure, a, b), failure(9)}, bytes{"failure a": 512, "failure b": 1024}},
		"a walk for a failure that is never reported": {[]events{two, wholeWalk(holders.AtFailure, a, b), {clock(time.Minute)}, failure(9)}, bytes{}},
		"a failure that a retry makes good does not replace the one that stands": {
			[]events{
				two, wholeWalk(holders.AtFailure, a, b), failure(9), {blockAt(13_000, 512)},
				wholeWalk(holders.AtFailure), failure(64), {blockAt(14_000, 64)},
			},
			bytes{"failure a": 512, "failure b": 1024},
		},
		"the walk at exit explains the last failure, except for what has changed": {
			[]events{two, failure(9), {freeAt(10_000), blockAt(10_000, 512)}, wholeWalk(holders.AtExit, a, b)},
			bytes{"failure [heap not read]": 512, "failure b": 1024, "exit a": 512, "exit b": 1024},
		},
		"but not one that was long ago": {
			[]events{two, failure(9), {clock(time.Minute)}, wholeWalk(holders.AtExit, a, b)}, bytes{"exit a": 512, "exit b": 1024},
		},
		"threads that allocate after the main thread has ended": {
			[]events{two, wholeWalk(holders.AtExit, a, b), {{Op: event.BeginTeardown}, blockAt(13_000, 512), {Op: event.Exit}}},
			bytes{"growth a": 512, "growth b": 1024},
		},
		"a walk during teardown is dropped": {[]events{two, {{Op: event.BeginTeardown}}, wholeWalk(holders.OnDemand)}, bytes{}},
		"preexisting tensors are counted once, and only as far as the memory goes": {
			[]events{
				attached, {blockAt(11_000, 1024), beginWalk(1, holders.OnDemand), blockAt(13_000, 512), blockAt(14_000, 512), freeAt(14_000)},
				{endWalk(1, a, foundAt(10_100, 8, "view"), b, foundAt(13_000, 8, "new"), foundAt(14_000, 8, "brief"), foundAt(20_000, 4000, "excess"))},
			},
			bytes{"demand a": 500, "demand b": 1024},
		},
	} {
		if diff := cmp.Diff(c.want, described(replay(&analyzer.Analyzer{}, slices.Concat(c.steps...)...))); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// The model gives each block a name of its own, and the heap is read at some time during the walk.
func TestACensusNeverGivesABlockAnothersPath(t *testing.T) {
	const slots, slotBytes = 6, 4096
	type named struct {
		name   string
		size   uint64
		device int
	}
	rapid.Check(t, func(t *rapid.T) {
		a, live, made := &analyzer.Analyzer{}, map[uint64]named{}, 0
		for i, device := range devices {
			origin := torchPool
			origin.Device = device
			replay(a, event.Event{Op: event.Alloc, Origin: origin, Address: uint64(1+i*slots/2) * slotBytes, Size: slots / 2 * slotBytes})
		}
		work := func() {
			for _, slot := range rapid.SliceOfN(rapid.IntRange(0, slots-1), 0, 8).Draw(t, "slots") {
				address := uint64(1+slot) * slotBytes
				if _, isLive := live[address]; isLive {
					delete(live, address)
					replay(a, freeAt(address))
					continue
				}
				made++
				live[address] = named{fmt.Sprint("v", made), rapid.Uint64Range(1, 2).Draw(t, "size") * 512, slot / (slots / 2)}
				replay(a, blockAt(address, live[address].size))
			}
		}
		for number := range uint64(3) {
			work()
			atStart, accounts := maps.Clone(live), replay(a, beginWalk(number, holders.OnDemand)).Accounts
			work()
			var found []holders.Tensor
			for _, address := range slices.Sorted(maps.Keys(live)) {
				if live[address].name != "v2" { // native code holds it
					found = append(found, foundAt(address, int64(live[address].size)-8, live[address].name))
				}
			}
			work()
			s := replay(a, endWalk(number, found...))

			walked := map[int]int64{}
			for i, account := range accounts {
				walked[i] = account.InUse.Bytes
			}
			want, got := map[string]snapshot.Amount{}, map[string]snapshot.Amount{}
			add := func(to map[string]snapshot.Amount, device int, path holders.Path, amount snapshot.Amount) {
				amount.Add(to[fmt.Sprint(device, path)])
				to[fmt.Sprint(device, path)] = amount
			}
			for address, b := range atStart {
				path := holders.Path(b.name)
				if live[address] != b {
					path = holders.Changed
				} else if b.name == "v2" {
					path = holders.Native
				}
				add(want, b.device, path, snapshot.Amount{Objects: 1, Bytes: int64(b.size)})
			}
			for _, share := range s.Censuses[len(s.Censuses)-1].Shares {
				add(got, accounts[share.Account].Device.Index, share.Path, share.Amount)
				accounts[share.Account].InUse = accounts[share.Account].InUse.Minus(share.Amount)
			}
			if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
				t.Fatalf("-model +census:\n%s", diff)
			}
			work()
			var unseen int64
			for i, now := range a.Snapshot().Accounts {
				if now.State() == snapshot.StateUsed {
					unseen += max(now.InUse.Bytes-walked[i], 0)
				}
			}
			if level := a.Level(trainer); level.Unseen != unseen {
				t.Fatalf("the level is %+v, and %d bytes are unseen", level, unseen)
			}
			for _, account := range accounts {
				if account.State() == snapshot.StateUsed && account.InUse != (snapshot.Amount{}) {
					t.Fatalf("the census leaves out %+v", account)
				}
			}
		}
	})
}

func TestFewCensusesAreKept(t *testing.T) {
	a := &analyzer.Analyzer{}
	s := replay(a, event.Event{Op: event.Alloc, Origin: plain, Address: 1000, Size: 100})
	for second := range time.Duration(1000) {
		s = replay(a, append(events{clock(second * time.Second)}, wholeWalk(holders.OnGrowth)...)...)
	}
	if n := len(s.Censuses); n != 4 || s.Censuses[0].Time != 0 || s.Censuses[n-1].Time != 999*time.Second {
		t.Fatalf("these are kept: %+v", s.Censuses)
	}
}

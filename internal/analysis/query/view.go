package query

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// View is memory at one moment, or its growth between two. Every byte is in exactly one entry.
type View []Entry

// Entry is a part of a View. An entry with Arena set is what an allocator holds and has not handed out. It has the class Cached
// if it is charged to the stack that made the arenas.
type Entry struct {
	snapshot.Sample
	// Path is the stack as users see it. Memory that no stack holds has a synthetic one.
	Path *stacks.Stack
	// Holding is set only in a view of Holders.
	Holding *holders.Holding

	account int // in the job, or noAccount
}

const noAccount = -1

// CacheOf says how an account counts toward the cache that is charged to no stack. That is an allocator's
// arenas, minus its blocks and its accounts of cached bytes, which older recordings lack. It returns the cache's own sample,
// with no amount, and the sign that the account's bytes have in it. The sign is 0 for memory that comes straight from CUDA.
func CacheOf(account *snapshot.Sample) (cache snapshot.Sample, sign int64) {
	if account.Allocator == allocators.CUDA {
		return cache, 0
	}
	cache.Process = account.Process
	cache.Origin = event.Origin{Device: account.Device, Space: account.Space, Kind: account.Kind, Allocator: account.Allocator, Arena: true}
	if account.Arena {
		return cache, 1
	}
	return cache, -1
}

// ViewOf makes a view of accounts, in which a block and its arena would count the same bytes twice.
func ViewOf(accounts []snapshot.Sample, layer snapshot.Layer, set *stacks.Set) View {
	view, caches := make(View, 0, len(accounts)), View{}
	positions := map[snapshot.Sample]int{}
	for account, s := range accounts {
		cache, sign := CacheOf(&s)
		switch {
		case sign != 0 && layer == snapshot.Used:
			i, known := positions[cache]
			if !known {
				i, positions[cache] = len(caches), len(caches)
				caches = append(caches, Entry{Sample: cache, Path: stacks.Synthetic(cache.Origin), account: noAccount})
			}
			caches[i].InUse.Bytes += sign * s.InUse.Bytes
			if s.Class == event.Cached {
				s.Arena = true
				caches = append(caches, Entry{Sample: s, Path: set.Of(s.Origin), account: account})
			}
			if s.Arena {
				continue
			}
		case sign < 0:
			continue
		case sign > 0:
			s.Arena, s.Allocator = false, allocators.CUDA
		}
		// An account is left empty when its allocation turns out to be an arena.
		if s.Allocated.Objects > 0 || s.InUse != (snapshot.Amount{}) {
			view = append(view, Entry{Sample: s, Path: set.Of(s.Origin), account: account})
		}
	}
	// After lost events, the blocks can exceed the arenas.
	return append(view, slices.DeleteFunc(caches, func(e Entry) bool { return e.InUse.Bytes <= 0 })...)
}

// Where returns the entries that pass a test. If all do, that is the view itself and not a copy.
func (v View) Where(test func(*Entry) bool) View {
	passes, count := make([]bool, len(v)), 0
	for i := range v {
		if passes[i] = test(&v[i]); passes[i] {
			count++
		}
	}
	switch count {
	case 0:
		return nil
	case len(v):
		return slices.Clip(v)
	}
	kept := make(View, 0, count)
	for i := range v {
		if passes[i] {
			kept = append(kept, v[i])
		}
	}
	return kept
}

// In returns the entries of one space.
func (v View) In(space event.Space) View {
	return v.Where(func(e *Entry) bool { return e.Space == space })
}

// On returns the memory of one device.
func (v View) On(d *event.Device) View {
	return v.Where(func(e *Entry) bool { return e.OnDevice() && e.Device == d })
}

// Blocks returns the entries of the allocations that are in use.
func (v View) Blocks() View {
	return v.Where(func(e *Entry) bool { return e.State() == snapshot.StateUsed && e.InUse.Objects > 0 })
}

// used is Blocks for a view that may have holders. Of several tensors in one block, only one counts as an object there.
func (v View) used() View {
	return v.Where(func(e *Entry) bool {
		return e.State() == snapshot.StateUsed && (e.InUse.Bytes > 0 || e.InUse.Objects > 0)
	})
}

// CountsAsGrowth reports whether changes of memory in a state are a part of the growth between two moments.
// A cache and memory from before an attach shrink as a leak grows inside them, so they would hide the leak.
func CountsAsGrowth(s snapshot.State) bool {
	return s != snapshot.StateCached && s != snapshot.StatePreexisting
}

// Since returns the growth from an earlier view. It has only the entries that changed.
func (v View) Since(earlier View) (growth View) {
	type key struct {
		snapshot.Sample
		device event.Device
		stack  stacks.Key
	}
	positions, isUnmeasured := map[key]int{}, earlier.unmeasured()
	for side, view := range []View{v, earlier} {
		for _, e := range view {
			allocated, inUse := e.Allocated, e.InUse
			if side > 0 {
				allocated, inUse = snapshot.Amount{}.Minus(allocated), snapshot.Amount{}.Minus(inUse)
			}
			e.Allocated, e.InUse, e.Pool = snapshot.Amount{}, snapshot.Amount{}, 0
			k := key{e.Sample, *e.Device, e.Path.Key()}
			k.Device, k.Stack = nil, 0
			i, known := positions[k]
			if !known {
				i, positions[k], growth = len(growth), len(growth), append(growth, e)
			}
			growth[i].Allocated.Add(allocated)
			growth[i].InUse.Add(inUse)
		}
	}
	for i := range growth {
		// The agent forgets what an ended process had allocated.
		a := &growth[i].Allocated
		a.Objects, a.Bytes = max(a.Objects, 0), max(a.Bytes, 0)
	}
	return slices.DeleteFunc(growth, func(e Entry) bool {
		return !CountsAsGrowth(e.State()) || isUnmeasured(&e) || e.Allocated == snapshot.Amount{} && e.InUse == snapshot.Amount{}
	})
}

// unmeasured returns a test for a context that the view has no figure for, although its process had memory on that device.
// The context was there already, so its first figure is no growth.
func (v View) unmeasured() func(*Entry) bool {
	type owner struct {
		*event.Process
		event.Device
	}
	held := map[owner]Totals{}
	for i := range v {
		if e := &v[i]; e.OnDevice() {
			sum := held[owner{e.Process, *e.Device}]
			sum.Add(e.State(), e.InUse)
			held[owner{e.Process, *e.Device}] = sum
		}
	}
	return func(e *Entry) bool {
		sum := held[owner{e.Process, *e.Device}]
		return e.State() == snapshot.StateUnexplained && sum.Context+sum.Preexisting == 0 && sum.Bytes() > 0
	}
}

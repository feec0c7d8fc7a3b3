package analyzer_test

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// The model plays CUDA and the frameworks. It keeps every object that there has
// ever been, and works totals out by looking at them all.

// object is a piece of memory.
type object struct {
	origin        event.Origin
	address, size uint64
	context       uint32
	freed         bool
	busy          bool    // a call that gives it up has yet to return
	arena         *object // of a block

	// Of memory from cuMemCreate:
	handle     uint64
	references int
	mappedAt   []uint64
	exported   bool
}

func (o *object) live() bool {
	if o.origin.Kind == event.VMM && o.arena == nil {
		return o.references > 0 || len(o.mappedAt) > 0
	}
	return !o.freed
}

// call is a free that has begun.
type call struct {
	refused bool
	// finish, if not nil, runs as it returns.
	finish func()
}

type process struct {
	identity *event.Process
	objects  []*object
	imports  []uint64
	// foreign is the handles of other processes' memory.
	foreign []uint64
	calls   map[uint32]call // by thread
	// finalizing lasts from the start of an interpreter's shutdown until the
	// process allocates after its end.
	finalizing, finalized bool
	// tornDown is what teardown has freed, with no allocation since.
	tornDown []*object
	exited   bool
	// histories has, by device, the readings of this process alone.
	histories []history
}

func (p *process) find(test func(*object) bool) []*object {
	return slices.DeleteFunc(slices.Clone(p.objects), func(o *object) bool { return !o.live() || !test(o) })
}

func (p *process) add(o *object) {
	p.objects, p.tornDown = append(p.objects, o), nil
	if p.finalized {
		p.finalizing, p.finalized = false, false
	}
}

// free returns the object and the blocks in it, which cannot outlive it.
func (p *process) free(o *object) []*object {
	gone := p.find(func(other *object) bool { return other == o || other.arena == o })
	for _, g := range gone {
		g.freed = true
	}
	return gone
}

func (p *process) noteFreed(objects ...*object) {
	if p.finalizing {
		p.tornDown = append(p.tornDown, objects...)
	}
}

type place struct {
	Process *event.Process
	event.Origin
}

type totals struct{ Allocated, InUse snapshot.Amount }

// expected returns what a snapshot must show, summed over sizes.
func expected(processes []*process) map[place]totals {
	all := map[place]totals{}
	for _, p := range processes {
		for _, o := range p.objects {
			one := snapshot.Amount{Objects: 1, Bytes: int64(o.size)}
			held := o.live() || p.exited && slices.Contains(p.tornDown, o)
			if !o.origin.Arena {
				sum := all[place{p.identity, o.origin}]
				sum.Allocated.Add(one)
				if held {
					sum.InUse.Add(one)
				}
				all[place{p.identity, o.origin}] = sum
			}
			if !held || o.origin.Allocator == allocators.CUDA {
				continue
			}
			// Cached bytes are charged to the stack that made their arena.
			cache := place{p.identity, cmp.Or(o.arena, o).origin}
			cache.Class = event.Cached
			sum := all[cache]
			if o.origin.Arena {
				sum.InUse.Bytes += one.Bytes
			} else {
				sum.InUse.Bytes -= one.Bytes
			}
			all[cache] = sum
		}
	}
	for where, sum := range all {
		if sum == (totals{}) {
			delete(all, where)
		}
	}
	return all
}

// unnamed has an empty stack for each ID that the tests use.
var unnamed = func() *stacks.Set {
	set := stacks.NewSet()
	for range 1 << 10 {
		set.Add(stacks.Whole{})
	}
	return set
}()

func samples(s *snapshot.Snapshot) (all []snapshot.Sample) {
	for _, e := range query.ViewOf(s.Held(), snapshot.Used, unnamed) {
		all = append(all, e.Sample)
	}
	return all
}

func shown(s *snapshot.Snapshot) map[place]totals {
	all := map[place]totals{}
	for _, sample := range samples(s) {
		sum := all[place{sample.Process, sample.Origin}]
		sum.Allocated.Add(sample.Allocated)
		sum.InUse.Add(sample.InUse)
		all[place{sample.Process, sample.Origin}] = sum
	}
	return all
}

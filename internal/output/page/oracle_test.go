package page_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/analyzer"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	mib, gib = 1 << 20, 1 << 30
	capacity = 80 * gib
	seconds  = 24
	ranks    = 2
	// Each rank has one arena, with room for a block in each slot.
	slots, slotBytes = 12, 16 * mib

	cached, overhead = "[cached by PyTorch]", "[context and driver]"
)

var functions = []string{"load", "forward", "remember", "evaluate"}

// amounts has bytes by the function that allocated them, or by the name of a synthetic frame.
type amounts map[string]int64

func (a amounts) add(name string, bytes int64) {
	if a[name] += bytes; a[name] == 0 {
		delete(a, name)
	}
}

func (a amounts) used() (bytes int64) {
	for _, function := range functions {
		bytes += a[function]
	}
	return bytes
}

// state has the amounts of each rank. A rank has the device of the same number to itself.
type state [ranks]amounts

func newState() (s state) {
	for rank := range s {
		s[rank] = amounts{}
	}
	return s
}

func (s state) total() amounts {
	sum := amounts{}
	for _, a := range s {
		for name, bytes := range a {
			sum.add(name, bytes)
		}
	}
	return sum
}

// since returns the growth. A leak takes its memory from the cache, which must not cancel it.
func (s state) since(earlier state) state {
	growth := newState()
	for rank := range s {
		for _, name := range append([]string{overhead}, functions...) {
			growth[rank].add(name, s[rank][name]-earlier[rank][name])
		}
	}
	return growth
}

// job is a random run that has been recorded, with a count of its own of what was held when.
type job struct {
	dir           string
	after         [seconds + 1]state // by second
	peak, failure state
	// blocks has what was live at each of the above, by the names that Profile takes for them.
	blocks map[string][]allocation
	// withEvidence says that the censuses tell what some blocks are for.
	withEvidence bool
}

// randomJob writes one recording for each rank. The last rank runs out of memory at the end.
func randomJob(t *testing.T, seed uint64, withEvidence bool) *job {
	j := &job{dir: t.TempDir(), peak: newState(), failure: newState(), blocks: map[string][]allocation{}, withEvidence: withEvidence}
	for second := range j.after {
		j.after[second] = newState()
	}
	for rank := range ranks {
		j.record(t, rank, rand.New(rand.NewPCG(seed, uint64(rank))))
	}
	return j
}

type allocation struct {
	function string
	size     int64
	origin   event.Origin
	holders.Holding
}

// hold gives a block a layer and a holder.
func (j *job) hold(e *event.Event, random *rand.Rand) (h holders.Holding) {
	e.Labels = e.Labels.With("module", fmt.Sprint("layers.", random.IntN(2), ".mlp"))
	h.Path = holders.Path([]string{"history", "cache", "model"}[random.IntN(3)]).Join("[*]")
	if j.withEvidence {
		h.Category = map[string]string{"cache[*]": "kv_cache", "model[*]": "parameters"}[h.Path.String()]
	}
	return h
}

func census(a *analyzer.Analyzer, live map[uint64]allocation, at time.Duration, o holders.Occasion) snapshot.Census {
	accounts := a.Snapshot().Accounts
	c := snapshot.Census{Process: accounts[0].Process, Time: at, Occasion: o}
	for _, address := range slices.Sorted(maps.Keys(live)) {
		block := live[address]
		i := slices.IndexFunc(accounts, func(s snapshot.Sample) bool { return s.Origin == block.origin && int64(s.Size) == block.size })
		c.Shares = append(c.Shares, snapshot.Share{Account: uint32(i), Amount: snapshot.Amount{Objects: 1, Bytes: block.size}, Holding: block.Holding})
	}
	return c
}

func (j *job) record(t *testing.T, rank int, random *rand.Rand) {
	var a analyzer.Analyzer
	var ticks []*snapshot.Tick
	var censuses []snapshot.Census
	var atPeak []allocation
	process, device := &event.Process{PID: uint32(100 + rank), Name: "python"}, &event.Device{Index: rank, Name: "GPU"}
	apply := func(e event.Event) {
		e.Process, e.Device = process, device
		a.Apply(&e)
	}
	// The script has no extension, and calls into a package.
	set, library := stacks.NewSet(), &stacks.Location{Language: stacks.Python, Frames: []stacks.Frame{{Function: "empty", File: "/site-packages/nn.py", Line: 1}}}
	for _, function := range functions {
		set.Add(stacks.Whole{Locations: []*stacks.Location{library, {Language: stacks.Python, Frames: []stacks.Frame{{Function: function, File: "/bin/train", Line: 9}}}}})
	}

	held, live, onDevice := amounts{cached: slots * slotBytes}, map[uint64]allocation{}, int64(slots*slotBytes)
	apply(event.Event{Op: event.Occupy, Total: capacity})
	apply(event.Event{Op: event.Alloc, Address: gib, Size: slots * slotBytes, Origin: event.Origin{Allocator: allocators.PyTorch, Arena: true}})
	held[overhead] = 300 * mib
	apply(event.Event{Op: event.Measure, Size: uint64(onDevice + held[overhead])})
	// Neither of these is GPU memory with a size.
	apply(event.Event{Op: event.Alloc, Address: 9 * gib, Size: 7 * mib, Origin: event.Origin{Space: event.PinnedSpace}})
	apply(event.Event{Op: event.AddObject, Handle: 1, Origin: event.Origin{Class: event.Context}})

	for second := 1; second <= seconds; second++ {
		for range 1 + random.IntN(6) {
			// The slots past the arena are for plain allocations, which the first function makes.
			slot := uint64(random.IntN(slots + 4))
			e := event.Event{Op: event.Alloc, Address: gib + slot*slotBytes}
			old, isLive := live[e.Address]
			change := allocation{function: old.function, size: -old.size}
			if isLive {
				e.Op = event.Free
				delete(live, e.Address)
			} else {
				// With few sizes, an account has several holders.
				if e.Size = uint64(1+random.IntN(map[bool]int{false: 15, true: 2}[j.withEvidence])) * mib; slot < slots {
					e.Stack, e.Allocator = event.StackID(1+random.IntN(len(functions)-1)), allocators.PyTorch
				}
				e.Labels = e.Labels.With("dtype", fmt.Sprint("float", 16<<random.IntN(2)))
				holding := j.hold(&e, random)
				e.Device = device
				change = allocation{functions[e.Stack], int64(e.Size), e.Origin, holding}
				live[e.Address] = change
			}
			if held.add(change.function, change.size); slot < slots {
				e.Op, e.Allocator = map[bool]event.Op{false: event.AllocBlock, true: event.FreeBlock}[isLive], allocators.PyTorch
				held.add(cached, -change.size)
			} else {
				onDevice += change.size
			}
			if apply(e); e.Op == event.Free {
				apply(event.Event{Op: event.Done})
			}
			if held.used() > j.peak[rank].used() {
				j.peak[rank], atPeak = maps.Clone(held), slices.Collect(maps.Values(live))
			}
		}
		if second == seconds && rank == ranks-1 {
			apply(event.Event{Op: event.Fail, Size: capacity, Code: event.OutOfMemory, Function: "cuMemAlloc_v2"})
			j.failure[rank], j.blocks["oom"] = maps.Clone(held), slices.Collect(maps.Values(live))
			censuses = append(censuses, census(&a, live, a.Snapshot().OOM.Time, holders.AtFailure))
		}
		if occasion, walks := map[int]holders.Occasion{seconds / 2: holders.OnGrowth, seconds: holders.AtExit}[second]; walks {
			censuses = append(censuses, census(&a, live, time.Duration(second)*time.Second, occasion))
		}
		name := fmt.Sprint(second, "s")
		j.blocks[name] = slices.AppendSeq(j.blocks[name], maps.Values(live))
		a.Apply(&event.Event{Op: event.Clock, Total: uint64(time.Duration(second) * time.Second)})
		ticks, j.after[second][rank] = append(ticks, a.Tick()), maps.Clone(held)
	}

	j.blocks["peak"], j.blocks["end"] = append(j.blocks["peak"], atPeak...), j.blocks[fmt.Sprint(seconds, "s")]
	last := a.Snapshot()
	last.Censuses = censuses
	run := recording.Run{Host: "node", Started: int64(rank)}
	data, err := recording.NewWriter(run).Encode(recording.Update{Ticks: ticks, Snapshot: last, Status: snapshot.Status{SawCall: true}, Stacks: set, Final: true})
	folder := filepath.Join(j.dir, fmt.Sprint("rank", rank))
	check(t, errors.Join(err, os.Mkdir(folder, 0o700), os.WriteFile(filepath.Join(folder, recording.FileName), data, 0o600)))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

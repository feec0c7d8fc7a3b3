package findings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

// torch plays a caching allocator that never splits an arena.
type torch struct {
	*program
	arenas []*torchArena
}

type torchArena struct {
	address uint64
	size    int
	place   event.Labels
	isFree  bool
}

func on(stream any, pool string) (labels event.Labels) {
	if labels = labels.With(event.StreamLabel, fmt.Sprint(stream)); pool != "" {
		labels = labels.With(event.PoolLabel, pool)
	}
	return labels
}

var ordinary = on("default", "")

func (t *torch) take(place event.Labels, function string, size int) *torchArena {
	i := slices.IndexFunc(t.arenas, func(a *torchArena) bool { return a.isFree && a.place == place && a.size >= size })
	if i < 0 {
		address := t.allocAs(event.Origin{Allocator: allocators.PyTorch, Arena: true, Labels: place}, function, size)
		i, t.arenas = len(t.arenas), append(t.arenas, &torchArena{address: address, size: size, place: place})
	}
	a := t.arenas[i]
	a.isFree = false
	t.emit(event.Event{Op: event.AllocBlock, Origin: event.Origin{Allocator: allocators.PyTorch, Stack: t.stack(function)}, Address: a.address, Size: uint64(size)})
	return a
}

// drop frees a block, but the allocator does not use it again.
func (t *torch) drop(a *torchArena) {
	t.emit(event.Event{Op: event.FreeBlock, Origin: event.Origin{Allocator: allocators.PyTorch}, Address: a.address})
}

func (t *torch) use(place event.Labels, function string, size int) {
	a := t.take(place, function, size)
	t.drop(a)
	a.isFree = true
}

func (t *torch) failOn(place event.Labels, size int) {
	reserved := 256 * mib
	for _, a := range t.arenas {
		reserved += a.size
	}
	t.measure(reserved)
	t.occupy(0)
	for _, isArena := range []bool{true, false} {
		origin := event.Origin{Allocator: allocators.PyTorch, Stack: t.stack("batch"), Labels: place, Arena: isArena}
		t.emit(event.Event{Op: event.Fail, Origin: origin, Size: uint64(size), Code: event.OutOfMemory})
	}
}

// steps runs a loop whose own work needs 128 MiB.
func (t *torch) steps(n int, more func(i int)) {
	t.loop(n, 1, func(i int) {
		t.use(ordinary, "step", 128*mib)
		more(i)
	})
}

func shrinkingBuffers(t *torch) {
	t.steps(20, func(i int) { t.drop(t.take(ordinary, "scratch", (600-25*i)*mib)) })
}

var cacheScenarios = []struct {
	name, want string
	settings   allocators.Settings
	run        func(*torch)
}{
	{name: "new streams", want: "cache_growth streams at copy: reuse_streams empty_cache", run: func(t *torch) {
		t.steps(12, func(i int) { t.use(on(i, ""), "copy", 100*mib) })
	}},
	{name: "all of PyTorch's streams, early in a long run", want: "cache_growth streams at copy: reuse_streams empty_cache", run: func(t *torch) {
		t.steps(2000, func(i int) { t.use(on(i%32, ""), "copy", 100*mib) })
	}},
	{name: "new streams with small buffers", run: func(t *torch) {
		t.steps(30, func(i int) { t.use(on(i, ""), "copy", 4*mib) })
	}},
	{name: "a few fixed streams", run: func(t *torch) {
		t.steps(200, func(i int) { t.use(on(i%6, ""), "copy", 128*mib) })
	}},
	{name: "a few fixed streams with much memory", want: "fragmentation streams at copy: reuse_streams empty_cache", run: func(t *torch) {
		t.steps(200, func(i int) { t.use(on(i%4, ""), "copy", gib) })
	}},
	{name: "new streams that are not known", want: "cache_growth unknown at copy: empty_cache", run: func(t *torch) {
		t.steps(12, func(int) { t.drop(t.take(event.Labels{}, "copy", 500*mib)) })
	}},
	{name: "a warm-up with rising sizes", run: func(t *torch) {
		t.steps(200, func(i int) { t.use(ordinary, "forward", (300+20*min(i, 12))*mib) })
	}},
	{name: "random sizes", run: func(t *torch) {
		t.steps(500, func(int) { t.use(ordinary, "forward", (100+t.IntN(900))*mib) })
	}},
	{name: "rising sizes", want: "cache_growth small_pieces at forward: expandable_segments empty_cache", run: func(t *torch) {
		t.steps(30, func(i int) { t.use(ordinary, "forward", (300+10*i)*mib) })
	}},
	{
		name: "rising sizes with expandable segments", want: "cache_growth small_pieces at forward: empty_cache",
		settings: allocators.Settings{"expandable_segments": "True"},
		run:      func(t *torch) { t.steps(30, func(i int) { t.use(ordinary, "forward", (300+10*i)*mib) }) },
	},
	{name: "a leak needs its arenas", run: func(t *torch) {
		t.steps(30, func(i int) { t.take(on(i, ""), "keep", 200*mib) })
	}},
	{
		name: "a split limit", want: "cache_growth split_limit at scratch: drop_split_limit empty_cache",
		settings: allocators.Settings{"max_split_size_mb": "128"}, run: shrinkingBuffers,
	},
	{name: "no split limit", want: "cache_growth deferred at scratch: drop_record_stream empty_cache", settings: allocators.Settings{}, run: shrinkingBuffers},
	{name: "settings that are not known", want: "cache_growth deferred_or_split_limit at scratch: drop_record_stream empty_cache", run: shrinkingBuffers},
	{name: "lost events", run: func(t *torch) {
		t.apply(event.Event{Op: event.Lose})
		t.status.Lost = 1
		t.steps(12, func(i int) { t.use(on(i, ""), "copy", 500*mib) })
	}},
	{name: "a failure beside a graph's pool", want: "fragmentation graph_pool at capture: fewer_graphs", run: func(t *torch) {
		t.use(on(1, "graph-1"), "capture", 6*gib)
		t.failOn(ordinary, 2*gib)
	}},
	{name: "a failure beside another stream's arena", want: "fragmentation streams at result: reuse_streams expandable_segments long_lived_first", run: func(t *torch) {
		t.use(on(1, ""), "corpus", 6*gib)
		t.take(on(1, ""), "result", 4*mib)
		t.failOn(ordinary, 2*gib)
	}},
	{name: "a failure beside deferred blocks", want: "fragmentation deferred at layer: drop_record_stream", run: func(t *torch) {
		t.loop(7, 1, func(int) { t.drop(t.take(on(1, "graph-1"), "layer", gib)) })
		t.failOn(on(1, "graph-1"), gib)
	}},
	{name: "a failure whose stream is not known", want: "fragmentation unknown at capture:", run: func(t *torch) {
		t.use(event.Labels{}, "capture", 6*gib)
		t.failOn(event.Labels{}, 2*gib)
	}},
}

func TestWhyACacheIsOfNoUse(t *testing.T) {
	for _, s := range cacheScenarios {
		for _, length := range []time.Duration{2 * time.Second, 7 * 24 * time.Hour} {
			t.Run(fmt.Sprint(s.name, " in ", length), func(t *testing.T) {
				r := record(t, length, 1, func(p *program) { s.run(&torch{program: p}) })
				r.Settings = map[*event.Process]allocators.Settings{r.Accounts[0].Process: s.settings}
				var got []string
				for _, f := range findings.Find(r, findings.All) {
					if f.Evidence.Cache == nil {
						continue
					}
					got = append(got, string(f.Kind), string(f.Evidence.Cache.Reason), "at", f.Stack.Frames()[0].Function+":")
					for _, a := range f.Advice {
						got = append(got, a.Code)
					}
				}
				if got := strings.Join(got, " "); got != s.want {
					t.Errorf("got %q, want %q", got, s.want)
				}
			})
		}
	}
}

func TestExpandableSegmentsAreRuledOutOnlyIfNothingCouldFit(t *testing.T) {
	for size, isRuledOut := range map[int]bool{1700 * mib: false, 3 * gib: true} {
		r := record(t, time.Minute, 1, func(p *program) {
			torch := &torch{program: p}
			torch.use(ordinary, "input", 300*mib)
			torch.take(ordinary, "weights", 6*gib)
			torch.failOn(ordinary, size)
		})
		all := findings.Find(r, findings.All)
		what := all[slices.IndexFunc(all, func(f findings.Finding) bool { return f.Kind == findings.OOM })].What
		if strings.Contains(what, "Expandable segments will not help.") != isRuledOut {
			t.Errorf("a request for %d bytes: %s", size, what)
		}
	}
}

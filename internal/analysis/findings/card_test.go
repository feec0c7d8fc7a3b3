package findings_test

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestVerdictsOnTheCard(t *testing.T) { check(t, onTheCard) }

var otherGPUs = func() (all [9]*event.Device) {
	for i := range all {
		all[i] = &event.Device{Index: i, Name: "GPU"}
	}
	return all
}()

// onGPU does something on another device than the first.
func (p *program) onGPU(index int, do func()) {
	first := p.device
	p.device = otherGPUs[index]
	do()
	p.device = first
}

// trainOnGPU sets a device up, and works there.
func (p *program) trainOnGPU(index int, more func(i int)) {
	p.onGPU(index, func() { p.create(event.Context, "set_device"); p.alloc("weights", gib) })
	p.loop(50, 0.1, func(i int) { p.onGPU(index, p.work); more(i) })
}

func (p *program) touchFirstGPU() uint64 {
	defer p.measure(256 * mib)
	return p.create(event.Context, "touch")
}

// visiting makes a context on the first device, and does something there in each step.
func visiting(each func(p *program)) func(*program) {
	return func(p *program) {
		p.touchFirstGPU()
		p.trainOnGPU(1, func(int) { each(p) })
	}
}

func eightRanks(p *program) {
	for rank := 1; rank <= 8; rank++ {
		if rank > 1 {
			p = p.start("main")
		}
		p.process.Rank = strconv.Itoa(rank)
		p.touchFirstGPU()
		p.trainOnGPU(rank, nothing)
	}
}

var onTheCard = []scenario{
	{"stray_context", "stray_context at touch", visiting(func(*program) {})},
	{"stray_context_with_scalars", "stray_context at touch", visiting(func(p *program) { p.free(p.alloc("loss", 512)) })},
	{"stray_contexts_of_eight_ranks", "stray_context at touch", eightRanks},
	{"stray_context_destroyed_at_the_end", "stray_context at touch", func(p *program) {
		context := p.touchFirstGPU()
		p.trainOnGPU(1, nothing)
		p.destroy(event.Context, context)
	}},
	{"context_destroyed_at_once", "", func(p *program) {
		p.destroy(event.Context, p.touchFirstGPU())
		p.trainOnGPU(1, nothing)
	}},
	{"small_stage_on_another_gpu", "", visiting(func(p *program) { p.free(p.alloc("head", 64*kib)) })},
	{"weights_parked_on_another_gpu", "", func(p *program) {
		p.touchFirstGPU()
		p.alloc("average", 512*mib)
		p.trainOnGPU(1, nothing)
	}},
	{"two_contexts_and_no_work", "", func(p *program) {
		p.touchFirstGPU()
		p.onGPU(1, func() { p.create(event.Context, "set_device") })
	}},
	{"managed_memory_serves_both_gpus", "", func(p *program) {
		p.touchFirstGPU()
		p.onGPU(1, func() { p.allocAs(event.Origin{Kind: event.Managed}, "table", gib) })
		p.trainOnGPU(1, nothing)
	}},
	{"imported_memory_on_another_gpu", "", func(p *program) {
		p.touchFirstGPU()
		p.create(event.Mapping, "open")
		p.trainOnGPU(1, nothing)
	}},
	{"framework_that_starts_every_gpu", "", func(p *program) {
		p.create(event.Context, "stream_executor::gpu::CudaContext::Create")
		p.trainOnGPU(1, nothing)
	}},
	{"idle_context_after_lost_events", "", func(p *program) {
		p.status.Lost = 1
		visiting(func(*program) {})(p)
	}},
	{"driver_growth_with_few_readings", "unexplained_growth", func(p *program) {
		p.train(200, 1, func(i int) {
			if slices.Contains([]int{0, 20, 62, 70, 115, 160, 171, 199}, i) {
				p.measure(300*mib + i*mib)
			}
		})
	}},
	{"driver_growth_on_a_machine_that_gets_loaded", "unexplained_growth", func(p *program) {
		p.train(150, 0.3, func(i int) { p.measure(300*mib + i*mib) })
		p.train(50, 0.7, func(i int) { p.measure(450*mib + i*mib) })
	}},
	{"kernels_loaded_in_stages", "", func(p *program) {
		p.train(200, 1, func(i int) { p.measure(400*mib + i/30*10*mib) })
	}},
	{"kernels_loaded_ever_more_slowly", "", func(p *program) {
		p.train(200, 1, func(i int) { p.measure(900*mib - 600*mib*20/(i+20)) })
	}},
	{"driver_growth_that_leaked_modules_explain", "object_leak module at load", func(p *program) {
		p.train(200, 1, func(i int) {
			p.create(event.Module, "load")
			p.measure(300*mib + i*mib)
		})
	}},
}

func findingOfKind(t *testing.T, all []findings.Finding, kind findings.Kind) findings.Finding {
	t.Helper()
	i := slices.IndexFunc(all, func(f findings.Finding) bool { return f.Kind == kind })
	if i < 0 {
		t.Fatalf("there is no %s in %+v", kind, all)
	}
	return all[i]
}

func TestStrayContextsOfSeveralRecordingsAreOneFinding(t *testing.T) {
	var all []findings.Finding
	for rank := 1; rank <= 4; rank++ {
		all = append(all, findings.Find(record(t, time.Minute, 0, func(p *program) {
			p.process.Rank = strconv.Itoa(rank)
			p.touchFirstGPU()
			p.trainOnGPU(rank, nothing)
		}), findings.All)...)
	}
	f := findingOfKind(t, findings.Join(all), findings.StrayContext)
	const want = "Ranks 1 to 4 work on devices 1 to 4, but this line made 4 contexts on device 0, which take 1.0 GiB in all."
	if f.Bytes != gib || !strings.HasPrefix(f.What, want) {
		t.Errorf("got %d bytes and %q", f.Bytes, f.What)
	}
}

func TestNeighborsOfAFailure(t *testing.T) {
	// reserving has one arena of 6 GiB, with one block.
	reserving := func(block int) func(*program) {
		return func(p *program) {
			other := p.start("server")
			other.arena(6*gib, "weights", block)
			other.measure(6*gib + 256*mib)
		}
	}
	for name, c := range map[string]struct {
		neighbors    func(p *program)
		what, advice string
	}{
		"cache that one small block keeps": {reserving(mib), "Process 2 (server) had 6.25 GiB: it used 1.0 MiB of the 6.0 GiB that PyTorch reserved, plus 256 MiB of context.", "stop_other_process"},
		"no cache":                         {reserving(6 * gib), "it used 6.0 GiB of the 6.0 GiB", "stop_other_process"},
		"contexts of other ranks": {func(p *program) {
			for _, rank := range []int{1, 2, 3, 5} {
				other := p.start("main")
				other.process.Rank = strconv.Itoa(rank)
				other.create(event.Context, "touch")
				other.measure(1536 * mib)
				other.trainOnGPU(rank, nothing)
			}
		}, "Ranks 1 to 3 and 5 work on devices 1 to 3 and 5, but had 6.0 GiB here: each had only a context of 1.5 GiB.", "set_device_first hide_other_gpus"},
	} {
		t.Run(name, func(t *testing.T) {
			f := findingOfKind(t, findings.Find(record(t, time.Minute, 0, func(p *program) {
				c.neighbors(p)
				p.fill(gib, 0)
				p.fail(allocators.CUDA, "batch", 2*gib)
			}), findings.All),

				findings.OOM)
			var codes []string
			for _, a := range f.Advice {
				codes = append(codes, a.Code)
			}
			if !strings.Contains(f.What, c.what) || strings.Join(codes, " ") != c.advice {
				t.Errorf("got %q with %v, want %q with %s", f.What, codes, c.what, c.advice)
			}
		})
	}
}

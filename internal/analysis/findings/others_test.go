package findings_test

import (
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

func TestOtherVerdicts(t *testing.T) { check(t, others) }

func TestHostGrowthWithoutAllocationsMayBeLoading(t *testing.T) {
	for _, works := range []bool{false, true} {
		r := record(t, time.Minute, 1, func(p *program) {
			p.alloc("weights", gib)
			p.loop(200, 1, func(i int) {
				if p.resident(gib + 4*i*mib); works {
					p.work()
				}
			})
		})
		if f := findingOfKind(t, findings.Find(r, findings.All), findings.HostGrowth); strings.Contains(f.What, "loading") == works {
			t.Errorf("with work on the GPU %v, the finding says %q", works, f.What)
		}
	}
}

// collected leaves each step's block to a collector that runs every so many steps.
func collected(steps, period int, more func(p *program)) func(*program) {
	return func(p *program) {
		var garbage []uint64
		p.loop(steps, 1, func(int) {
			more(p)
			if garbage = append(garbage, p.alloc("array", mib)); len(garbage) == period {
				p.free(garbage...)
				garbage = nil
			}
		})
	}
}

// fill holds memory on a device of 8 GiB, of which the context takes 256 MiB.
func (p *program) fill(size, others int) {
	p.alloc("weights", size)
	p.measure(size + 256*mib)
	p.occupy(others)
	p.wait(1)
}

// riddle leaves 100 arenas of 64 MiB that are each pinned by a small block.
func (p *program) riddle() {
	for range 100 {
		p.arena(64*mib, "pin", kib)
	}
	p.train(100, 1, nothing)
}

func refuse(code uint32) func(*program) {
	return func(p *program) {
		p.train(10, 1, func(int) {
			p.emit(event.Event{Op: event.Free, Address: 1})
			p.emit(event.Event{Op: event.Refused, Origin: event.Origin{Stack: p.stack("release")}, Code: code})
		})
	}
}

var others = []scenario{
	{"sawtooth", "freed_late at array", collected(500, 100, (*program).work)},
	{"sawtooth_alone", "freed_late at array", collected(500, 100, func(*program) {})},
	{"sawtooth_that_ends_near_its_top", "freed_late at array", collected(395, 100, (*program).work)},
	{"sawtooth_of_many_teeth", "freed_late at array", collected(3000, 50, (*program).work)},
	{"sawtooth_beside_a_leak", "freed_late at array, leak at keep", collected(500, 100, func(p *program) { p.alloc("keep", kib) })},
	{"too_little_evidence", "uncertain at keep", func(p *program) {
		p.train(4, 1, func(int) { p.alloc("keep", mib) })
	}},
	{"growth_in_the_last_tenth", "uncertain at keep", leakIf(400, func(_ *program, i int) bool { return i >= 360 })},
	{"lost_events", "uncertain at keep", func(p *program) {
		p.status.Lost = 1
		p.train(200, 1, func(i int) {
			p.alloc("keep", mib)
			p.create(event.Graph, "capture")
			p.measure(gib + 4*i*mib)
		})
	}},
	{"past_a_limit", "uncertain at keep", func(p *program) {
		p.status.Warnings.Add(warnings.LimitReached.New("there was too much"))
		p.train(200, 1, func(i int) {
			p.alloc("keep", mib)
			p.create(event.Graph, "capture")
			p.measure(gib + 4*i*mib)
		})
	}},
	{"library_imported_between_two_allocations", "", func(p *program) {
		p.alloc("weights", gib)
		p.loop(100, 0.95, func(i int) { p.resident(gib + 4*i*mib) })
		p.train(10, 0.05, nothing)
	}},
	{"leak_before_a_burst_of_other_work", "leak at keep", func(p *program) {
		p.train(100, 1, func(int) { p.alloc("keep", mib) })
		p.train(1000, 0, nothing)
	}},
	{"emptied_before_the_failure", "oom capacity at merge", func(p *program) {
		var shards []uint64
		p.train(14, 0, func(int) { shards = append(shards, p.alloc("shard", mib)) })
		p.free(shards...)
		p.fail(allocators.CUDA, "merge", 64*gib)
	}},
	{"queue_turning_over_after_an_attach", "uncertain at keep", func(p *program) {
		p.emit(event.Event{Op: event.Attach})
		p.train(200, 1, func(i int) {
			p.free(1<<60 + uint64(i))
			p.alloc("keep", mib)
		})
	}},
	{"leak_after_an_attach", "leak at keep", func(p *program) {
		p.emit(event.Event{Op: event.Attach})
		for i := range 500 {
			p.free(1<<60 + uint64(i))
		}
		p.train(200, 1, func(int) { p.alloc("keep", mib) })
	}},
	{"host_growth", "host_growth", func(p *program) {
		p.train(200, 1, func(i int) { p.resident(gib + 4*i*mib + p.IntN(8*mib)) })
	}},
	{"small_process_touching_the_shims_memory", "", func(p *program) {
		p.train(200, 1, func(i int) { p.resident(2*mib + 32*i*kib) })
	}},
	{"host_growth_without_allocations", "host_growth", func(p *program) {
		p.alloc("weights", gib)
		p.loop(200, 1, func(i int) { p.resident(gib + 4*i*mib) })
	}},
	{"host_growth_from_pinned_memory", "host_growth pinned at stage, leak pinned at stage", func(p *program) {
		p.train(200, 1, func(i int) {
			p.allocAs(event.Origin{Space: event.PinnedSpace}, "stage", 4*mib)
			p.resident(gib + 4*i*mib)
		})
	}},
	{"host_growth_beside_a_gpu_leak", "leak at keep", func(p *program) {
		p.train(200, 1, func(i int) {
			p.alloc("keep", mib)
			p.resident(gib + 4*i*mib)
		})
	}},
	{"host_growth_beside_unexplained_growth", "unexplained_growth", func(p *program) {
		p.train(200, 1, func(i int) {
			p.measure(gib + 2*i*mib)
			p.resident(gib + 4*i*mib)
		})
	}},
	{"unexplained_growth", "unexplained_growth", func(p *program) {
		p.train(200, 1, func(i int) { p.measure(300*mib + i/5*2*mib) })
	}},
	{"kernels_loaded_one_by_one", "", func(p *program) {
		p.train(200, 1, func(i int) { p.measure(288*mib + i/20*2*mib) })
	}},
	{"growth_that_the_ledger_explains", "leak at keep", func(p *program) {
		p.train(200, 1, func(i int) {
			p.alloc("keep", 300*kib)
			p.measure(300*mib + ((i+1)*300*kib+2*mib-1)&^(2*mib-1))
		})
	}},
	{"fragmentation", "fragmentation at pin", (*program).riddle},
	{"oom_capacity", "oom capacity at batch", func(p *program) {
		p.fill(6*gib, 0)
		p.fail(allocators.CUDA, "batch", 2*gib)
	}},
	{"oom_capacity_beside_a_small_neighbour", "oom capacity at batch", func(p *program) {
		p.fill(6*gib, 100*mib)
		p.fail(allocators.CUDA, "batch", 4*gib)
	}},
	{"oom_without_nvml", "oom capacity at batch", func(p *program) {
		p.alloc("weights", 6*gib)
		p.fail(allocators.CUDA, "batch", 4*gib)
	}},
	{"oom_other_process", "oom other_process at batch", func(p *program) {
		p.fill(gib, 6*gib)
		p.fail(allocators.CUDA, "batch", 2*gib)
	}},
	{"oom_other_process_despite_managed_memory", "oom other_process at batch", func(p *program) {
		p.fill(gib, 6*gib)
		p.allocAs(event.Origin{Kind: event.Managed}, "table", 20*gib)
		p.fail(allocators.CUDA, "batch", 2*gib)
	}},
	{"oom_beside_a_small_neighbour_without_nvml", "oom capacity at batch", func(p *program) {
		p.start("neighbour").alloc("weights", mib)
		p.alloc("weights", 6*gib)
		p.fail(allocators.CUDA, "batch", 4*gib)
	}},
	{"oom_other_traced_process", "oom other_process at batch", func(p *program) {
		p.start("neighbour").fill(6*gib, 0)
		p.fill(gib, 0)
		p.fail(allocators.CUDA, "batch", 2*gib)
	}},
	{"oom_fragmentation", "fragmentation at pin, oom fragmentation at batch", func(p *program) {
		p.riddle()
		p.measure(6400*mib + 256*mib)
		p.occupy(0)
		p.fail(allocators.PyTorch, "batch", 2*gib)
	}},
	{"oom_capacity_despite_fragments", "oom capacity at batch", func(p *program) {
		p.riddle()
		p.measure(6400*mib + 256*mib)
		p.occupy(0)
		p.fail(allocators.PyTorch, "batch", 9*gib)
	}},
	{"oom_after_a_leak", "leak at keep, oom capacity at keep", func(p *program) {
		p.occupy(0)
		p.train(124, 1, func(i int) {
			p.alloc("keep", 64*mib)
			p.measure(256*mib + (i+1)*64*mib)
		})
		p.fail(allocators.CUDA, "keep", 64*mib)
	}},
	{"invalid_free", "invalid_free at release", refuse(1)},
	{"free_after_the_driver_shut_down", "", refuse(4)},
}

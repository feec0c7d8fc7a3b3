package findings_test

import (
	"math"
	"slices"
	"testing"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

func TestHealthy(t *testing.T) { check(t, healthy) }

// byKey keeps a block for each key that it is asked for.
func byKey(steps int, key func(p *program, i int) int) func(*program) {
	return func(p *program) {
		known := map[int]bool{}
		p.train(steps, 1, func(i int) {
			if k := key(p, i); !known[k] {
				known[k] = true
				p.alloc("cache", mib)
			}
		})
	}
}

// queue keeps the last so many blocks.
func queue(steps, length int, size func(p *program) int) func(*program) {
	return func(p *program) {
		ring := make([]uint64, length)
		p.train(steps, 1, func(i int) {
			p.free(ring[i%length])
			ring[i%length] = p.alloc("cache", size(p))
		})
	}
}

// layers holds each layer's result until the backward pass.
func layers(steps, depth int) func(*program) {
	return func(p *program) {
		for range steps {
			var saved []uint64
			p.loop(depth, 0.4/float64(steps), func(int) {
				saved = append(saved, p.alloc("forward", 8*mib))
				p.free(p.alloc("workspace", mib))
			})
			p.loop(depth, 0.6/float64(steps), func(i int) { p.free(p.alloc("backward", 8*mib), saved[depth-1-i]) })
		}
	}
}

var healthy = []scenario{
	{"weights", "", func(p *program) {
		p.allocMany("weights", 300, 16*mib)
		p.train(300, 1, nothing)
	}},
	{"weights_loaded_slowly", "", func(p *program) {
		p.loop(300, 0.7, func(int) { p.alloc("weights", 16*mib) })
		p.train(100, 0.3, nothing)
	}},
	{"weights_through_a_staging_buffer", "", func(p *program) {
		p.loop(300, 0.3, func(int) {
			staging := p.alloc("staging", 32*mib)
			p.alloc("weights", 16*mib)
			p.free(staging)
		})
		p.train(100, 0.7, nothing)
	}},
	{"load_then_compute_without_allocating", "", func(p *program) {
		p.loop(200, 0.2, func(int) { p.alloc("weights", 16*mib) })
		p.wait(0.8)
	}},
	{"load_then_a_few_long_steps", "", func(p *program) {
		p.loop(1000, 0.1, func(int) { p.alloc("weights", mib) })
		p.train(5, 0.9, nothing)
	}},
	{"warm_up", "", byKey(400, func(_ *program, i int) int { return min(i, 40) })},
	{"bounded_cache", "", byKey(400, func(_ *program, i int) int { return min(i, 240) })},
	{"cache_of_random_keys", "", byKey(1000, func(p *program, _ int) int { return p.IntN(100) })},
	{"slowly_filling_cache", "", byKey(1000, func(p *program, _ int) int { return p.IntN(350) })},
	{"cache_of_skewed_keys", "", byKey(2000, func(p *program, _ int) int { return int(20 * p.ExpFloat64()) })},
	{"logarithmic_cache", "", byKey(2000, func(_ *program, i int) int { return int(10 * math.Log(float64(i+1))) })},
	{"lru_cache", "", queue(600, 200, func(*program) int { return mib })},
	{"lru_cache_of_random_sizes", "", queue(600, 64, func(p *program) int { return 1 + p.IntN(64*mib) })},
	{"last_result_kept", "", queue(300, 1, func(p *program) int { return 1 + p.IntN(gib) })},
	{"temporaries", "", func(p *program) { p.train(1000, 1, nothing) }},
	{"many_buffers_a_step", "", func(p *program) {
		for range 30 {
			buffers := p.allocMany("buffers", 100, mib)
			p.wait(1.0 / 30)
			p.free(buffers...)
		}
	}},
	{"activations", "", layers(40, 24)},
	{"activations_of_three_deep_steps", "", layers(3, 200)},
	{"activations_of_one_step", "", layers(1, 200)},
	{"stopped_in_a_forward_pass", "", func(p *program) {
		layers(5, 50)(p)
		p.train(45, 0.08, func(int) { p.alloc("forward", 8*mib) })
	}},
	{"gradients_dropped_together", "", func(p *program) {
		for range 10 {
			var gradients []uint64
			p.train(50, 0.03, nothing)
			p.train(50, 0.07, func(int) { gradients = append(gradients, p.alloc("torch::autograd::Engine::execute", mib)) })
			p.free(gradients...)
		}
	}},
	{"random_bounded_pool", "", func(p *program) {
		var slots [64]uint64
		p.loop(3000, 1, func(int) {
			if i := p.IntN(len(slots)); slots[i] == 0 {
				slots[i] = p.alloc("pool", 1+p.IntN(8*mib))
			} else {
				p.free(slots[i])
				slots[i] = 0
			}
		})
	}},
	{"requests_in_flight", "", func(p *program) {
		var open []uint64
		p.train(2000, 1, func(int) {
			open = slices.DeleteFunc(append(open, p.alloc("request", mib)), func(address uint64) bool {
				done := p.IntN(30) == 0
				if done {
					p.free(address)
				}
				return done
			})
		})
	}},
	{"workspace_for_the_largest_input", "", func(p *program) {
		var workspace uint64
		largest := 0
		p.train(1000, 1, func(int) {
			if size := 1 + p.IntN(gib); size > largest {
				p.free(workspace)
				workspace, largest = p.alloc("workspace", size), size
			}
		})
	}},
	{"phases", "", func(p *program) {
		for _, phase := range []string{"prepare", "fit", "evaluate"} {
			held := p.allocMany(phase, 40, 8*mib)
			p.train(100, 1.0/3, nothing)
			p.free(held...)
		}
	}},
	{"phases_that_each_keep_their_data", "", func(p *program) {
		for range 3 {
			p.allocMany("data", 40, 8*mib)
			p.train(100, 1.0/3, nothing)
		}
	}},
	{"final_burst", "", func(p *program) {
		p.train(300, 0.99, nothing)
		p.loop(60, 0.01, func(int) { p.alloc("results", mib) })
	}},
	{"large_final_burst", "", func(p *program) {
		p.train(100, 0.99, nothing)
		p.loop(500, 0.01, func(int) { p.alloc("results", mib) })
	}},
	{"final_burst_at_the_weights_stack", "", func(p *program) {
		p.allocMany("tensor", 100, mib)
		p.train(300, 1, nothing)
		p.allocMany("tensor", 100, mib)
	}},
	{"short_lived_workers", "", func(p *program) {
		p.work()
		for range 10 {
			worker := p.start("worker")
			worker.allocMany("weights", 20, mib)
			worker.train(20, 0.1, nothing)
			worker.emit(event.Event{Op: event.Exit})
		}
	}},
	{"modules_loaded_at_the_start", "", func(p *program) {
		p.loop(80, 0.1, func(int) { p.create(event.Module, "load") })
		p.train(100, 0.9, nothing)
	}},
	{"a_graph_for_each_step", "", func(p *program) {
		p.train(200, 1, func(int) { p.destroy(event.Graph, p.create(event.Graph, "capture")) })
	}},
	{"host_memory_that_levels_off", "", func(p *program) {
		p.train(200, 1, func(i int) { p.resident(gib - int(gib/2*math.Exp(-float64(i)/40)) + p.IntN(mib)) })
	}},
	{"host_memory_that_creeps", "", func(p *program) {
		p.train(200, 1, func(i int) { p.resident(gib + i*4*kib) })
	}},
	{"kernels_loaded_on_first_use", "", func(p *program) {
		p.train(200, 1, func(i int) { p.measure(300*mib + min(i, 30)*2*mib) })
	}},
	{"failure_that_a_retry_made_good", "", func(p *program) {
		p.train(20, 1, func(int) {
			p.fail(allocators.CUDA, "batch", 8*gib)
			p.free(p.alloc("batch", 4*gib))
		})
	}},
	{"arenas_that_are_mostly_used", "", func(p *program) {
		for range 20 {
			p.arena(20*mib, "tensor", 18*mib)
		}
		p.train(100, 1, nothing)
	}},
}

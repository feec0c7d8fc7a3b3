package findings_test

import (
	"testing"

	"github.com/vramprof/vramprof/internal/model/event"
)

func TestLeaks(t *testing.T) { check(t, leaks) }

// leakIf leaks a block on the steps that pass a test.
func leakIf(steps int, test func(p *program, i int) bool) func(*program) {
	return func(p *program) {
		p.allocMany("weights", 20, 64*mib)
		p.train(steps, 1, func(i int) {
			if test(p, i) {
				p.alloc("keep", mib)
			}
		})
	}
}

func leakObjects(class event.Class) func(*program) {
	return func(p *program) { p.loop(30, 1, func(int) { p.create(class, "make") }) }
}

var leaks = []scenario{
	{"steady", "leak at keep", leakIf(300, func(*program, int) bool { return true })},
	{"ten_steps", "leak at keep", leakIf(10, func(*program, int) bool { return true })},
	{"every_tenth_step", "leak at keep", leakIf(300, func(_ *program, i int) bool { return i%10 == 9 })},
	{"every_epoch", "leak at keep", leakIf(1000, func(_ *program, i int) bool { return i%100 == 0 })},
	{"random", "leak at keep", leakIf(1000, func(p *program, _ int) bool { return p.IntN(10) == 0 })},
	{"starting_halfway", "leak at keep", leakIf(400, func(_ *program, i int) bool { return i >= 200 })},
	{"starting_late", "leak at keep", leakIf(400, func(_ *program, i int) bool { return i >= 300 })},
	{"accelerating", "leak at keep", func(p *program) {
		p.train(100, 1, func(i int) { p.allocMany("keep", i/10, mib) })
	}},
	{"nothing_but_the_leak", "leak at keep", func(p *program) {
		p.loop(50, 1, func(int) { p.alloc("keep", mib) })
	}},
	{"many_blocks_a_step", "leak at keep", func(p *program) {
		p.train(40, 1, func(int) { p.allocMany("keep", 50, mib) })
	}},
	{"random_sizes", "leak at keep", func(p *program) {
		p.train(300, 1, func(int) { p.alloc("keep", 1<<p.IntN(28)) })
	}},
	{"few_bytes_beside_churn", "leak at keep", func(p *program) {
		p.loop(100, 1, func(int) {
			for range 50 {
				p.free(p.alloc("churn", 1+p.IntN(gib)))
			}
			p.alloc("keep", 4)
		})
	}},
	{"few_bytes_within_churn", "leak at churn", func(p *program) {
		var pool [8]uint64
		p.loop(100, 1, func(int) {
			for range 50 {
				i := p.IntN(len(pool))
				p.free(pool[i])
				pool[i] = p.alloc("churn", 1+p.IntN(gib))
			}
			p.alloc("churn", 4)
		})
	}},
	{"one_of_a_steps_buffers", "leak at layer", func(p *program) {
		p.train(100, 1, func(int) { p.free(p.allocMany("layer", 24, mib)[1:]...) })
	}},
	{"freed_at_exit", "leak at keep", func(p *program) {
		var kept []uint64
		p.train(200, 1, func(int) { kept = append(kept, p.alloc("keep", mib)) })
		p.free(kept...)
	}},
	{"freed_before_saving_the_result", "leak at keep", func(p *program) {
		var kept []uint64
		p.train(200, 0.99, func(int) { kept = append(kept, p.alloc("keep", mib)) })
		p.free(kept...)
		p.free(p.alloc("save", mib))
		p.wait(0.01)
	}},
	{"after_a_warm_up_at_the_same_stack", "leak at tensor", func(p *program) {
		p.train(20, 0.1, func(int) { p.allocMany("tensor", 20, 8*mib) })
		p.train(300, 0.9, func(int) { p.alloc("tensor", kib) })
	}},
	{"every_tenth_step_at_the_weights_stack", "leak at tensor", func(p *program) {
		p.allocMany("tensor", 200, 8*mib)
		p.train(300, 1, func(i int) { p.allocMany("tensor", i%10/9, mib) })
	}},
	{"ten_steps_at_the_weights_stack", "leak at tensor", func(p *program) {
		p.allocMany("tensor", 20, 8*mib)
		p.train(10, 1, func(int) { p.alloc("tensor", mib) })
	}},
	{"after_a_cache_has_filled_at_the_same_stack", "leak at cache",
		byKey(1000, func(p *program, i int) int { return max(p.IntN(50), i/5) })},
	{"after_a_long_load", "leak at keep", func(p *program) {
		p.loop(2000, 0.1, func(int) { p.alloc("weights", mib) })
		p.train(40, 0.9, func(int) { p.alloc("keep", mib) })
	}},
	{"growing_buffer", "leak at concatenate", func(p *program) {
		var buffer uint64
		p.train(200, 1, func(i int) {
			larger := p.alloc("concatenate", (i+1)*mib)
			p.free(buffer)
			buffer = larger
		})
	}},
	{"server_that_then_idles", "leak at request", func(p *program) {
		p.train(200, 0.1, func(int) { p.alloc("request", mib) })
		p.wait(0.9)
	}},
	{"server_with_busy_stepsAfterFree", "leak at request", func(p *program) {
		for range 5 {
			p.train(20+p.IntN(100), 0.02, func(int) { p.alloc("request", mib) })
			p.wait(0.18)
		}
	}},
	{"two_stacks", "leak at keep, leak at log", func(p *program) {
		p.train(200, 1, func(int) {
			p.alloc("keep", mib)
			p.alloc("log", 512)
		})
	}},
	{"pinned", "leak pinned at stage", func(p *program) {
		p.train(200, 1, func(int) { p.allocAs(event.Origin{Space: event.PinnedSpace}, "stage", mib) })
	}},
	{"in_one_of_two_processes", "leak at step in worker", func(p *program) {
		worker := p.start("worker")
		p.train(200, 1, func(int) {
			p.free(p.alloc("step", mib))
			worker.work()
			worker.alloc("step", mib)
		})
	}},
	{"contexts", "object_leak context at make", leakObjects(event.Context)},
	{"modules", "object_leak module at make", leakObjects(event.Module)},
	{"graphs", "object_leak graph at make", leakObjects(event.Graph)},
	{"ipc_mappings", "object_leak ipc at make", leakObjects(event.Mapping)},
}

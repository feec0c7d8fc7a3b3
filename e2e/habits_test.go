package e2e

import "testing"

func TestRefusedFabricHandle(t *testing.T) {
	eachCase(t, []string{"fabric_first", "fabric_only"}, func(t *testing.T, j *job, scenario string) {
		needSimulator(t)
		r := j.run(program("vmm"), scenario)
		if scenario == "fabric_first" {
			wantBalanced(r)
			r.wantNoStderr("Failed allocations")
			r.wantFindings()
			return
		}
		r.wantExact().wantStderr(`Failed allocations:\n  cuMemCreate request for 2\.0+ MiB.*error 800\b.*\n +ask_for_fabric_handle `)
	})
}

// The sizes are the defaults in the simulator's README.
func TestDriversOwnMemoryIsOutsideAllocations(t *testing.T) {
	costs := map[string]int64{"modules": 6 * mib, "graphs": 5 * 2 * mib, "stacks": 32 * mib}
	eachCase(t, keys(costs), func(_ *testing.T, j *job, scenario string) {
		j.useCard()
		r := j.run(program("overheads"), scenario).wantExact()
		j.wantEqual("what is outside allocations", inUse(r.heap.at("[context and driver]")), cardContext+costs[scenario])
		j.wantEqual("the total", inUse(r.heap.samples()), r.printed("footprint"))
		j.wantEqual("the free memory", r.document().Devices[0].End.Free, new(r.printed("free")))
	})
}

func TestDriversOwnMemoryAtAFailure(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.useCard()
		r := j.run(program("overheads"), "crowded")
		r.wantCard("capacity", 0)
		oom := r.wantFindings("oom")["oom"]
		j.wantEqual("what is outside allocations", oom.Evidence.Split.Context, new(cardContext+(6+5*2+2048)*mib))
	})
}

// NVIDIA's runtime starts the driver, so the driver's exit handler runs first.
func TestLastFiguresWhenTheReleaseAtExitFails(t *testing.T) {
	for name, frees := range map[string]string{"memory_stays": "0", "memory_goes": "1"} {
		t.Run(name, func(t *testing.T) {
			eachCase(t, []string{"edges", "edges-static"}, func(_ *testing.T, j *job, name string) {
				j.useCard()
				j.setenv("CUDASIM_SHUTDOWN_FREES", frees)
				r := j.run(program(name), "freed_too_late").wantExact()
				r.wantFindings()
				j.wantEqual("the notes", r.document().Notes, []string{"CUDA refused 1 free, so that memory is still counted"})
				j.wantEqual("the total", inUse(r.heap.samples()), r.printed("footprint"))
			})
		})
	}
}

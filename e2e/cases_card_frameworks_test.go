//go:build frameworks

package e2e

import (
	"fmt"
	"slices"
	"strings"
)

func init() {
	addCases(
		knownCase{
			command: "checkpoint_loads_on_gpu0.py", capacity: "3G", devices: 4, kind: "oom", root: "other_process", atLine: true,
			screen:      []string{`Ranks 1 to 3 \(python`, `work on devices 1 to 3`, `each used 256 MiB`, `map_location`},
			notOnScreen: []string{`fraction`, `Stop that`, `batch`},
			cures:       []string{"map_location"},
			check: func(r *result, d document) {
				others := d.Answer.Evidence.OtherProcesses
				slices.SortFunc(others, func(a, b neighbor) int { return strings.Compare(a.Rank, b.Rank) })
				var got, want []string
				for _, n := range others {
					got = append(got, fmt.Sprint(n.Rank, " ", n.Used, n.Reserved))
				}
				for _, rank := range []string{"1", "2", "3"} {
					want = append(want, fmt.Sprint(rank, " ", r.printed("used"+rank), r.printed("reserved"+rank)))
				}
				r.job.wantEqual("what each rank used and reserved", got, want)
				strays := slices.DeleteFunc(d.Findings, func(f finding) bool { return f.Kind != "stray_context" })
				r.job.wantEqual("the findings of stray contexts", len(strays), 1)
			},
		},
		knownCase{
			command: "jax_preallocation_starves_neighbour.py", environment: "jax012", capacity: "8G", kind: "oom", root: "other_process", atLine: true,
			screen: []string{`used 4\.0 MiB of the 5\.95 GiB that JAX reserved`, `XLA_PYTHON_CLIENT_PREALLOCATE=false`},
			cures:  []string{"jax_no_preallocation"},
			check: func(r *result, d document) {
				wantNamed(r, d)
				n := d.Answer.Evidence.OtherProcesses[0]
				r.job.wantEqual("what it used and reserved", []int64{n.Used, n.Reserved}, []int64{r.printed("used"), r.printed("reserved")})
			},
		},
		knownCase{
			command: "neighbour_reserves.py tensorflow", environment: "tensorflow222", capacity: "8G", kind: "oom", root: "other_process",
			screen: []string{`that TensorFlow reserved`, `TF_FORCE_GPU_ALLOW_GROWTH=true`}, notOnScreen: []string{`XLA_`, `another GPU`},
			cures: []string{"tensorflow_memory_growth"}, check: wantNamed,
		},
		knownCase{
			command: "neighbour_reserves.py torch", capacity: "8G", kind: "oom", root: "other_process", atLine: true,
			screen: []string{`that PyTorch reserved`, `empty_cache`}, cures: []string{"empty_other_cache"}, check: wantNamed,
		},
		knownCase{
			command: "ranks_share_one_gpu.py", capacity: "4G", devices: 3, kind: "oom", root: "other_process", atLine: true,
			screen: []string{`2 other processes`, `each used 1\.5 GiB`}, notOnScreen: []string{`Stop that`}, cures: []string{"one_gpu_per_rank"},
		},
		knownCase{
			command: "stray_context_from_thread.py", capacity: "8G", devices: 2, kind: "stray_context", atLine: true,
			screen: []string{`works on device 1, but this line made a context on device 0, which takes 256 MiB`},
			cures:  []string{"set_device_in_thread", "hide_other_gpus"},
		},
		knownCase{command: "stray_context_from_scalar.py early", capacity: "8G", devices: 2, kind: "stray_context", atLine: true, cures: []string{"set_device_first"}},
		knownCase{command: "stray_context_from_scalar.py late", capacity: "8G", devices: 2, kind: "stray_context", atLine: true, cures: []string{"use_own_device"}},
		// PyTorch also makes a context on the third device, at the first copy between the other two.
		knownCase{command: "stray_context_from_scalar.py split", capacity: "8G", devices: 3},
		knownCase{command: "driver_memory_grows.py", capacity: "8G", flags: []string{"--lossless"}, kind: "unexplained_growth", cures: []string{"reuse_driver_resources"}},
		knownCase{command: "frees_twice.py", capacity: "8G", kind: "invalid_free", atLine: true, cures: []string{"check_freed_pointer"}},
	)
}

// wantNamed checks that the only neighbor is the process that printed its PID.
func wantNamed(r *result, d document) {
	r.t.Helper()
	others := d.Answer.Evidence.OtherProcesses
	if len(others) != 1 || others[0].PID != r.printed("pid") || !others[0].Traced {
		r.t.Fatalf("the other processes are %+v, want only %d", others, r.printed("pid"))
	}
	wantMatches(r.t, "the first screen", r.firstScreen(), fmt.Sprintf(`Process %d \(python`, others[0].PID))
}

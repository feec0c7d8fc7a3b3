//go:build frameworks

package e2e

import (
	"path/filepath"
	"slices"
)

func init() {
	addCases(
		knownCase{
			command: "graphs_captured_smallest_first.py", capacity: "8G", kind: "oom", root: "fragmentation", atLine: true,
			screen:      []string{`A CUDA graph's pool holds 4\.\d+ GiB`, `Capture the largest graph first`},
			notOnScreen: []string{`expandable`, `object leak`},
			check:       cacheIs("graph_pool", "capture_largest_first", "fewer_graphs"),
			cures:       []string{"capture_largest_first", "fewer_graphs"},
		},
		knownCase{
			command: "graphs_captured_smallest_first.py apart", environment: "torch211", capacity: "8G", kind: "oom", root: "fragmentation", atLine: true,
			screen: []string{`The pools of 16 CUDA graphs hold 4\.\d+ GiB`},
			check:  cacheIs("graph_pool", "share_graph_pool", "fewer_graphs"), cures: []string{"share_graph_pool"},
		},
		knownCase{
			command: "mem_pool_keeps_cache.py", capacity: "8G", kind: "oom", root: "fragmentation", atLine: true,
			screen: []string{`5\.0 GiB is cached in a private pool`},
			check:  cacheIs("mem_pool", "release_mem_pool"), cures: []string{"release_mem_pool"},
		},
		knownCase{
			command: "record_stream_defers_reuse.py", capacity: "3G", kind: "oom", root: "fragmentation", atLine: true,
			screen: []string{`2\.38 GiB from this line was freed, but could not be used again yet`}, notOnScreen: []string{`expandable`, `batch size`},
			check: cacheIs("deferred", "drop_record_stream"), cures: []string{"drop_record_stream"},
		},
		knownCase{
			command: "record_stream_defers_reuse.py", capacity: "8G", flags: []string{"--no-holders"}, kind: "cache_growth", atLine: true,
			screen: []string{`2\.88 GiB from this line was freed`}, check: adviceIs("drop_record_stream"),
		},
		knownCase{
			command: "new_streams_strand_cache.py", capacity: "24G", kind: "cache_growth", atLine: true,
			screen: []string{`reserved 13 GiB, and at most 2\.0 GiB was in use`, `12 GiB is cached on 24 streams`}, notOnScreen: []string{`2\d(\.\d)? GiB free`},
			check: wantCacheOnStreams, cures: []string{"reuse_streams"},
		},
		knownCase{
			command: "new_streams_strand_cache.py expandable", environment: "torch25", capacity: "24G", kind: "cache_growth", atLine: true,
			notOnScreen: []string{`expandable_segments`}, check: wantCacheOnStreams,
		},
		// The results do grow, so that small leak remains.
		knownCase{
			command: "split_limit_strands_blocks.py", capacity: "24G", kind: "cache_growth", atLine: true,
			screen: []string{`3\.0\d? GiB is stranded`, `Remove max_split_size_mb`}, notOnScreen: []string{`expandable_segments`},
			check: cacheIs("split_limit", "drop_split_limit", "empty_cache"), cures: []string{"drop_split_limit"}, remains: "leak",
		},
		knownCase{
			command: "small_results_split_cache.py torch", capacity: "8G", kind: "oom", root: "fragmentation", atLine: true,
			screen: []string{`pieces of at most 496 MiB`, `because of 11 blocks`, `results\[\*\]`, `expandable_segments:True may help`},
			check:  adviceIs("expandable_segments", "long_lived_first"), cures: []string{"expandable_segments"},
		},
		knownCase{
			command: "small_results_split_cache.py cupy", environment: "cupy143", capacity: "8G", kind: "oom", root: "fragmentation", atLine: true,
			screen: []string{`MemoryAsyncPool`}, cures: []string{"async_allocator"},
		},
		knownCase{
			command: "small_results_split_cache.py jax", environment: "jax012", capacity: "8G", kind: "oom", root: "fragmentation", atLine: true,
			screen: []string{`XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async`}, notOnScreen: []string{`TF_GPU`}, cures: []string{"long_lived_first"},
		},
		knownCase{
			command: "library_needs_memory.py torch", capacity: "8G", kind: "oom", root: "fragmentation", atLine: true,
			screen: []string{`PyTorch keeps 6\.0 GiB cached for its own use`}, check: adviceIs("empty_cache"), cures: []string{"empty_cache"},
		},
		knownCase{
			command: "library_needs_memory.py jax", environment: "jax012", capacity: "8G", kind: "oom", root: "fragmentation",
			screen: []string{`JAX keeps 5\.9\d? GiB cached`, `XLA_PYTHON_CLIENT_PREALLOCATE=false`}, cures: []string{"reserve_on_demand"},
		},
		knownCase{command: "varying_lengths.py", capacity: "24G", notOnScreen: []string{`cache grew`, `fragment`}},
		knownCase{
			command: "varying_lengths.py ascending", capacity: "24G", kind: "cache_growth", atLine: true,
			screen: []string{`too small for later requests`}, check: adviceIs("expandable_segments", "empty_cache"),
		},
	)
}

// cacheIs checks the reason and the advice of the finding about the cache, and its bytes against the program's own count.
func cacheIs(reason string, codes ...string) func(*result, document) {
	return func(r *result, d document) {
		r.t.Helper()
		adviceIs(codes...)(r, d)
		about := slices.DeleteFunc(d.Findings, func(f finding) bool { return f.Evidence.Cache.Reason == "" })
		if len(about) != 1 {
			r.t.Fatalf("%d findings are about the cache, want 1: %+v", len(about), about)
		}
		r.job.wantEqual("the reason", about[0].Evidence.Cache.Reason, reason)
		wantNear(r, "the cached bytes", about[0].Evidence.Cache.ReasonBytes, r.printed("cached"))
	}
}

// wantCacheOnStreams also checks that the profile has every cached byte under the line that made its arena.
func wantCacheOnStreams(r *result, d document) {
	r.t.Helper()
	cacheIs("streams", "reuse_streams", "empty_cache")(r, d)
	cached, streams := r.heap.at("[cached by PyTorch]"), map[string]bool{}
	r.job.wantEqual("the cache in the profile", inUse(cached), r.printed("cached"))
	for _, s := range cached {
		frames := s.pythonFrames()
		if len(frames) == 0 || filepath.Base(frames[0].File) != "new_streams_strand_cache.py" {
			r.t.Fatalf("cached bytes have the stack %q", s.functions())
		}
		if frames[0].Function == "sync" {
			streams[s.label("stream")] = true
		}
	}
	r.job.wantEqual("the number of streams", len(streams), 24)
}

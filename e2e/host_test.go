package e2e

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"syscall"
	"testing"
)

// hostHeaps has the library that is preloaded for each allocator.
var hostHeaps = map[string]string{"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}

func onEachHeap(t *testing.T, body func(t *testing.T, j *job)) {
	eachShimCase(t, keys(hostHeaps), func(t *testing.T, j *job, name string) {
		j.varies, j.flags = true, []string{"--host"}
		if hostHeaps[name] != "" {
			j.setenv("LD_PRELOAD", needCompilersLibrary(t, hostHeaps[name]))
		}
		body(t, j)
	})
}

// under returns the bytes in use of the samples that have a function on their stack.
func (p *heapProfile) under(function string) int64 {
	return inUse(slices.DeleteFunc(p.samples(), func(s sample) bool { return !slices.Contains(s.functions(), function) }))
}

// wantAbout takes the tolerance as a share of what is wanted. For 200 MiB, the error of sampling is 5%, so 0.25 is five times that.
func wantAbout(t testing.TB, what string, got, want int64, tolerance float64) {
	t.Helper()
	if math.Abs(float64(got-want)) > tolerance*float64(want) {
		t.Errorf("%s is %d, want %d within %.0f%%", what, got, want, 100*tolerance)
	}
}

// wantHostLeak checks that the answer's first cause has what the program has kept, and that an innocent function is not blamed.
func (r *result) wantHostLeak(innocent string) hostCause {
	r.t.Helper()
	answer, kept := r.document().Answer, r.printed("kept")
	if answer == nil || answer.Kind != "host_growth" || len(answer.HostCauses) == 0 {
		r.t.Fatalf("the answer is %+v, want host_growth with its causes", answer)
	}
	r.wantNoStderr("too low.*")
	wantAbout(r.t, "the first cause", answer.HostCauses[0].Bytes, kept, 0.25)
	var share float64
	for _, c := range answer.HostCauses {
		if slices.ContainsFunc(c.Stack, func(f frame) bool { return f.Function == innocent }) {
			share += c.Share
		}
	}
	if held := r.profile("host").under(innocent); share >= 0.05 || 20*held >= kept {
		r.t.Errorf("%s gets %.2f of the growth, and holds %d bytes", innocent, share, held)
	}
	return answer.HostCauses[0]
}

func TestHostLeakInC(t *testing.T) {
	onEachHeap(t, func(t *testing.T, j *job) {
		r := j.run(program("host"), "leak")
		j.wantEqual("the function", r.wantHostLeak("make_temporaries").Stack[0].Function, "keep_records")
		r.wantStderr(`Sampling\s+explains\s+about\s+\d+%`, `keep_records  host\.cc:\d+`, `-lines \S+/host\.pb\.gz`)
		host := r.profile("host")
		wantAbout(t, "the profile's bytes", host.under("keep_records"), r.printed("kept"), 0.25)
		wantAbout(t, "its blocks", total(host.at("keep_records")).InUseObjects, r.printed("kept")/120, 0.25)
		j.wantEqual("the exported profile", j.exported("host.pb.gz", "--profile", "host", j.out).byStack(), host.byStack())
		j.wantEqual("the GPU's profile", r.heap.under("keep_records"), int64(0))
	})
}

func TestEveryWayToAllocateOnTheHostCountsOnce(t *testing.T) {
	onEachHeap(t, func(t *testing.T, j *job) {
		r := j.run(program("host"), "ways")
		host, ways := r.profile("host"), regexp.MustCompile(`way (\w+)`).FindAllStringSubmatch(r.stdout, -1)
		for _, way := range ways {
			wantAbout(t, "what "+way[1]+" keeps", host.under("keeps_"+way[1]), r.printed("kept"), 0.15)
			j.wantEqual("what is left of "+way[1], host.under("frees_"+way[1]), int64(0))
		}
		// What an allocator maps for its own heap must not count again.
		wantAbout(t, "the total", inUse(host.samples()), int64(len(ways))*r.printed("kept"), 0.05)
		wantAbout(t, "the mappings", inUse(host.where("allocator=mmap")), 2*r.printed("kept"), 0.15)
	})
}

func TestSamplingSurvivesForksBesideThreads(t *testing.T) {
	onEachHeap(t, func(t *testing.T, j *job) {
		r := j.run(program("host"), "forks")
		wantAbout(t, "the threads' blocks", r.profile("host").under("keep_in_thread"), r.printed("threads"), 1e-6)
		wantAbout(t, "the children's blocks", r.profile("host").under("keep_in_child"), r.printed("children"), 1e-6)
		j.wantEqual("what is left of the temporaries", r.profile("host").under("churn"), int64(0))
	})
}

// The program itself checks its results, errno and exceptions.
func TestSamplingLeavesFailuresAndSmallStacksAlone(t *testing.T) {
	onEachHeap(t, func(t *testing.T, j *job) {
		r := j.run(program("host"), "failures")
		wantAbout(t, "the block", r.profile("host").under("keep_on_small_stack"), r.printed("kept"), 1e-6)
		if all := inUse(r.profile("host").samples()); all > 3*r.printed("kept") {
			t.Errorf("%d bytes are in use, so a failed call was counted", all)
		}
	})
}

func TestSampledProgramOutlivesVramprof(t *testing.T) {
	onEachHeap(t, func(t *testing.T, j *job) {
		j.flags = append(j.flags, "--listen", "0")
		p := j.start(program("host"), "busy")
		p.awaitOutput("busy")
		wantAbout(t, "the served profile", p.asServer().profile("host").under("keep_in_thread"), 16*mib, 1e-6)
		freeze(p)
		p.send("\n")
		p.signal(syscall.SIGKILL)
		p.exit()
		j.await("the program to finish", func() bool { return matches(p.stdout(), "kept") })
	})
}

func TestHostMemoryNeedsTheFlagAndTheShim(t *testing.T) {
	eachShimCase(t, []string{"run"}, func(t *testing.T, j *job, _ string) {
		for _, flag := range []string{"--source=ebpf", "--sudo"} {
			_, stderr := j.invoke(125, "run", "--host", flag, "--", "true")
			wantMatches(t, "the error", stderr, "--host needs the shim")
		}
		j.varies, j.flags = true, []string{"--listen", "0"}
		p := j.start(program("host"), "busy")
		p.awaitOutput("busy")
		status, body := p.asServer().ask("/debug/pprof/host")
		j.wantEqual("the status", status, http.StatusConflict)
		p.closeStdin()
		j.wantEqual("whether there is a host profile", p.wait().profile("host") != nil, false)
		_, stderr := j.invoke(1, "export", "--profile", "host", "-o", "host.pb.gz", j.out)
		for _, text := range []string{body, stderr} {
			wantMatches(t, "the error", text, "not sampled.*run --host")
		}
	})
}

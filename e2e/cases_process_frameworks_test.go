//go:build frameworks

package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func init() {
	addCases(
		knownCase{
			command: "not_a_leak_pinned_cache.py", capacity: "8G",
			screen: []string{`0 B in use, and 1.5 GiB free in PyTorch's pinned cache`},
			check: func(r *result, d document) {
				r.wantPinned(d, 0, r.printed("pinned"))
				stdout, _ := r.job.invoke(1, "check", "--no-unfreed", r.job.out) // for the workspace of cuBLAS
				r.job.wantEqual("whether check blames pinned memory", matches(stdout, `pinned (host )?memory`), false)
			},
		},
		// Blocking copies are the fix.
		knownCase{command: "not_a_leak_pinned_cache.py blocking", capacity: "8G", notOnScreen: []string{`pinned cache`}},
		knownCase{
			command: "pinned_loader.py", capacity: "8G",
			check: func(r *result, d document) { r.wantPinned(d, r.printed("used"), r.printed("pinned")) },
		},
		knownCase{
			command: "pinned_loader.py leak", capacity: "8G", kind: "leak", atLine: true,
			screen: []string{`seen\[\*\]`, `pinned host memory`}, notOnScreen: []string{`move it to the CPU`},
			check: func(r *result, d document) { r.wantPinned(d, r.printed("used"), r.printed("pinned")) },
			cures: []string{"reuse_pinned_buffer"},
		},
	)
}

// wantPinned checks the JSON report and the profile.
func (r *result) wantPinned(d document, used, all int64) {
	r.t.Helper()
	want := []int64{used, all - used}
	if len(d.Pinned) != 1 {
		r.t.Fatalf("the pinned memory is %v, want that of one process", d.Pinned)
	}
	r.job.wantEqual("the pinned bytes in use and cached", []int64{d.Pinned[0].Used, d.Pinned[0].Cached}, want)
	cached := r.pinned.where("state=cached")
	r.job.wantEqual("those of the profile", []int64{inUse(r.pinned.where("state=used")), held(cached)["[cached by PyTorch]"]}, want)
}

func TestPinnedBlocksOfNativeCodeAreInUse(t *testing.T) {
	t.Parallel()
	for i, c := range [][]string{{"torch25"}, {"torch211", "--no-holders"}, {"torch216", "--no-holders"}} {
		t.Run(strings.Join(c, "_"), func(t *testing.T) {
			t.Parallel()
			j := newJob(t, sources[i%len(sources)])
			j.flags = c[1:]
			r := j.start(append(j.inEnvironment(c[0], "python"), workload(t, "torch_pinned.py"))...).wait().wantStatus(0)
			r.wantPinned(r.document(), r.printed("used"), r.printed("pinned"))
			r.wantNoStderr(`could not read`)
		})
	}
}

// No thread waits for these readings.
func TestPinnedCacheOfARunningProcess(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		p := j.spawn(j.command(append(j.inEnvironment("torch216", "python"), workload(t, "torch_pinned.py"), "wait")...))
		p.awaitOutput("ready")
		web := j.attach(p.cmd.Process.Pid, "--listen", "0").asServer()
		p.send("\n")
		p.awaitOutput("done")
		used, all := j.printed(p.stdout(), "used"), j.printed(p.stdout(), "pinned")
		j.await("the cache to show", func() bool {
			now := web.profile("pinned")
			return inUse(now.where("state=used")) == used && inUse(now.where("state=cached")) == all-used
		})
		p.signal(syscall.SIGKILL)
		r := web.wait()
		r.wantPinned(r.document(), used, all)
	})
}

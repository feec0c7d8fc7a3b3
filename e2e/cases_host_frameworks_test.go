//go:build frameworks

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func init() {
	sampled := []string{"--host"}
	// names checks the first cause: the comment at the end of its line, and its holder.
	names := func(comment, holder string) func(*result, document) {
		return func(r *result, _ document) { r.wantHostLeak("innocent").want(r.job, comment, holder) }
	}
	addCases(
		knownCase{command: "host_memory_grows.py pinned", capacity: "8G", kind: "host_growth", atLine: true, cures: []string{"reuse_pinned_buffer"}},
		knownCase{
			command: "host_memory_grows.py plain", capacity: "8G", kind: "host_growth", screen: []string{"vramprof run --host"},
			cures: []string{"profile_host_memory"}, cureFlags: sampled, remains: "host_growth",
			checkCure: func(_, after *result, _ advice) { after.document().Answer.HostCauses[0].want(after.job, "# plain", "") },
		},
		knownCase{
			command: "host_memory_grows.py holes", capacity: "8G", flags: sampled, kind: "host_growth", cures: []string{"trim_host_heap"},
			screen: []string{`explains about \d%`}, notOnScreen: []string{"Look for what keeps"},
		},
		knownCase{command: "host_leak.py arrays", capacity: "8G", flags: sampled, kind: "host_growth", check: names("# arrays", "")},
		knownCase{command: "host_leak.py objects", capacity: "8G", flags: sampled, kind: "host_growth", check: names("", "history"), cures: []string{"keep_less_on_host"}},
		knownCase{command: "host_leak.py graphs", capacity: "8G", flags: sampled, kind: "host_growth", check: names("# graphs", "total"), cures: []string{"detach_summed_loss"}},
	)
}

func (c hostCause) want(j *job, comment, holder string) {
	j.t.Helper()
	j.wantEqual("the holder", c.Holder, holder)
	for _, f := range c.Stack {
		if strings.HasPrefix(filepath.Base(f.File), "host_") && strings.HasSuffix(strings.Split(contents(f.File), "\n")[f.Line-1], comment) {
			return
		}
	}
	if comment != "" {
		j.t.Errorf("no line of the cause ends with %q: %+v", comment, c.Stack)
	}
}

func TestHostLeakInJulia(t *testing.T) {
	eachShimCase(t, []string{"julia110 1", "julia112 4", "julia112 2 clear"}, func(t *testing.T, j *job, name string) {
		words := strings.Fields(name)
		j.keepUser()
		j.varies, j.flags = true, []string{"--host"}
		julia := filepath.Join(testenv.CondaEnv(t, words[0]), "bin", "julia")
		r := j.run(append([]string{julia, "--threads", words[1], example(t, "../testdata/julia/host_leak.jl")}, words[2:]...)...)
		if len(words) == 2 {
			r.wantHostLeak("innocent").want(j, "# ALLOCATES", "")
		}
		wantAbout(t, "the profile's bytes", r.profile("host").under("log_messages"), r.printed("kept"), 0.25)
	})
}

func TestSamplingUnderOtherGlibcs(t *testing.T) {
	eachShimCase(t, glibcVersions, func(t *testing.T, j *job, version string) {
		j.unsetenv("LD_LIBRARY_PATH")
		j.varies, j.flags = true, []string{"--host"}
		r := j.run(compileShimCase(j, "gcc", "heap.c", flagsForGlibc(j, version)...))
		r.wantNoStderr("too low.*")
		wantAbout(t, "what is kept", r.profile("host").under("keep"), r.printed("kept"), 0.25)
		j.wantEqual("what is left of the rest", r.profile("host").under("release"), int64(0))
	})
}

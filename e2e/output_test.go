package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestProfileFollowsGosHeapProfile(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		r := j.run(program("leak"))
		for _, p := range []*heapProfile{r.heap, r.pinned} {
			layout := fmt.Sprintf("default %s, period %s/%s,", p.DefaultSampleType, p.PeriodType.Type, p.PeriodType.Unit)
			for _, value := range p.SampleType {
				layout += " " + value.Type + "/" + value.Unit
			}
			const want = "default inuse_space, period space/bytes, " +
				"alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes"
			if layout != want || p.TimeNanos == 0 {
				t.Errorf("a profile at time %d has %s", p.TimeNanos, layout)
			}
			for _, m := range p.Mapping {
				if !m.HasFunctions {
					t.Errorf("pprof would look for names in %s", m.File)
				}
			}
		}
	})
}

func TestLabels(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		s := j.run(program("leak")).heap.only(t, "build_attention_mask")
		host, err := os.Hostname()
		must(t, err)
		want := map[string][]string{
			"state": {"used"}, "allocator": {"cuda"}, "kind": {"linear"}, "device": {"0"},
			"gpu_uuid": {simulatedUUID(0)}, "host": {host}, "process": {"leak"},
		}
		for a := range j.expected() {
			want["pid"] = []string{a.PID}
		}
		for name, value := range want {
			if diff := cmp.Diff(value, s.Label[name]); diff != "" {
				t.Errorf("the label %s differs (-want +got):\n%s", name, diff)
			}
		}
		if diff := cmp.Diff([]int64{4 << 20}, s.NumLabel["bytes"]); diff != "" {
			t.Errorf("the label bytes is not one object's size:\n%s", diff)
		}
	})
}

func TestOneCallPathIsOneStackAcrossRuns(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		first := j.run(program("leak"))
		j.out = "second"
		j.run(program("leak"))
		must(t, os.WriteFile(j.path("merged"), pprof(t, "-proto", j.path("out/heap.pb.gz"), j.path("second/heap.pb.gz")), 0o644))
		if got, want := len(readProfile(t, j.path("merged")).Location), len(first.heap.Location); got != want {
			t.Errorf("two runs merge into %d locations, and one has %d", got, want)
		}
	})
}

func TestSummary(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.out = "my profiles"
		r := j.run(j.copy(program("leak"), "leak"))
		r.wantStderr(
			`(?i)vramprof: .*`+j.source.name,
			`Peak on device \d+: \d+ MiB used`,
			`leak in leak \d+, device \d+\n(  \S.*\n)+ +build_attention_mask  leak\.c:\d+\n +handle_request`,
			`400 MiB in 100 blocks: build_attention_mask  leak\.c:\d+\n`)
		r.wantInReport(
			`\d+ +leak +\d+ \(.*\) +592 MiB +620,756,992 `,
			`592 MiB of GPU memory was in use at the end, in 106 blocks`,
			`\d+ +leak +pinned host memory +2\.0 MiB`)
		if r.stdout != "served 100 requests\n" {
			t.Errorf("standard output is %q", r.stdout)
		}

		// The command works as pasted, and needs nothing but the profile.
		must(t, os.Remove(j.path("leak")))
		pasted := regexp.MustCompile(`go tool pprof (.*) '(.*heap.pb.gz)'\n`).FindStringSubmatch(r.stderr)
		if pasted == nil {
			t.Fatal("the summary has no pprof command")
		}
		top := pprof(t, append(strings.Fields(pasted[1]), j.path(pasted[2]))...)
		wantMatches(t, "pprof's output", string(top), `cum%\n +400MB .* build_attention_mask .*leak\.c:\d+\n`)
	})
}

func TestNoCUDAIsAWarning(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		r := j.run("true")
		r.wantStderr("warning: no CUDA call was seen, and no process loaded a CUDA library")
		wantMatches(t, "the profile's comments", r.comments(), "no CUDA call was seen")
	})
}

func TestHeapIsWrittenWhileProgramRuns(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		p := j.start(program("tree"), "pauses")
		for _, held := range []int64{1 << 20, 2 << 20} {
			var last os.FileInfo
			j.await(fmt.Sprintf("heap.pb.gz to show %d bytes", held), func() bool {
				file, err := os.Stat(j.path("out/heap.pb.gz"))
				if err != nil || last != nil && file.ModTime().Equal(last.ModTime()) {
					return false
				}
				last = file
				return total(readProfile(t, j.path("out/heap.pb.gz")).handedOut()).InUseBytes == held
			})
			p.send("\n")
		}
		p.wait().wantStatus(0).wantExact()
	})
}

func TestDefaultFolder(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.out = ""
		p := j.start(program("tree"), "pauses")
		j.out = "vramprof-tree-" + p.awaitOutput(`holding (\d+)`)[1]
		p.wait().wantStatus(0).wantExact()
		if hidden, _ := filepath.Glob(j.path(j.out, ".*")); hidden != nil {
			t.Errorf("%q were left behind", hidden)
		}
	})
}

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// recordRounds records the program rounds into a folder.
func (j *job) recordRounds(dir string, rounds int, command ...string) {
	j.t.Helper()
	j.out = dir
	p := j.start(command...)
	p.send(strings.Repeat("\n", rounds))
	p.wait().wantStatus(0)
}

// awaitRecorded reads a recording in progress until it has so many bytes in
// use, and returns its length in seconds.
func (j *job) awaitRecorded(bytes int64) float64 {
	var report document
	j.await(fmt.Sprint("a recording of ", bytes, " bytes"), func() bool {
		text, _ := j.command(vramprof(), "report", "--format", "json", j.out).Output()
		return json.Unmarshal(text, &report) == nil && len(report.Devices) == 1 && report.Devices[0].End.Used == bytes
	})
	return report.Recordings[0].Seconds
}

func TestGrowthBetweenTwoMoments(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		p := j.start(program("rounds"))
		var times []string
		for round := range int64(2) {
			p.send("\n")
			times = append(times, fmt.Sprintf("%.9f", j.awaitRecorded((64+20*(round+1))<<20)))
		}
		_, warning := j.invoke(0, "export", "-o", "early.pb.gz", "out")
		wantMatches(t, "export's warning", warning, "still being written")
		p.send("\n")
		p.wait().wantStatus(0)

		j.exported("before.pb.gz", "--at", times[0], "out")
		j.exported("after.pb.gz", "--at", times[1]+"s", "out/run.vram")
		top := string(pprof(t, "-top", "-nodefraction=0", "-diff_base", j.path("before.pb.gz"), j.path("after.pb.gz")))
		wantMatches(t, "pprof's difference", top, `(?m)^ +20MB .* keep_result$`)
		if matches(top, "use_scratch|load_weights|context") {
			t.Errorf("the difference has more than the leak:\n%s", top)
		}
		growth := j.exported("growth.pb.gz", "--since", times[0], "out")
		want := map[string]counts{"keep_result": {40, 40 << 20, 40, 40 << 20}, "use_scratch": {40, 320 << 20, 0, 0}}
		for leaf, counted := range want {
			if got := total(growth.at(leaf)); got != counted {
				t.Errorf("%s grew by %v, want %v", leaf, got, counted)
			}
		}
		if len(growth.at("load_weights")) > 0 {
			t.Error("the weights are in the growth")
		}
	})
}

func TestRecordingAloneGivesTheProfiles(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		app := j.copy(program("rounds"), "app")
		j.recordRounds("out", 1, app)
		must(t, os.Remove(app))
		j.copy(j.path("out", "run.vram"), "moved/run.vram")
		for at, file := range map[string]string{"end": "heap.pb.gz", "peak": "peak.pb.gz"} {
			written := readProfile(t, j.path("out", file))
			if diff := cmp.Diff(written.byStack(), j.exported(file, "--at", at, "moved").byStack()); diff != "" {
				t.Errorf("--at %s (-run +export):\n%s", at, diff)
			}
		}
		if got := total(j.exported("peak.pb.gz", "--at", "peak", "moved").handedOut()).InUseBytes; got != 92<<20 {
			t.Errorf("the peak is %d bytes", got)
		}
		var functions []string
		for _, s := range j.exported("all.pb.gz", "--frames", "all", "moved").handedOut() {
			functions = append(functions, strings.Join(s.functions(), " "))
		}
		wantMatches(t, "the whole stacks", strings.Join(functions, "\n"), "cudaMalloc keep_result main")
	})
}

func TestSeveralRecordings(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		for rank, rounds := range []int{1, 3} {
			j.setenv("RANK", fmt.Sprint(rank))
			j.recordRounds(fmt.Sprint("rank", rank), rounds, program("rounds"))
		}
		byRank := map[string]int64{}
		for _, s := range j.exported("both.pb.gz", "rank0", "rank1").at("keep_result") {
			byRank[s.label("rank")] += s.counts().InUseBytes
		}
		if diff := cmp.Diff(map[string]int64{"0": 20 << 20, "1": 60 << 20}, byRank); diff != "" {
			t.Error(diff)
		}
		text, _ := j.invoke(0, "report", "rank0", "rank1")
		wantMatches(t, "the report", text, `leak in rounds \d+, rank 1`, `leak in rounds \d+, rank 0`, "peaks are approximate")

		text, _ = j.invoke(0, "diff", "rank0", "rank1")
		wantMatches(t, "the difference", text, `Peak: 92 MiB before, 132 MiB after`, `\+40 MiB: 60 MiB in 60 blocks, was 20 MiB in 20 blocks\n +keep_result`)
		if matches(text, "load_weights|use_scratch") {
			t.Errorf("the difference has stacks that did not change:\n%s", text)
		}
		d := j.difference("rank0", "rank1")
		j.wantEqual("the peaks", []int64{d.Before.Bytes, d.After.Bytes}, []int64{92 * mib, 132 * mib})
		j.wantEqual("the function that differs", d.Stacks[0].Stack[0].Function, "keep_result")
	})
}

func TestCheck(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.recordRounds("leaky", 2, program("rounds"))
		j.recordRounds("sound", 2, program("rounds"), "fixed")
		j.recordRounds("idle", 0, "true")
		recording := contents(j.path("sound", "run.vram"))
		j.write("cut.vram", recording[:len(recording)-1])
		for _, c := range []struct {
			args   string
			status int
			says   string
		}{
			{"leaky", 1, `(?s)FAIL: leak.*keep_result`},
			{"--no-leaks sound", 0, "PASS: no leak found"},
			{"--no-leaks sound leaky", 1, "FAIL: leak"},
			{"--no-leaks --ignore keep_res leaky", 0, "PASS"},
			{"--no-unfreed sound", 1, `(?s)64 MiB in 1 block of device memory was left at exit.*load_weights`},
			{"--no-unfreed --ignore load_weights sound", 0, "PASS"},
			{"--max-peak 72M sound", 0, "75,497,472 bytes"},
			{"--max-peak 75497471 sound", 1, "above the limit"},
			{"--max-peak 72MB sound", 1, "72,000,000"},
			{"--max-peak 8M --ignore load_weights sound", 0, "PASS"},
			{"--max-peak 8 sound", 2, "ambiguous"},
			{"--max-reserved 72M sound", 0, "PASS: the reserved memory .*75,497,472 bytes"},
			{"--max-reserved 71M --ignore load_weights sound", 1, "FAIL: the reserved memory .* above the limit"},
			{"--max-reserved 8 sound", 2, "--max-reserved: .*ambiguous"},
			{"--max-peak 1G --no-unfreed sound", 1, `\AFAIL: (?s:.*)\nPASS: `},
			{"--no-oom sound", 0, `\APASS: no allocation ran out of memory\n\z`},
			{"--no-oom leaky", 0, `\APASS: .*\nnote: leak in rounds`},
			{"--no-oom idle", 2, `\ACANNOT TELL: `},
			{"--ignore-category workspace leaky", 1, "FAIL: leak"},
			{"--ignore-category Workspace,other leaky", 0, "PASS: no leak found; that leaves out a leak that is ignored"},
			{"--no-unfreed --ignore-category other sound", 0, "leaves out 64 MiB that is ignored"},
			{"--ignore-category weights sound", 2, `no category "weights".* parameters, `},
			{"--ignore-category parameters,activations,gradients,optimizer,temporaries,kv_cache,workspace,other sound", 2, "could not fail"},
			{"--ignore ( sound", 2, "--ignore"},
			{"--ignore .* leaky", 2, "could not fail"},
			{"idle", 2, "no CUDA call was seen"},
			{"cut.vram", 2, "cut short|ends before its first record"},
			{"missing", 2, "missing does not exist"},
		} {
			stdout, stderr := j.invoke(c.status, append([]string{"check"}, strings.Fields(c.args)...)...)
			wantMatches(t, "the output of check "+c.args, stdout+stderr, c.says)
		}
	})
}

func TestCheckSaysThatARunRanOutOfMemory(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		needSimulator(t)
		for status, says := range []string{"the run had an out-of-memory error", "the run died of an out-of-memory error"} {
			j.out = fmt.Sprint("status", status)
			j.start("sh", "-c", fmt.Sprintf(`"$0" shortage; exit %d`, status), program("answers")).wait().wantStatus(status)
			text, _ := j.invoke(0, "check", j.out)
			wantMatches(t, "the check", text, "PASS: no leak found, but "+says+"\nnote: out of memory in ", "add --no-oom")
			text, _ = j.invoke(1, "check", "--no-oom", "--ignore", "ask_for", j.out)
			wantMatches(t, "the check", text, "(?m)^FAIL: out of memory in ", "What to do: ")
		}
	})
}

func TestBadRequestsForARecording(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.recordRounds("out", 1, program("rounds"))
		recording := contents(j.path("out", "run.vram"))
		j.write("damaged", recording[:40]+"????"+recording[44:])
		j.write("newer", "vramprof\x09\x00\x00\x00")
		for args, says := range map[string]string{
			"report":                             "name a folder",
			"report damaged":                     "damaged after byte 12",
			"report newer":                       "use a newer vramprof",
			"report out/heap.pb.gz":              "not a vramprof recording",
			"report out out/run.vram":            "count twice",
			"report --format yaml out":           "text, json or html",
			"report -o out/run.vram out":         "is a recording",
			"export out":                         "needs -o",
			"export -o p --at oom out":           "no allocation ran out of memory",
			"export -o p --at 1:30 out":          "ambiguous",
			"export -o p --at 1d out":            "after the end",
			"export -o p --at 0 --since 1ms out": "is after the moment",
			"export -o p --layer torch out":      "default or driver",
			"report --all-findings out":          "only for JSON",
			"diff --format html out out":         "must be text or json",
			"diff out":                           "two recordings",
		} {
			_, stderr := j.invoke(1, strings.Fields(args)...)
			wantMatches(t, "the error of "+args, stderr, says)
		}
		if contents(j.path("out", "run.vram")) != recording {
			t.Error("the recording has changed")
		}
	})
}

func TestRecordingSurvivesAKill(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.varies = true
		p := j.start(program("rounds"))
		p.send("\n")
		j.awaitRecorded(84 << 20)
		p.signal(syscall.SIGKILL)
		p.exit()
		text, _ := j.invoke(0, "report", "out")
		wantMatches(t, "the report", text, "84 MiB of GPU memory", "incomplete: the recording stops")
	})
}

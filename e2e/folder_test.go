package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

// wantSuggestionsToWork runs or checks each command at the end of the summary.
func (r *result) wantSuggestionsToWork() {
	r.t.Helper()
	match := regexp.MustCompile(`vramprof report (\S+)\n  xdg-open (\S+)\n  go tool pprof -top -lines (\S+)\n`).FindStringSubmatch(r.stderr)
	if match == nil {
		r.t.Fatal("the summary suggests no commands")
	}
	if text, _ := r.job.invoke(0, "report", match[1]); strings.Contains(text, "incomplete") {
		r.t.Errorf("the report says:\n%s", text)
	}
	wantMatches(r.t, "the page", contents(r.job.path(match[2])), "(?i)<!doctype html>")
	pprof(r.t, "-top", "-lines", r.job.path(match[3]))
}

// tidy runs a script between two leaks of a service, once the first is in the folder.
func (j *job) tidy(s *service, recorded int64, script string) {
	j.t.Helper()
	s.order("l")
	j.awaitRecorded(recorded + serviceRound)
	// The first profiles are new files, which would race with rm -r.
	j.await("the profiles", func() bool { return contents(j.path(j.out, "peak.pb.gz")) != "" })
	cmd := j.command("sh", "-ec", script)
	if output, err := cmd.CombinedOutput(); err != nil {
		j.t.Fatalf("%s: %v: %s", script, err, output)
	}
	s.order("l")
}

func (r *result) wantWholeRecording() {
	r.t.Helper()
	r.wantStatus(0).wantSuggestionsToWork()
	r.job.wantEqual("the recorded leak", inUse(r.job.exported("end.pb.gz", r.job.out).at("keep_result")), 2*serviceRound)
}

// As a job's own rm does, this one may meet a profile that is being replaced.
const removeOut = "rm -rf out 2>/dev/null || rm -rf out"

var tidyings = map[string]string{
	"emptied": "rm out/*", "remade": removeOut + "; mkdir out", "removed": removeOut, "renamed": "mv out old", "truncated": ": >out/run.vram",
}

func TestResultsSurviveATidyJob(t *testing.T) {
	eachCase(t, keys(tidyings), func(_ *testing.T, j *job, name string) {
		s := j.start(program("service")).asService()
		j.tidy(s, serviceStart, tidyings[name])
		s.wait().wantExact().wantWholeRecording()
	})
}

func TestRemovedFolderThroughSudo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		withPrivateSudo(j, true)
		j.flags = []string{"--sudo"}
		s := j.start(program("service")).asService()
		j.tidy(s, serviceStart, removeOut)
		s.wait().wantWholeRecording()
	})
}

func TestRemovedFolderAfterAnAttach(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		s := j.startService(program("service"))
		p := j.attach(s.pid)
		j.tidy(s, 0, removeOut)
		p.detach().wantWholeRecording()
	})
}

func TestNoCommandIsSuggestedForLostResults(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		p := j.start("sh", "-c", `"$0"; `+removeOut+`; touch out`, program("leak"))
		j.wantEqual("the exit status", p.exit(), statusOwnFailure)
		wantMatches(t, "standard error", p.stderr(), "leak in leak", "cannot write out: not a directory")
		if matches(p.stderr(), "To see more") {
			t.Error("it suggests commands for files that are not there")
		}
	})
}

// An idle process has only older memory, and so no pinned.pb.gz.
func TestSuggestionsForAnIdleProcess(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		j.attach(j.startService(program("service")).pid).detach().wantSuggestionsToWork()
	})
}

func TestTasksOfOneCommandLine(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		host, err := os.Hostname()
		must(t, err)
		j.varies = true
		j.setenv("JOB", "7")
		var tasks []*service
		var folders []string
		for rank, variable := range []string{"SLURM_PROCID", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "RANK"} {
			// Each variable overrides those before it.
			j.setenv(variable, fmt.Sprint(rank))
			j.out = "100%/job%q{JOB}/%h/%r-%p%%"
			tasks = append(tasks, j.start(program("service")).asService())
			folders = append(folders, fmt.Sprintf("100%%/job7/%s/%d-%d%%", host, rank, tasks[rank].ownPID))
			tasks[rank].order("l")
		}
		j.out = "100%"
		j.awaitRecorded(4 * (serviceStart + serviceRound))
		top, _ := j.invoke(0, "top", j.out)
		wantMatches(t, "top", top, "rank 0", "rank 3", "recording for")
		for rank, task := range tasks {
			j.out = folders[rank]
			j.wantEqual("the label", task.wait().wantStatus(0).heap.only(t, "keep_result").label("rank"), fmt.Sprint(rank))
		}

		j.wantEqual("the leaks", inUse(j.exported("all.pb.gz", "100%").at("keep_result")), 4*serviceRound)
		for _, c := range []struct {
			status        int
			command, want string
		}{
			{0, "report 100%/job7", "found 4 recordings below 100%/job7"}, {0, "top 100%", "ended after"},
			{1, "check --no-unfreed 100%", "left at exit"}, {0, "diff " + folders[0] + " 100%", "keep_result"},
		} {
			text, _ := j.invoke(c.status, strings.Fields(c.command)...)
			wantMatches(t, c.command, text, c.want)
		}
	})
}

func TestRefusalsNameThePlaceholders(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		const all = `%r is the rank, %h the host, %p the PID and %q\{NAME\} an environment variable`
		first := j.start(program("tree"), "pauses")
		first.awaitOutput("holding")
		wantRefused(j, "another vramprof .*-o job/%h-%p: "+all)
		j.out = "rank%r"
		wantRefused(j, "%r needs a launcher .*SLURM_PROCID")
		j.out = "out"
		j.setenv("SLURM_PROCID", "1")
		wantRefused(j, "another vramprof .*-o job/rank%r: "+all)
		first.wait().wantStatus(0)
		wantRefused(j, "earlier recording.*--force.*-o job/rank%r: "+all)
	})
}

func TestPlaceholdersOfAnAttach(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		s := j.startService("env", "RANK=5", program("service"))
		j.out = "%r-%p"
		p := j.attach(s.pid)
		s.order("l")
		j.out = fmt.Sprint("5-", s.pid)
		j.wantEqual("the leak", inUse(p.detach().heap.at("keep_result")), serviceRound)
	})
}

func TestParentFolderCountsEachRunOnce(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.out = "job/out"
		s := j.start(program("service")).asService()
		j.tidy(s, serviceStart, "mv job/out job/old")
		s.wait().wantStatus(0)
		j.wantEqual("the leak", inUse(j.exported("all.pb.gz", "job").at("keep_result")), 2*serviceRound)

		j.out = "job"
		j.run("true").wantInReport("only the recording in job itself")
		must(t, os.Mkdir(j.path("empty"), 0o755))
		_, complaint := j.invoke(1, "report", "empty")
		wantMatches(t, "the complaint", complaint, "empty/run.vram does not exist")
	})
}

func TestDashesAreNoValue(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		for line, status := range map[string]int{
			"run -o -- true": statusOwnFailure, "run --output -- true": statusOwnFailure, "run --token-file -- true": statusOwnFailure,
			"attach -o -- 0": 1, "report -o -- out": 1, "export -o -- out": 1, "check --ignore -- out": 2,
		} {
			words := strings.Fields(line)
			_, complaint := j.invoke(status, words...)
			wantMatches(t, line, complaint, words[1]+" needs a value before the --")
		}
		j.out = "--"
		wantNoFolder(j)
		// Neither a value that is meant, nor the command's own words, are refused.
		j.invoke(0, "run", "--output=--", "--", "true")
		j.invoke(0, "run", "-o", "out", "--", "true", "-o", "--")
	})
}

package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// reading is one run of `vramprof report`.
type reading struct {
	cpu       float64 // seconds
	megabytes float64 // of resident memory at the peak
	output    []byte
}

// readReport runs `vramprof report` once, because its memory hardly varies.
func readReport(args ...string) reading {
	cmd := command(append([]string{filepath.Join(root, "bin", "vramprof"), "report"}, args...)...)
	cmd.Stderr = os.Stderr
	var output []byte
	megabytes := peakMegabytes(cmd, func() { output = must(cmd.Output()) })
	return reading{(cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), megabytes, output}
}

func (r reading) memory(atMost float64) string {
	if r.megabytes > atMost {
		return fmt.Sprintf("%.0f (missed)", r.megabytes)
	}
	return fmt.Sprintf("%.0f", r.megabytes)
}

// reportTotals is the part of the JSON report that the benchmarks check.
type reportTotals struct {
	Incomplete []string
	Findings   []struct {
		Bytes    int64
		Summed   int64 `json:"summed_findings"`
		Evidence struct{ Objects int64 }
	}
	Devices []struct {
		Host string
		End  struct {
			Used       int64
			Categories map[string]int64
		}
		AllocatorPeaks map[string]int64 `json:"allocator_peaks"`
	}
}

func (r reading) totals() (t reportTotals) {
	check(json.Unmarshal(r.output, &t))
	if len(t.Incomplete) > 0 {
		log.Fatalf("bench: the report is incomplete: %q", t.Incomplete)
	}
	return t
}

func mustEqual[T comparable](what string, got, want T) {
	if got != want {
		log.Fatalf("bench: the report has %v for %s, and the program counted %v", got, what, want)
	}
}

func jsonOfManyStacks() {
	const stacks, blockBytes = 100_000, 256
	heading("`report --format json` of 100,000 stacks. The target is 300 MB.", "The program", "Findings", "Listed", "CPU ms", "Peak MB", "Output, kB")
	// Whether the first is taken for one leak depends on its pace. The second always has a finding for each stack.
	for _, c := range []struct {
		name  string
		pairs int
	}{{"Only allocates", 0}, {"Then goes on working", 4 * stacks}} {
		words := []string{filepath.Join(scratch, "hoard"), strconv.Itoa(c.pairs), strconv.Itoa(stacks), strconv.Itoa(stacks), "1"}
		profiled("shim", size{pairs: c.pairs, live: stacks, stacks: stacks, processes: 1}.verify, words...)()
		r := readReport("--format", "json", "out")
		t := r.totals()
		var findings, objects, bytes int64
		for _, f := range t.Findings {
			findings, objects, bytes = findings+max(f.Summed, 1), objects+f.Evidence.Objects, bytes+f.Bytes
		}
		mustEqual("the blocks of all findings", objects, stacks)
		mustEqual("the bytes of all findings", bytes, stacks*blockBytes)
		mustEqual("the bytes at the end", t.Devices[0].End.Used, stacks*blockBytes)
		if c.pairs > 0 {
			mustEqual("the number of findings", findings, stacks)
		}
		row(millisecond, c.name, findings, len(t.Findings), r.cpu, r.memory(300), len(r.output)/1000)
	}
}

// trainedRank is one recording of work/gpt2.py, with what it printed of PyTorch's own counters.
type trainedRank struct {
	recording             []byte
	end, peak, parameters int64
}

var torchCounters = regexp.MustCompile(`(?m)^counters (\d+) (\d+) (\d+)$`)

func trainRank(rank int) trainedRank {
	cmd := command(append([]string{filepath.Join(root, "bin", "vramprof"), "run", "--force", "-o", "out", "--source", "shim", "--"}, append(python(), work("gpt2.py"))...)...)
	cmd.Env = append(cmd.Env, fmt.Sprint("RANK=", rank), fmt.Sprint("LOCAL_RANK=", rank), fmt.Sprint("CUDASIM_DEVICES=", recordedRanks))
	counters := torchCounters.FindStringSubmatch(execute(cmd).output)
	counter := func(i int) int64 { return must(strconv.ParseInt(counters[i], 10, 64)) }
	return trainedRank{must(os.ReadFile(filepath.Join(scratch, "out", "run.vram"))), counter(1), counter(2), counter(3)}
}

// recordedRanks is how many ranks really run. They are one host's, and every other host of a job gets copies of them.
const recordedRanks = 4

func reportOnManyRanks() {
	var host []trainedRank
	for rank := range recordedRanks {
		host = append(host, trainRank(rank))
	}
	heading("`report` on the ranks of GPT-2. The target is 1,000 MB.", "Ranks", "Format", "CPU ms", "Peak MB", "Output, kB")
	for _, ranks := range []int{8, 1024} {
		job := filepath.Join(scratch, fmt.Sprint("ranks-", ranks))
		check(os.RemoveAll(job))
		for rank := range ranks {
			folder := filepath.Join(job, fmt.Sprint("rank", rank))
			check(os.MkdirAll(folder, 0o777))
			check(os.WriteFile(filepath.Join(folder, "run.vram"), asRank(host[rank%recordedRanks].recording, rank, rank/recordedRanks), 0o666))
		}
		text := readReport(job)
		verifyText(string(text.output), host, ranks)
		row(millisecond, ranks, "Text", text.cpu, text.memory(1000), len(text.output)/1000)
		document := readReport("--format", "json", job)
		verifyDevices(document.totals(), host, ranks)
		row(millisecond, ranks, "JSON", document.cpu, document.memory(1000), len(document.output)/1000)
	}
}

// verifyText looks for the largest rank's own figures, and for a sum over all ranks.
func verifyText(text string, host []trainedRank, ranks int) {
	text, largest := strings.Join(strings.Fields(text), " "), host[recordedRanks-1]
	for _, want := range []string{
		"no leak found;", "PyTorch's blocks alone peaked at " + humanize.Comma(largest.peak) + ".",
		fmt.Sprintf("in %s blocks, parameters, summed over %s processes and %[2]s devices", humanize.Comma(int64(ranks)*largest.parameters), humanize.Comma(int64(ranks))),
	} {
		if !strings.Contains(text, want) {
			log.Fatalf("bench: the report on %d ranks lacks %q:\n%s", ranks, want, text)
		}
	}
}

func verifyDevices(t reportTotals, host []trainedRank, ranks int) {
	mustEqual("the number of devices", len(t.Devices), ranks)
	for rank, d := range t.Devices {
		own := host[rank%recordedRanks]
		mustEqual(fmt.Sprint("the peak of rank ", rank), d.AllocatorPeaks["pytorch"], own.peak)
		// The simulator's cuBLAS takes its workspace straight from CUDA, where PyTorch does not count it.
		mustEqual(fmt.Sprint("the end of rank ", rank), d.End.Used-d.End.Categories["workspace"], own.end)
	}
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"
)

// size is the arguments of work/hoard.c.
type size struct{ pairs, live, stacks, processes int }

func (s size) command() []string {
	words := []string{filepath.Join(scratch, "hoard")}
	for _, n := range []int{s.pairs, s.live, s.stacks, s.processes} {
		words = append(words, strconv.Itoa(n))
	}
	return words
}

func (s size) verify(_ run, heap *pprof.Profile) error {
	var allocated, live, samples int
	for _, sample := range heap.Sample {
		if sample.Value[0] > 0 {
			allocated, live, samples = allocated+int(sample.Value[0]), live+int(sample.Value[2]), samples+1
		}
	}
	if allocated != s.processes*(s.live+s.pairs) || live != s.processes*s.live || samples != s.processes*s.stacks {
		return fmt.Errorf("it has %d allocations, %d live, in %d samples", allocated, live, samples)
	}
	return nil
}

// measure takes vramprof's peak memory from a shell that outlasts the work.
func (s size) measure(source string) (r run, resident float64) {
	words := []string{"sh", "-ec", `"$@"; sleep 2.5; grep VmHWM /proc/$PPID/status >resident`, "sh"}
	r = profiled(source, s.verify, append(words, s.command()...)...)()
	kib := strings.Fields(string(must(os.ReadFile(filepath.Join(scratch, "resident")))))[1]
	return r, must(strconv.ParseFloat(kib, 64)) / 1024
}

func scaling() {
	heading("Ten times the work, once each. CPU time is the program's and vramprof's together, and memory is vramprof's.",
		"Ten times the", "From", "Source", "CPU ms", "After", "Ratio", "MiB", "After", "Ratio")
	for _, c := range []struct {
		name         string
		from         int
		small, large size
	}{
		{"Pairs", 200_000, size{200_000, 1, 1, 1}, size{2_000_000, 1, 1, 1}},
		{"Live blocks", 50_000, size{0, 50_000, 1, 1}, size{0, 500_000, 1, 1}},
		{"Stacks", 10_000, size{0, 10_000, 10_000, 1}, size{0, 100_000, 100_000, 1}},
		{"Processes", 20, size{1000, 10, 10, 20}, size{1000, 10, 10, 200}},
	} {
		for _, source := range []string{"shim", "ebpf"} {
			small, smallMemory := c.small.measure(source)
			large, largeMemory := c.large.measure(source)
			row(millisecond, c.name, c.from, source, small.toolCPU, large.toolCPU, fmt.Sprintf("%.1f", large.toolCPU/small.toolCPU),
				int(smallMemory), int(largeMemory), fmt.Sprintf("%.1f", largeMemory/smallMemory))
		}
	}
}

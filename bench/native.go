package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"
)

// loop is the arguments of work/loop.c.
type loop struct{ depth, stacks, threads, pairs int }

func loops(pairs int) (all []loop) {
	for _, depth := range []int{16, 64} {
		for _, l := range []loop{{stacks: 1, threads: 1}, {stacks: 1000, threads: 1}, {stacks: 1000, threads: 2}, {stacks: 1000, threads: 8}} {
			all = append(all, loop{depth, l.stacks, l.threads, pairs})
		}
	}
	return all
}

func (l loop) words(program, api string) []string {
	words := []string{filepath.Join(scratch, program), api}
	for _, n := range []int{l.depth, l.stacks, l.threads, l.pairs / l.threads} {
		words = append(words, strconv.Itoa(n))
	}
	return words
}

// verify checks that each path has its exact share of the pairs.
func (l loop) verify(_ run, heap *pprof.Profile) error {
	byPath := map[int]int{}
	for _, s := range heap.Sample {
		if s.Value[0] == 0 {
			continue
		}
		var names []string
		for _, location := range s.Location {
			names = append(names, location.Line[len(location.Line)-1].Function.Name)
		}
		if len(names) != l.depth || names[0] != "leaf" || s.Value[3] != 0 {
			return fmt.Errorf("%q has %d frames and holds %d bytes", names, len(names), s.Value[3])
		}
		path := 0
		for _, name := range names[1:slices.Index(names, "repeat")] {
			if path <<= 1; name == "right" {
				path++
			}
		}
		byPath[path] += int(s.Value[0])
	}
	for path := range l.stacks {
		if want := l.threads * (1 + (l.pairs/l.threads+l.stacks-1-path)/l.stacks); byPath[path] != want {
			return fmt.Errorf("path %d has %d allocations, want %d", path, byPath[path], want)
		}
	}
	return nil
}

func shimAgainstHeaptrack() {
	python := filepath.Join(environment("memray"), "bin", "python")
	heading("Shim: ns added to an allocation and its free. The target is 0.8.", "Depth", "Stacks", "Threads", "heaptrack", "memray",
		"cudaMalloc", "Ratio", "cuMemAlloc", "Ratio", "Program's CPU", "vramprof's CPU", "heaptrack's CPU")
	for _, l := range loops(500_000) {
		runtime, driver := l.words("loop", "runtime"), l.words("loop", "driver")
		r := race(
			plain(runtime), profiled("shim", l.verify, runtime...), plain(driver), profiled("shim", l.verify, driver...),
			plain(l.words("loop", "malloc")), plain([]string{"heaptrack", "-o", "heaptrack.out"}, l.words("loop", "malloc")),
			plain([]string{python, "-m", "memray", "run", "-qf", "--native", "-o", "memray.out", work("loop.py")}, l.words("libloop.so", "malloc")),
		)
		nested, direct, theirs, pairs := r[1].unit-r[0].unit, r[3].unit-r[2].unit, r[5].unit-r[4].unit, float64(l.pairs)
		row(nanosecond, l.depth, l.stacks, l.threads, theirs, r[6].unit-r[4].unit, nested, ratio(nested/theirs, 0.8), direct, ratio(direct/theirs, 0.8),
			r[1].programCPU/pairs, r[1].toolCPU/pairs, r[5].toolCPU/pairs)
	}
}

// A probe on a push costs the kernel far less than one on a cmp. vramprof puts its probe on the first push, and
// bpftrace on the first instruction. So the ratio depends on how the driver's functions begin.
var prologues = []struct{ instruction, shape string }{{"push", "FRAME_FIRST"}, {"cmp", "CHECK_FIRST"}}

func ebpfAgainstBpftrace() {
	heading("eBPF: ns added to an allocation and its free. The targets are 0.75 against bpftrace, and 1.3 or 1.7 against empty programs.",
		"Prologue", "Depth", "Stacks", "Threads", "eBPF", "bpftrace", "Ratio", "Empty programs", "Ratio", "Program's CPU", "vramprof's CPU")
	for _, prologue := range prologues {
		driver := filepath.Join(root, "build", "testdata", "drivers", prologue.shape, "libcuda.so.1")
		script := strings.ReplaceAll(string(must(os.ReadFile(work("stacks.bt")))), "LIBRARY", driver)
		env := []string{"env", "LD_LIBRARY_PATH=" + filepath.Dir(driver) + ":" + filepath.Join(scratch, "lib")}
		for _, l := range loops(50_000) {
			words, withPointers := slices.Concat(env, l.words("loop", "driver")), l.words("loop-fp", "driver")
			r := race(
				plain(words), profiled("ebpf", l.verify, words...), withEmptyProbes(driver, plain(words)),
				plain(env, withPointers), plain(env, []string{"bpftrace", "-e", script, "-c", strings.Join(withPointers, " ")}),
			)
			ours, empty, theirs, pairs := r[1].unit-r[0].unit, r[2].unit-r[0].unit, r[4].unit-r[3].unit, float64(l.pairs)
			row(nanosecond, "`"+prologue.instruction+"`", l.depth, l.stacks, l.threads, ours, theirs, ratio(ours/theirs, 0.75),
				empty, ratio(ours/empty, map[int]float64{16: 1.3, 64: 1.7}[l.depth]), r[1].programCPU/pairs, r[1].toolCPU/pairs)
		}
	}
}

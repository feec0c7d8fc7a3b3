package main

import (
	"fmt"
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"
)

// allocates checks the number of allocations in a profile.
func allocates(want int) func(run, *pprof.Profile) error {
	return func(_ run, heap *pprof.Profile) error {
		var count int64
		for _, s := range heap.Sample {
			count += s.Value[0]
		}
		if count != int64(want) {
			return fmt.Errorf("it has %d allocations, want %d", count, want)
		}
		return nil
	}
}

// onBothSources returns the time that the program reports: untraced, with the shim and with eBPF.
func onBothSources(verify func(run, *pprof.Profile) error, words ...string) (untraced, shim, ebpf float64) {
	r := race(plain(words), profiled("shim", verify, words...), profiled("ebpf", verify, words...))
	return r[0].unit, r[1].unit, r[2].unit
}

func forkedWorkers() {
	const ranks = 8
	heading("8 ranks that fork workers which do nothing, for 3 epochs. The target is 2.0.",
		"Workers", "Forked", "Untraced, ms", "Shim", "Ratio", "eBPF", "Ratio")
	for _, c := range []struct {
		workers     int
		name, flags string
		allocations int
	}{
		{0, "Never", "", 2},
		{16, "After CUDA's start", "", 2},
		{160, "After CUDA's start", "", 2},
		{16, "The same, by `os.fork`", "--raw", 2},
		{16, "Before CUDA's start", "--before-cuda", 1},
	} {
		words := append([]string{"python3", work("forks.py"), fmt.Sprint(ranks), fmt.Sprint(c.workers), "3"}, strings.Fields(c.flags)...)
		untraced, shim, ebpf := onBothSources(allocates(ranks*c.allocations), words...)
		if c.workers == 0 {
			row(millisecond, c.workers, c.name, untraced, shim, "", ebpf, "") // the ranks' own start
			continue
		}
		row(millisecond, c.workers, c.name, untraced, shim, ratio(shim/untraced, 2), ebpf, ratio(ebpf/untraced, 2))
	}
}

func dataLoader() {
	untraced, shim, ebpf := onBothSources(equalsTorch(1), slices.Concat(python(), []string{work("loader.py"), "16", "5"})...)
	heading("5 epochs of a DataLoader with 16 workers. The target is 1.3.", "Untraced, ms", "Shim", "Ratio", "eBPF", "Ratio")
	row(millisecond, untraced, shim, ratio(shim/untraced, 1.3), ebpf, ratio(ebpf/untraced, 1.3))
}

package main

import (
	"fmt"
	"path/filepath"
	"slices"
)

// hostSampling compares the shim with and without --host, since that flag needs the shim.
func hostSampling() {
	traced := func(words []string, flags ...string) contender {
		return plain([]string{filepath.Join(root, "bin", "vramprof"), "run", "--force", "-o", "out", "--source", "shim"}, flags, []string{"--"}, words)
	}
	heading("What --host adds. The target for a Llama step is 1.02.", "Work", "Shim, µs", "With --host, µs", "Ratio")
	llama := tensors("llama", "300")
	r := race(traced(llama), traced(llama, "--host"))
	row(microsecond, "A Llama step", r[0].unit, r[1].unit, ratio(r[1].unit/r[0].unit, 1.02))

	pairs := slices.Concat(python(), []string{work("mallocs.py")})
	r = race(traced(pairs), traced(pairs, "--host"))
	row(microsecond, "1,000 arrays of 4 KiB", r[0].unit, r[1].unit, fmt.Sprintf("%.2f", r[1].unit/r[0].unit))

	importing := slices.Concat(python(), []string{"-c", "import torch"})
	r = race(traced(importing), traced(importing, "--host"))
	row(microsecond, "`import torch`, until vramprof ends", r[0].wall, r[1].wall, fmt.Sprintf("%.2f", r[1].wall/r[0].wall))
}

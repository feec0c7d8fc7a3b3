package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// hostSampling compares the shim with and without --host, since that flag needs the shim.
func hostSampling() {
	traced := func(words []string, flags ...string) contender {
		return plain([]string{filepath.Join(root, "bin", "vramprof"), "run", "--force", "-o", "out", "--source", "shim"}, flags, []string{"--"}, words)
	}
	heading("What --host adds. The target for a Llama step is 1.02.", "Work", "Shim, µs", "With --host, µs", "Ratio")
	output := traced(slices.Concat(python(), []string{work("host_hooks.py"), strconv.Itoa(300 * *rounds)}), "--host")().output
	_, figures, _ := strings.Cut(output, "\nsteps ")
	var step, slowdown float64
	must(fmt.Sscan(figures, &step, &slowdown))
	verdict := fmt.Sprintf("%.3f", slowdown)
	if slowdown > 1.02 {
		verdict += " (missed)"
	}
	row(microsecond, "A Llama step", step, step*slowdown, verdict)

	pairs := slices.Concat(python(), []string{work("mallocs.py")})
	r := race(traced(pairs), traced(pairs, "--host"))
	row(microsecond, "1,000 arrays of 4 KiB", r[0].unit, r[1].unit, fmt.Sprintf("%.2f", r[1].unit/r[0].unit))

	importing := slices.Concat(python(), []string{"-c", "import torch"})
	r = race(traced(importing), traced(importing, "--host"))
	row(microsecond, "`import torch`, until vramprof ends", r[0].wall, r[1].wall, fmt.Sprintf("%.2f", r[1].wall/r[0].wall))
}

package main

import (
	"fmt"
	"path/filepath"
)

func generatedCode() {
	heading("New libraries, and new Python functions that each allocate. Ten times as many should take about ten times as long.",
		"What", "Count", "Untraced, ms", "Shim", "eBPF")
	for _, count := range []int{200, 2000} {
		untraced, shim, ebpf := onBothSources(allocates(2),
			"python3", work("generate.py"), fmt.Sprint(count), "--library", filepath.Join(scratch, "libempty.so"))
		row(millisecond, "Libraries", count, untraced, shim, ebpf)
	}
	for _, count := range []int{2000, 20_000} {
		untraced, shim, ebpf := onBothSources(allocates(count+2), "python3", work("generate.py"), fmt.Sprint(count))
		row(millisecond, "Functions", count, untraced, shim, ebpf)
	}
}

package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	pprof "github.com/google/pprof/profile"
)

// python returns the words that start PyTorch's interpreter on the simulator.
var python = sync.OnceValue(func() []string {
	prefix := environment("torch216")
	check(exec.Command("make", "-s", "-j4", "-C", "testdata", "framework", "ENV_DIR="+prefix).Run())
	return []string{filepath.Join(root, "testdata", "frameworks", "on-simulator"), prefix, "python"}
})

func tensors(args ...string) []string {
	return slices.Concat(python(), []string{work("tensors.py")}, args)
}

// equalsTorch checks a profile against PyTorch's counters, and that it has enough Python stacks.
func equalsTorch(stacks int) func(run, *pprof.Profile) error {
	return func(r run, heap *pprof.Profile) error {
		var count, bytes int64
		lines := map[pprof.Line]bool{}
		for _, s := range heap.Sample {
			if slices.Contains(s.Label["allocator"], "pytorch") && slices.Contains(s.Label["state"], "used") {
				count, bytes, lines[s.Location[0].Line[0]] = count+s.Value[0], bytes+s.Value[3], true
			}
		}
		if counted := fmt.Sprintf("tensors %d %d\n", count, bytes); !strings.Contains(r.output, counted) || len(lines) < stacks {
			return fmt.Errorf("it has %d lines and %s", len(lines), counted)
		}
		return nil
	}
}

// hasLabels also checks that at least half of the tensors have a module, and as many a shape.
func hasLabels(r run, heap *pprof.Profile) error {
	for _, label := range []string{"module_class", "shape"} {
		var all, labelled int64
		for _, s := range heap.Sample {
			if all += s.Value[0]; len(s.Label[label]) > 0 {
				labelled += s.Value[0]
			}
		}
		if 2*labelled < all {
			return fmt.Errorf("only %d of %d allocations have the label %s", labelled, all, label)
		}
	}
	return equalsTorch(10)(r, heap)
}

func tensorAgainstHistory() {
	const count = 200_000
	heading("Shim: ns added to torch.empty and its free. The target is 0.25.",
		"Stacks", "Untraced", "Shim", "PyTorch's history", "Ratio", "eBPF")
	for _, stacks := range []int{1, 1000} {
		words := tensors("empty", strconv.Itoa(count), "--stacks", strconv.Itoa(stacks))
		r := race(plain(words), profiled("shim", equalsTorch(stacks), words...), plain(words, []string{"--history"}),
			profiled("ebpf", equalsTorch(stacks), words...))
		ours, theirs := r[1].unit-r[0].unit, r[2].unit-r[0].unit
		row(nanosecond, stacks, r[0].unit, ours, theirs, ratio(ours/theirs, 0.25), r[3].unit-r[0].unit)
	}
}

func trainingStep() {
	heading("A training step. The shim's target is 1.05.", "Model", "Profiler", "µs a step", "Ratio", "Program's CPU, ms", "vramprof's CPU, ms")
	for _, model := range []struct{ name, work, steps string }{{"Llama, 8 layers", "llama", "300"}, {"Encoder, 2 layers", "encoder", "500"}} {
		words := tensors(model.work, model.steps)
		r := race(plain(words), profiled("shim", hasLabels, words...), profiled("ebpf", equalsTorch(10), words...), plain(words, []string{"--history"}))
		slowdown := func(i int) float64 { return r[i].unit / r[0].unit }
		row(microsecond, model.name, "None", r[0].unit, "", r[0].programCPU*1e-3, "")
		row(microsecond, model.name, "Shim", r[1].unit, ratio(slowdown(1), 1.05), r[1].programCPU*1e-3, r[1].toolCPU*1e-3)
		row(microsecond, model.name, "eBPF", r[2].unit, fmt.Sprintf("%.2f", slowdown(2)), r[2].programCPU*1e-3, r[2].toolCPU*1e-3)
		row(microsecond, model.name, "PyTorch's history", r[3].unit, fmt.Sprintf("%.2f", slowdown(3)), r[3].programCPU*1e-3, "")
	}
	// In its first half minute vramprof also makes its first walks of the heap, which later have a small budget.
	words := tensors("llama", "300", "--warm-up", "1200")
	r := race(plain(words), profiled("shim", hasLabels, words...))
	const later = "Llama, after 1,200 steps"
	row(microsecond, later, "None", r[0].unit, "", r[0].programCPU*1e-3, "")
	row(microsecond, later, "Shim", r[1].unit, ratio(r[1].unit/r[0].unit, 1.05), r[1].programCPU*1e-3, r[1].toolCPU*1e-3)
}

func startUp() {
	words := append(slices.Clone(python()), "-c", "import torch")
	isEmpty := func(_ run, heap *pprof.Profile) error {
		if len(heap.Sample) > 0 {
			return fmt.Errorf("it has %d samples", len(heap.Sample))
		}
		return nil
	}
	r := race(plain(words), profiled("shim", isEmpty, words...), profiled("ebpf", isEmpty, words...))
	heading("`import torch`, from vramprof's start to its exit. The target is 1.10.", "Source", "ms", "Ratio")
	row(millisecond, "None", r[0].wall, "")
	row(millisecond, "Shim", r[1].wall, ratio(r[1].wall/r[0].wall, 1.1))
	row(millisecond, "eBPF", r[2].wall, ratio(r[2].wall/r[0].wall, 1.1))
}

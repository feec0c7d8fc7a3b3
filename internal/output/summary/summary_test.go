package summary

import (
	"strings"
	"testing"
	"unicode"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// example has something of everything, and suffix in all text that a program can choose.
func example(suffix string) *report.Report {
	frame := func(language stacks.Language, function, file string) *stacks.Location {
		return &stacks.Location{Language: language, Frames: []stacks.Frame{{Function: function + suffix, File: file + suffix, Line: 9}}}
	}
	step := frame(stacks.Python, "step", "/src/train.py")
	set := stacks.NewSet()
	for _, locations := range [][]*stacks.Location{
		{frame(stacks.Native, "load", "/src/io.c")},
		{frame(stacks.Python, "forward", "/site-packages/nn.py"), step},
		{step},
		nil,
	} {
		set.Add(stacks.Whole{Locations: locations})
	}
	// The rules that work these out have tests of their own.
	set.Stack(1).Category, set.Stack(2).Category = stacks.Activations, stacks.Activations
	set.Stack(3).Category, set.Stack(3).Op = stacks.Gradients, "MmBackward0"+suffix

	process := &event.Process{PID: 42, Name: "train" + suffix, Rank: "1" + suffix, Host: "node" + suffix}
	gpu, unknown := &event.Device{Index: 2, Name: "H100" + suffix}, &event.Device{Index: event.UnknownIndex, Ordinal: 1}
	held := func(origin event.Origin, objects, mib int64) snapshot.Sample {
		amount := snapshot.Amount{Objects: objects, Bytes: mib << 20}
		return snapshot.Sample{Process: process, Origin: origin, InUse: amount, Allocated: amount}
	}
	accounts := []snapshot.Sample{
		held(event.Origin{Device: gpu, Stack: 1, Allocator: allocators.PyTorch}, 2, 20),
		held(event.Origin{Device: gpu, Stack: 2, Allocator: allocators.PyTorch}, 1, 10),
		held(event.Origin{Device: gpu, Stack: 3, Allocator: allocators.PyTorch}, 1, 25),
		held(event.Origin{Device: gpu, Allocator: allocators.PyTorch, Arena: true}, 1, 155),
		held(event.Origin{Device: gpu, Class: event.Remainder}, 0, 300),
		held(event.Origin{Device: gpu, Space: event.PinnedSpace}, 1, 500),
		held(event.Origin{Device: unknown}, 1, 1),
	}
	peak := snapshot.Peak{Bytes: 55 << 20}
	for _, account := range accounts[:5] {
		peak.InUse = append(peak.InUse, account.InUse)
	}
	return report.New(query.Merge(&recording.Recording{
		Snapshot: &snapshot.Snapshot{
			Accounts: accounts,
			Devices: []snapshot.Device{
				{Device: gpu, Occupancy: snapshot.Occupancy{Capacity: 1 << 30}, Peaks: [snapshot.Layers]snapshot.Peak{snapshot.Used: peak}},
			},
			Failures: []snapshot.Failure{
				{Process: process, Function: "cudaMalloc", Code: 1, Count: 2, Size: 1 << 40},
				{Process: process, Function: "cudaMalloc", Code: event.OutOfMemory, Count: 1, Size: 1 << 30},
			},
			Drifts:       []snapshot.Drift{{Process: process, Allocator: allocators.PyTorch, Bytes: 512}},
			UnknownFrees: 1,
		},
		Status: snapshot.Status{Lost: 1200, Running: 2, SawCall: true, Warnings: warnings.List{
			warnings.Other.New("a note%s", suffix), warnings.MissedCalls.New("a reason%s", suffix),
		}},
		Stacks: set,
	}))
}

func TestText(t *testing.T) {
	const want = `vramprof: no leak found, but the profile is incomplete: see below
Largest stacks at the peak:
  30 MiB in 3 blocks, activations: step  train.py:9
  25 MiB in 1 block, gradients: op MmBackward0

Peak on device 2: 55 MiB used of 155 MiB reserved, 300 MiB context and driver,
  569 MiB free, of 1.0 GiB.
  By category: activations 30 MiB, gradients 25 MiB
  56 MiB of GPU memory was in use at the end, in 5 blocks, summed over 2
  devices.
  PyTorch had another 100 MiB cached.
  Pinned host memory at the end: 500 MiB in use.

Failed allocations:
  cudaMalloc request for 1.0 TiB (1099511627776 bytes) in process 42: error 1 (invalid value), the last of 2 failures
      load  io.c:9

vramprof: incomplete: 1,200 events lost because vramprof could not keep up, so the numbers may be too high or too low; with eBPF, run again with --lossless
vramprof: incomplete: a reason
vramprof: incomplete: in process 42, PyTorch's own count has differed from vramprof's by 512 bytes
vramprof: note: a note
vramprof: note: at least 2 processes outlived the command, and the profile ends here; to cover more, make the command wait
vramprof: note: 1 free named memory whose allocation was not seen

To see more:
  vramprof report out
  xdg-open out/report.html
  go tool pprof -top -lines out/peak.pb.gz
`
	if diff := cmp.Diff(want, Brief(example(""))+Commands("out", "report.html", BestProfile(example("")))); diff != "" {
		t.Error(diff)
	}
}

func TestProgramCannotSteerTheTerminal(t *testing.T) {
	for name, write := range map[string]func(suffix string) string{
		"brief": func(suffix string) string { return Brief(example(suffix)) + Commands("out"+suffix, "page", "heap") },
		"report": func(suffix string) string {
			var b strings.Builder
			_ = Write(&b, example(suffix))
			return b.String()
		},
	} {
		text := write("\x1b[2J\r\n\t\u009b\u202e\xff")
		if strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) ||
			strings.Contains(text, "\xff") || strings.Count(text, "\n") != strings.Count(write(""), "\n") {
			t.Errorf("the %s is %q", name, text)
		}
	}
}

func TestNoDropIsDiscussedForWhatNativeCodeKeeps(t *testing.T) {
	for path, want := range map[string]string{
		"[held by native code]{running backward pass}": "3 blocks",
		"net": "3 blocks; dropping it may free nothing",
	} {
		if got := HolderDetails(&query.Holder{Path: path, Bytes: 9, Objects: 3, Drops: []query.Drop{{Path: path}}}); got != want {
			t.Errorf("%s has %q, want %q", path, got, want)
		}
	}
}

func TestBytesFromBeforeAnAttachAreNotPassedOffAsCountedBlocks(t *testing.T) {
	got := HolderDetails(&query.Holder{Bytes: 5 << 20, Objects: 3, PreexistingBytes: 2 << 20})
	if want := "3 blocks and 2.0 MiB from before the attach"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

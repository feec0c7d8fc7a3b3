package summary

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// stackOf takes functions, the innermost first. Those that start with lib are a library's.
func stackOf(functions, category string) *stacks.Stack {
	s := &stacks.Stack{Category: category}
	for function := range strings.FieldsSeq(functions) {
		frame, language := stacks.Frame{Function: function, File: "/src/t.py", Line: 1}, stacks.Python
		if strings.HasPrefix(function, "lib") {
			frame.File = "/site-packages/l.py"
		} else if function == "backward" {
			frame, language = stacks.Frame{Function: stacks.BackwardPass}, stacks.Native
		}
		s.Locations = append(s.Locations, &stacks.Location{Language: language, Frames: []stacks.Frame{frame}})
	}
	return s
}

type block struct {
	mib                             int64
	stack, category, holder, module string
	process                         int
}

func viewOf(blocks []block) (v query.View) {
	processes, gpu := []*event.Process{{PID: 1}, {PID: 2}}, &event.Device{}
	for _, b := range blocks {
		e := query.Entry{Path: stackOf(b.stack, b.category)}
		e.Process, e.Device, e.InUse = processes[b.process], gpu, snapshot.Amount{Objects: 1, Bytes: b.mib << 20}
		if b.module != "" {
			e.Labels = e.Labels.With(event.ModuleLabel, b.module)
		}
		if b.holder != "" {
			e.Holding = &holders.Holding{Path: holders.Path(b.holder)}
		}
		v = append(v, e)
	}
	return v
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestRowSaysOnlyWhatIsTrueOfAllOfIt(t *testing.T) {
	var manyCallers []block
	for i := range 10 {
		manyCallers = append(manyCallers, block{mib: 10, stack: fmt.Sprint("make helper test", i)})
	}
	for name, c := range map[string]struct {
		blocks []block
		want   string
	}{
		"one function": {[]block{{mib: 30, stack: "libsoftmax step"}}, "30 MiB in 1 block step t.py:1 (through libsoftmax l.py:1)"},
		"several functions": {
			[]block{{mib: 30, stack: "libsoftmax step"}, {mib: 20, stack: "liblinear step"}},
			"50 MiB in 2 blocks step t.py:1 30 MiB through libsoftmax l.py:1 20 MiB through liblinear l.py:1",
		},
		"layers": {
			[]block{{mib: 30, stack: "libsoftmax step", module: "attention"}, {mib: 20, stack: "liblinear step", module: "head"}},
			"50 MiB in 2 blocks step t.py:1 30 MiB in attention 20 MiB in head",
		},
		"many callers": {manyCallers, "100 MiB in 10 blocks make t.py:1 helper t.py:1 (from several callers)"},
		"two callers": {
			[]block{{mib: 30, stack: "build old"}, {mib: 20, stack: "build new"}},
			"30 MiB in 1 block build t.py:1 old t.py:1 20 MiB in 1 block build t.py:1 new t.py:1",
		},
		"two holders": {
			[]block{{mib: 30, stack: "build", holder: "best"}, {mib: 20, stack: "build", holder: "model"}},
			"30 MiB in 1 block, held by best build t.py:1 20 MiB in 1 block, held by model build t.py:1",
		},
		"a copy that the walk missed": {
			[]block{{mib: 30, stack: "step", holder: "state"}, {mib: 30, stack: "step"}},
			"30 MiB in 1 block, held by state step t.py:1 30 MiB in 1 block step t.py:1",
		},
		"activations with two holders": {
			[]block{{mib: 30, stack: "step", category: "activations", holder: "loss"}, {mib: 20, stack: "step", category: "activations", holder: "x"}},
			"50 MiB in 2 blocks, activations step t.py:1",
		},
		"two processes": {
			[]block{{mib: 30, stack: "step"}, {mib: 20, stack: "step", process: 1}}, "50 MiB in 2 blocks, summed over 2 processes step t.py:1",
		},
		"a backward pass that a library started": {[]block{{mib: 30, stack: "forward backward libfit"}}, "30 MiB in 1 block forward t.py:1"},
	} {
		var b strings.Builder
		if writePlaces(&b, viewOf(c.blocks), long.stacks); oneLine(b.String()) != c.want {
			t.Errorf("%s gives\n%swant %s", name, &b, c.want)
		}
	}
}

func TestShortRowKeepsTheFrameThatTellsTwoCopiesApart(t *testing.T) {
	rows, _ := rowsFor(viewOf([]block{{mib: 30, stack: "init build old"}, {mib: 20, stack: "init build new"}}), screenRows)
	var b strings.Builder
	for _, r := range rows {
		r.write(&b, least)
	}
	if want := "30 MiB in 1 block init t.py:1 called from old t.py:1 20 MiB in 1 block init t.py:1 called from new t.py:1"; oneLine(b.String()) != want {
		t.Errorf("got\n%swant %s", &b, want)
	}
}

func TestGroupedFindingDoesNotPassOneStackOffAsAll(t *testing.T) {
	for other, want := range map[string]string{
		"libsoftmax step loop": "step t.py:1 (through libsoftmax l.py:1) loop t.py:1",
		"liblinear step loop":  "step t.py:1 loop t.py:1",
		"liblinear step serve": "step t.py:1 (from several callers)",
		"liblinear log loop":   "step t.py:1 (and other lines) loop t.py:1",
	} {
		f := findings.Finding{Stack: stackOf("libsoftmax step loop", "")}
		f.Members = []findings.Member{{Stack: f.Stack, Bytes: 300}, {Stack: stackOf(other, ""), Bytes: 200}}
		var b strings.Builder
		writeMembers(&b, &f, long)
		if oneLine(b.String()) != want {
			t.Errorf("with %s it is\n%swant %s", other, &b, want)
		}
	}
}

// twoWorkers ran one after the other. The first had 2 GiB in use, and the second had 1 GiB in arenas of 13 GiB.
func twoWorkers() *report.Report {
	set, gpu := stacks.NewSet(), &event.Device{}
	set.Add(stacks.Whole{Locations: stackOf("work", "").Locations})
	gib := func(n int64) snapshot.Amount { return snapshot.Amount{Objects: n, Bytes: n << 30} }
	first, second := &event.Process{PID: 1, Name: "first"}, &event.Process{PID: 2, Name: "second"}
	account := func(p *event.Process, o event.Origin, n int64) snapshot.Sample {
		o.Device = gpu
		return snapshot.Sample{Process: p, Origin: o, InUse: gib(n), Allocated: gib(n)}
	}
	device := snapshot.Device{Device: gpu, Occupancy: snapshot.Occupancy{Capacity: 24 << 30}}
	device.Peaks[snapshot.Used] = snapshot.Peak{Bytes: 2 << 30, Moment: snapshot.Moment{InUse: []snapshot.Amount{gib(2), gib(1)}}}
	device.Peaks[snapshot.Driver] = snapshot.Peak{Bytes: 13 << 30, Moment: snapshot.Moment{InUse: []snapshot.Amount{2: gib(1), 3: gib(13), 4: gib(1)}}}
	return report.New(query.Merge(&recording.Recording{
		Snapshot: &snapshot.Snapshot{Devices: []snapshot.Device{device}, Accounts: []snapshot.Sample{
			account(first, event.Origin{}, 2), account(first, event.Origin{Class: event.Remainder}, 1),
			account(second, event.Origin{Allocator: allocators.PyTorch}, 1), account(second, event.Origin{Allocator: allocators.PyTorch, Arena: true}, 13),
			account(second, event.Origin{Class: event.Remainder}, 1),
		}},
		Status: snapshot.Status{SawCall: true}, Stacks: set,
	}))
}

func TestPeaksAndEndsOfWorkersThatRanInTurn(t *testing.T) {
	var full strings.Builder
	if err := Write(&full, twoWorkers()); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{Brief(twoWorkers()), full.String()} {
		want := regexp.MustCompile(`Peak on device 0: 2\.0 GiB used of 13 GiB reserved, 1\.0 GiB context and driver, 10 GiB free`)
		if !want.MatchString(oneLine(text)) || !strings.Contains(text, "Each process had this at its own end") || strings.Contains(text, "3.0 GiB of GPU") {
			t.Errorf("the text is:\n%s", text)
		}
	}
}

func TestFailureLeadsWithItsRootCause(t *testing.T) {
	r := twoWorkers()
	f := findings.Finding{
		Kind: findings.OOM, What: "It grew.", Process: r.Accounts[0].Process, Device: r.Accounts[0].Device, Stack: stackOf("step loop", ""),
		Evidence: findings.Evidence{RootCause: findings.RootLeak},
		Advice:   []findings.Advice{{Text: "Keep less.", SavesBytes: 3 << 30}},
	}
	f.Root = findings.Origin{Process: f.Process, Stack: stackOf("libsoftmax remember loop", ""), Holders: []query.Holder{{Path: "history", Bytes: 3 << 30}}}
	var b strings.Builder
	writeFinding(&b, r, "", &f, least)
	const want = `out of memory in first 1, device 0: a leak filled the card
  It grew.
      remember  t.py:1
      loop  t.py:1
  It is held by:
    3.0 GiB  history
  The request came from: step  t.py:1
  What to do: Keep less. This saves about 3.0 GiB.
`
	if b.String() != want {
		t.Errorf("got\n%swant\n%s", &b, want)
	}
}

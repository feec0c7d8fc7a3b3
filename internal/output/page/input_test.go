package page

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/summary"
)

const (
	markup   = `"'><img src=x onerror=document.title=1><script>&amp;{{data}}<!--`
	controls = "\x00\x1b[2J\r\n\u009b\u202e\xff"
)

func hostile(t *testing.T, suffix string) *report.Report {
	s := job(t, suffix)
	s.status.Warnings.Add(warnings.MissedCalls.New("a reason</script>%s", suffix), warnings.Other.New("a note%s", suffix))
	s.stacks.Add(stacks.Whole{Op: "an op" + suffix})
	s.alloc(1<<40, 700*mib, event.Origin{Stack: event.StackID(s.stacks.Len() - 1)})
	return s.report()
}

func isControl(r rune) bool { return r != '\n' && r != '\u00a0' && !unicode.IsPrint(r) }

func TestHostileNamesStayText(t *testing.T) {
	p := open(t, hostile(t, markup+controls))
	p.choose("end")
	const shown = markup + "��[2J�����"
	for selector, want := range map[string]string{
		"title": "train.py", "header p": "node" + shown, "#notes": "A note" + shown, "#warnings": "a reason</script>" + shown,
		"#findings": "merge" + shown, "#process": "python" + shown, "#rank": "1" + shown, "#devices": "A GPU" + shown,
		"#memory": "load" + shown, "#flame": "load" + shown, "#lines": "an op" + shown, "#arenas": "keep_result" + shown,
	} {
		if text := each[string](p, selector, "e.textContent")[0]; !strings.Contains(text, want) {
			t.Errorf("%s lacks %q: %q", selector, want, text)
		}
	}
	if made := each[string](p, "main img, main script, [onerror]", "e.outerHTML"); len(made) > 0 {
		t.Errorf("names became %q", made)
	}
	if html := eval[string](p, `document.title + document.querySelector("main").outerHTML`); strings.ContainsFunc(html, isControl) {
		t.Error("a control character is on the page")
	}
	p.press("#search", `"'><img`)
	p.wantText("#lines", "remember")
}

func TestHostileHoldersAndLayersStayText(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, markup).report())
		for view, want := range map[string]string{"holders": "history" + markup + "[*]" + markup, "layers": "lm_head" + markup} {
			p.view(view)
			p.click("#tree tbody tr:first-child .pick")
			p.reload()
			for _, selector := range []string{"#tree", "#picks", ".finding [data-view=" + view + "]"} {
				if text := each[string](p, selector, "e.textContent")[0]; !strings.Contains(text, want) {
					t.Errorf("%s lacks %q: %q", selector, want, text)
				}
			}
			if made := each[string](p, "main img, main script, [onerror]", "e.outerHTML"); len(made) > 0 {
				t.Errorf("names became %q", made)
			}
			p.click("#picks button")
		}
	})
}

func TestHostileNamesStayTextInTheTerminal(t *testing.T) {
	for name, write := range map[string]func(io.Writer, *report.Report){
		"run":    func(w io.Writer, r *report.Report) { _, _ = io.WriteString(w, summary.Brief(r)) },
		"report": func(w io.Writer, r *report.Report) { _ = summary.Write(w, r) },
		"diff": func(w io.Writer, r *report.Report) {
			_ = summary.WriteDiff(w, query.Compare(newStudio(t, "").report().Job, r.Job))
		},
		"check": func(w io.Writer, r *report.Report) {
			_, results := r.Check(report.Gate{NoLeaks: true, NoUnfreed: true, MaxPeak: new(int64(1))})
			summary.WriteCheck(w, r, results)
		},
	} {
		var plain, nasty strings.Builder
		write(&plain, hostile(t, text.Printable(controls)))
		write(&nasty, hostile(t, controls))
		got := nasty.String()
		if strings.ContainsFunc(got, isControl) || strings.Contains(got, "\xff") || !strings.Contains(got, "[2J") ||
			strings.Count(got, "\n") != strings.Count(plain.String(), "\n") {
			t.Errorf("%s writes %q", name, got)
		}
	}
}

func TestEmptyRecordingsSayWhy(t *testing.T) {
	for why, status := range map[string]snapshot.Status{
		"no process loaded a CUDA library":                 {},
		"the program may have found no GPU":                {SawLibrary: true},
		"The program called CUDA, but allocated no memory": {SawCall: true},
	} {
		s := newStudio(t, "")
		s.status = status
		p := open(t, s.report())
		p.wantText("main", why)
		if text := p.text("main"); strings.Contains(text, "No leak") || strings.Contains(text, "Peak") {
			t.Errorf("the page says %s", text)
		}
	}
}

func TestOnlyAFailure(t *testing.T) {
	s := newStudio(t, "")
	s.apply(event.Event{Op: event.Fail, Size: 1 << 40, Code: event.OutOfMemory, Origin: event.Origin{Stack: s.stack("greedy", 1)}})
	p := open(t, s.report())
	p.wantText("main", "Out of memory", "greedy", "Nothing is in use", "NVML gave no figures")
}

func TestGapsAreShown(t *testing.T) {
	s := newStudio(t, "")
	s.status.Lost, s.status.Warnings = 1200, warnings.List{warnings.MissedCalls.New("cuMemAlloc could not be hooked")}
	s.apply(event.Event{Op: event.Occupy, Total: capacity, Size: ^uint64(0)})
	s.alloc(gib, gib, event.Origin{Stack: s.stack("load", 1)})
	p := open(t, s.report())
	p.wantText("[role=alert]", "1,200 events lost", "cuMemAlloc could not be hooked")
	p.wantText("#findings", "the profile is incomplete")
	p.wantText("#devices", "free or not known 7.0 GiB", "no figure for the context or other processes")
}

func TestRecordingInProgress(t *testing.T) {
	s := newStudio(t, "")
	s.status.Running = 1
	s.alloc(gib, 4*gib, event.Origin{Allocator: allocators.PyTorch, Arena: true})
	for i := range uint64(4) {
		s.block(gib+i*512*mib, 512*mib, s.stack("load", 1))
		s.pass(time.Second)
	}
	w, _ := s.encode(false)
	r := w.Freeze()()
	// The writer leaves the maps behind, between the times that it writes them.
	r.ArenaMaps[0].Time -= time.Second
	p := open(t, report.New(query.Merge(r)))
	p.wantText("main", "in progress", "4s so far", "Showing now", "arenas at an earlier peak")
	p.wantText("#findings", "100% of it is 4 blocks of 512 MiB each")
	p.wantStacks(p.export(query.Selection{At: query.End}))
	if text := p.text("main"); strings.Contains(text, "outlived") {
		t.Errorf("the page says %s", text)
	}

	p = open(t, report.New(query.Merge(recording.NewWriter(s.run).Freeze()())))
	p.wantText("main", "No CUDA call yet", "in progress")
}

func TestAttached(t *testing.T) {
	s := newStudio(t, "")
	s.status.Attached = true
	s.apply(event.Event{Op: event.Attach})
	s.apply(event.Event{Op: event.Occupy, Total: capacity, Size: stranger})
	s.apply(event.Event{Op: event.Measure, Size: 3 * gib})
	s.pass(time.Second)
	s.block(gib, 700*mib, s.stack("update", 1, s.python("step", optimizer, 7)))
	s.pass(time.Second)
	p := open(t, s.report())
	p.wantText("#devices", "allocated before the attach 2.32 GiB")
	p.wantStacks(p.export(query.Selection{At: query.Peak}))
	p.wantBar(0, p.export(query.Selection{At: query.Peak}), stranger)
	p.press("#memory", kb.End+kb.ArrowLeft)
	p.wantStacks(p.export(p.selected()))
}

func TestNamesThatDoNotCompressAreFolded(t *testing.T) {
	s, random := newStudio(t, ""), rand.New(rand.NewPCG(1, 2))
	for i := range uint64(500) {
		var name strings.Builder
		for range 100 {
			fmt.Fprintf(&name, "%x", random.Uint64())
		}
		s.alloc((i+1)*gib, mib, event.Origin{Stack: s.stack(name.String(), 1)})
	}
	within := fullBudget
	within.packedBytes = 100_000
	p := openWithin(t, s.report(), within)
	if packed := eval[int](p, `atob(document.querySelector("#data").textContent).length`); packed > within.packedBytes {
		t.Errorf("the data takes %d bytes", packed)
	}
	if got := p.numbers("#lines tfoot"); got[0] != 500*mib || got[1] != 500 {
		t.Errorf("the total is %d", got)
	}
}

func TestWriteLeavesTheReportAlone(t *testing.T) {
	build := func() *report.Report {
		s := job(t, "")
		shim := &stacks.Location{File: &stacks.File{Path: "/tmp/vramprof-shim-1.so"}, Frames: []stacks.Frame{{Function: "enter"}}}
		s.alloc(1<<40, mib, event.Origin{Stack: s.stack("nested", 1, shim)})
		return report.New(query.Merge(newStudio(t, "").recording(), s.recording()))
	}
	written, untouched := build(), build()
	var first, second bytes.Buffer
	must(t, Write(&first, written))
	must(t, Write(&second, written))
	if !bytes.Equal(first.Bytes(), second.Bytes()) {
		t.Error("the second page differs from the first")
	}
	if diff := cmp.Diff(untouched.Snapshot, written.Snapshot) + cmp.Diff(untouched.Status, written.Status); diff != "" {
		t.Error(diff)
	}
	last := event.StackID(written.Stacks.Len() - 1)
	if diff := cmp.Diff(untouched.Stacks.Whole(last), written.Stacks.Whole(last), cmp.AllowUnexported(stacks.Location{})); diff != "" {
		t.Error(diff)
	}
}

package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
)

const plot = "#memory .u-over"

func (p *tab) choose(moment string) {
	p.t.Helper()
	p.click(fmt.Sprintf("nav button[value=%s]", moment))
}

// wantTimes checks the selection against where it was made, to within a tick.
func (p *tab) wantTimes(seconds ...float64) {
	p.t.Helper()
	got := p.numbers("#selection")
	if !slices.EqualFunc(got, seconds, func(ns int64, want float64) bool { return float64(ns)/1e9 <= want+0.1 && float64(ns)/1e9 > want-1.1 }) {
		p.t.Errorf("the selection is %d ns, want about %v s", got, seconds)
	}
}

func TestNamedMoments(t *testing.T) {
	p := open(t, job(t, "").report())
	p.wantText("#selection", "at the failure")
	for button, moment := range map[string]query.Moment{"failure": query.OOM, "peak": query.Peak, "end": query.End} {
		p.choose(button)
		at := query.Selection{At: moment}
		p.wantStacks(p.export(at))
		for device := range 2 {
			p.wantBar(device, p.export(at, "device", fmt.Sprint(device)), stranger)
		}
	}
}

func TestPeaksAndEachFailureAreMarked(t *testing.T) {
	s := newStudio(t, "")
	stack := s.stack("load", 1)
	for second, code := range []uint32{event.OutOfMemory, 1} {
		s.pass(time.Second)
		s.apply(event.Event{Op: event.Fail, Size: gib, Code: code, Origin: event.Origin{Stack: stack}})
		s.alloc(uint64(second+1)*gib, gib, event.Origin{Stack: stack})
	}
	p := open(t, s.report())
	marks := strings.ReplaceAll(each[string](p, "#memory .plot", "e.ariaLabel")[0], "\u00a0", " ")
	if want := "load train.py:1; peak 2.0 GiB used at 2s; 1.0 GiB failed at 1s; 1.0 GiB failed: error 1 (invalid value) at 2s"; marks != want {
		t.Errorf("the timeline has %q, want %q", marks, want)
	}
	p.wantText("#timeline", "every retry succeeded")
}

func TestClickAndDrag(t *testing.T) {
	p := open(t, job(t, "").report())
	length := p.Duration().Seconds()
	p.click("#zoom-all")
	p.clickAt(plot, 0.4)
	p.wantTimes(0.4 * length)
	at := p.selected()
	p.wantStacks(p.export(at))
	p.wantBar(1, p.export(at, "device", "1"), stranger)

	bytes := func(labels ...string) int64 { return totalBytes(p.export(at, labels...)) }
	p.click("#timeline button[value=category]")
	want := map[string]int64{
		"optimizer": bytes("category", "optimizer"), "other": bytes("category", "other"), "cached": bytes("state", "cached"),
		"reserved": bytes("state", "used") + bytes("state", "cached"), "NVML": bytes(),
	}
	if diff := cmp.Diff(want, p.legend("#memory")); diff != "" {
		t.Errorf("the timeline (-profile +page):\n%s", diff)
	}
	p.view("host")
	if diff := cmp.Diff(map[string]int64{"pinned": 64 * mib, "resident": 2 * gib, "sampled": 300 * mib}, p.legend("#host")); diff != "" {
		t.Errorf("host memory (-want +got):\n%s", diff)
	}

	p.view("stacks")

	// Backward, and across a drop of the sawtooth.
	p.drag(0.52, 0.3)
	p.wantTimes(0.3*length, 0.52*length)
	p.wantStacks(p.export(p.selected()))
	p.wantText("#held, #remarks", "Growth from", "others shrank by")

	// The range fills the chart but for a margin of 1/22 on each side.
	span := p.numbers("#selection")
	p.click("#zoom-in")
	p.clickAt(plot, 0.8)
	p.wantTimes((float64(span[0]) + float64(span[1]-span[0])*(0.8*1.1-0.05)) / 1e9)
	p.wantStacks(p.export(p.selected()))
}

func TestSearchAndAllFrames(t *testing.T) {
	p := open(t, job(t, "").report())
	p.choose("end")
	search := func(term, frame string, s query.Selection) {
		t.Helper()
		eval[any](p, `document.querySelector("#search").select(), 0`)
		p.press("#search", term)
		found := slices.DeleteFunc(p.export(s), func(s *pprof.Sample) bool { return !slices.Contains(framesOf(s), frame) })
		p.wantTable(found)
		if got := p.numbers("#found"); !slices.Equal(got, []int64{totalBytes(found)}) {
			t.Errorf("%q finds %d bytes, want %d", term, got, totalBytes(found))
		}
		if marked := slices.Compact(each[string](p, "#flame .found", `e.getAttribute("name")`)); !slices.Equal(marked, []string{frame}) {
			t.Errorf("%q marks %q", term, marked)
		}
		p.wantFlame(p.export(s))
	}
	search("ADAM", "step adam.py:7", query.Selection{At: query.End})
	search("[cached", "[cached by PyTorch]", query.Selection{At: query.End})
	p.click("#all-frames")
	search("cuMem", "cuMemAlloc_v2", query.Selection{At: query.End, AllFrames: true})
	p.click("#all-frames")
	p.wantText("#found", "Found 0 B")
	// Not line 30 as well.
	p.choose("peak")
	search("py:3", "forward train.py:3", query.Selection{At: query.Peak})
}

func TestFilters(t *testing.T) {
	p := open(t, job(t, "").report())
	p.choose("end")
	end := query.Selection{At: query.End}
	p.press("#process", kb.End)
	p.wantStacks(p.export(end, "pid", "101"))
	p.wantBar(0, p.export(end, "pid", "101", "device", "0"), stranger+totalBytes(p.export(end, "pid", "100")))
	p.press("#device", kb.End)
	p.wantStacks(p.export(end, "pid", "101", "device", "1"))
	p.wantBar(1, p.export(end, "device", "1"), stranger)
	p.press("#process", kb.Home)
	p.press("#device", kb.Home)
	p.press("#rank", kb.ArrowDown)
	p.wantStacks(p.export(end, "rank", "0"))
	p.press("#rank", kb.Home)
	p.press("#space", kb.ArrowDown)
	p.wantStacks(p.export(query.Selection{At: query.End, Space: event.PinnedSpace}))
	p.press("#space", kb.ArrowDown)
	p.wantTable(p.export(query.Selection{At: query.End, Space: event.ObjectSpace}))
}

func TestTableSortsAndTellsAges(t *testing.T) {
	p := open(t, job(t, "").report())
	// One of the columns is a peak.
	p.press("#memory", kb.Home+strings.Repeat(kb.ArrowRight, 26))
	p.wantTimes(25)
	// Weights came before the first tick, the leak and each batch in the second before theirs.
	want := []listed{
		{"load train.py:10", 1000 * mib, 2, 24e9, "500 MiB"},
		{"update train.py:20", 320 * mib, 4, 24e9, "60 MiB – 100 MiB"},
		{"forward train.py:3", 160 * mib, 4, 3e9, "40 MiB"},
		{"remember train.py:30", 72 * mib, 24, 23e9, "3.0 MiB"},
	}
	own := func() []listed { return slices.DeleteFunc(p.table(), func(l listed) bool { return l.Objects == 0 }) }
	if diff := cmp.Diff(want, own()); diff != "" {
		t.Error(diff)
	}
	for _, c := range [][2]string{{"objects", "remember"}, {"objects", "load"}, {"line", "forward"}, {"size", "load"}, {"size", "remember"}} {
		p.click(fmt.Sprintf("#lines button[value=%s]", c[0]))
		if first := own()[0].Line; !strings.HasPrefix(first, c[1]) {
			t.Errorf("by %s, %s is first, want %s", c[0], first, c[1])
		}
	}
}

func TestKeyboard(t *testing.T) {
	p := open(t, job(t, "").report())
	p.press("#memory", kb.Home+strings.Repeat(kb.ArrowRight, 3))
	p.press("#memory", strings.Repeat(kb.ArrowRight, 4), chromedp.ModifierShift)
	p.wantTimes(3, 7)
	p.wantStacks(p.export(p.selected()))
	p.press("#memory", "+")
	p.wantText("#span", "2.8s to 7.2s")
	p.press("#memory", "0")
	if span := p.text("#span"); span != "" {
		t.Errorf("the whole run is %s", span)
	}

	p.press("nav button[value=peak]", kb.Enter)
	p.press(`#flame g[tabindex="0"]`, kb.ArrowDown+kb.ArrowDown+kb.ArrowRight+kb.Enter)
	names := func() []string { return each[string](p, "#flame g", `e.getAttribute("name")`) }
	if want := []string{"all", "<module> train.py:99", "load train.py:10"}; !slices.Equal(names(), want) {
		t.Errorf("the widened graph has %q, want %q", names(), want)
	}
	p.keys(kb.Escape)
	p.wantFlame(p.export(query.Selection{At: query.Peak}))

	background := func() string { return eval[string](p, `getComputedStyle(document.body).backgroundColor`) }
	light := background()
	if p.press("#theme", kb.Enter); background() == light {
		t.Errorf("both themes are %s", light)
	}
}

func TestFindingsLeadToTheirEvidence(t *testing.T) {
	p := open(t, job(t, "").report())
	p.click("#findings > details > summary")
	for _, f := range p.Notable() {
		p.wantText(fmt.Sprintf("[data-kind=%s]", f.Kind), f.What, f.BestAdvice(), f.Stack.Frames()[0].Function)
	}

	p.click("[data-kind=leak] .link")
	if got, want := p.table(), int64(steps*3*mib); len(got) != 1 || got[0].Line != "remember train.py:30" || got[0].Bytes != want {
		t.Errorf("the leak's evidence is %+v, want %d bytes", got, want)
	}
	p.click("[data-kind=freed_late] .link")
	if got := p.table(); len(got) != 1 || got[0].Line != "forward train.py:3" || got[0].Bytes != 10*40*mib {
		t.Errorf("one tooth is %+v", got)
	}
	p.click("[data-kind=oom] p .link:last-of-type")
	p.wantStacks(p.export(query.Selection{At: query.OOM}, "device", "0"))
	p.wantText("#devices .request", "2.0 GiB")
}

func TestArenaMaps(t *testing.T) {
	p := open(t, job(t, "").report())
	p.click("#more-findings > summary")
	p.click("[data-kind=fragmentation] .link")
	wantMap := func(at query.Moment) {
		t.Helper()
		inArenas := func(state string) int64 {
			return totalBytes(p.export(query.Selection{At: at}, "device", "0", "allocator", "pytorch", "state", state))
		}
		if got, want := p.numbers(".map > p")[:3], []int64{inArenas("used") + inArenas("cached"), inArenas("used"), inArenas("cached")}; !slices.Equal(got, want) {
			t.Errorf("at the moment %d, the map has %d reserved, used and cached, want %d", at, got, want)
		}
	}
	wantMap(query.OOM)
	p.wantText(".map", "at the failure", "7 arenas", "largest piece is 1020 MiB")
	p.wantText(".blockers tbody tr:first-child", "keep_result train.py:41")
	if got, want := p.numbers(".blockers tbody tr:first-child"), []int64{6, 24 * mib, 6 * 1020 * mib}; !slices.Equal(got, want) {
		t.Errorf("the blockers are %d, want %d", got, want)
	}
	lefts := each[float64](p, ".arena i:not(.dimmed)", `e.offsetLeft / e.parentElement.offsetWidth`)
	if len(lefts) != 6 || slices.Min(lefts) < 0.95 {
		t.Errorf("the blockers lie at %v of their arenas, want six at the end", lefts)
	}
	p.choose("peak")
	wantMap(query.Peak)
	p.wantText(".map", "at the device's peak", "read_shard")
}

func TestSeveralRecordings(t *testing.T) {
	other := newStudio(t, "")
	other.run.Host, other.process = "far", other.newProcess(100, "2")
	stack := other.stack("elsewhere", 60)
	for i := range uint64(40) {
		other.pass(700 * time.Millisecond)
		other.alloc((i+1)*gib, 50*mib, event.Origin{Stack: stack})
	}
	p := open(t, report.New(query.Merge(other.recording(), job(t, "").recording())))
	p.wantStacks(p.export(query.Selection{At: query.OOM}))
	p.wantText("#devices", "Device 0 on node", "Recordings with no failure are left out")
	p.wantText(".blockers", "keep_result")
	p.choose("peak")
	p.wantStacks(p.export(query.Selection{At: query.Peak}))
	p.wantText("#notes", "Peaks are approximate")
	p.drag(0.1, 0.6)
	p.wantStacks(p.export(p.selected()))
	p.press("#rank", kb.End)
	p.wantStacks(p.export(p.selected(), "host", "far"))
}

func TestFoldingKeepsTotalsExact(t *testing.T) {
	const stacks, seconds = 400, 3000
	s := newStudio(t, "")
	ids := make([]event.StackID, stacks)
	for i := range ids {
		ids[i] = s.stack(fmt.Sprint("f", i), 1000+i)
	}
	tiny, spike := s.stack("tiny_leak", 1), s.stack("spike", 2)
	for second := range uint64(seconds) {
		i := second * 7 % stacks
		s.alloc((i+1)*gib, (i+1)*mib/8+second%3, event.Origin{Stack: ids[i]})
		s.alloc(1<<40+second, 1, event.Origin{Stack: tiny})
		if second == 1234 {
			s.alloc(1<<41, 50*gib, event.Origin{Stack: spike})
		}
		s.pass(time.Second)
		s.free(1 << 41)
	}
	p := openWithin(t, s.report(), budget{rows: 60, changes: 2000, nodes: 1000, textBytes: 1 << 20, packedBytes: 1 << 20})
	p.wantText("#notes", "[other] combines")
	p.wantText("#timeline", "Of 3,002 recorded moments")
	check := func(samples []*pprof.Sample) map[string]int64 {
		t.Helper()
		want, got := map[string]int64{"[other]": totalBytes(samples)}, map[string]int64{}
		for _, row := range p.table() {
			got[row.Line] = row.Bytes
		}
		for _, s := range samples {
			if line := framesOf(s)[0]; got[line] != 0 {
				want[line] += inUse(s).Bytes
				want["[other]"] -= inUse(s).Bytes
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-profile +page):\n%s", p.text("#selection"), diff)
		}
		return got
	}
	p.choose("end")
	if got := check(p.export(query.Selection{At: query.End})); got["tiny_leak train.py:1"] != seconds || got["f399 train.py:1399"] == 0 {
		t.Errorf("the leak or the largest stack was folded: %v", got)
	}
	p.click("#snap")
	p.drag(0.05, 0.9)
	check(p.export(p.selected()))

	// The one tick that has the spike must be among the columns.
	p.choose("peak")
	p.press("#memory", kb.ArrowRight)
	if got := check(p.export(p.selected())); got["spike train.py:2"] != 50*gib {
		t.Errorf("the timeline has lost the spike: %s", p.text("#selection"))
	}
}

package page

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
)

// shareOf returns where a time is on the timeline, which must show the whole run.
func (p *tab) shareOf(t time.Duration) float64 { return t.Seconds() / p.Duration().Seconds() }

func TestNamedMomentsAreColumns(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, job(t, "").report())
		p.click("#zoom-all")
		p.press("#device", kb.ArrowDown)
		wantMoment := func(name string, m query.Moment) {
			t.Helper()
			p.wantText("#selection", "at the "+name)
			p.wantStacks(p.export(query.Selection{At: m}, "device", "0"))
			if got, want := p.legend("#memory")["cached"], totalBytes(p.export(query.Selection{At: m}, "device", "0", "state", "cached")); got != want {
				t.Errorf("the timeline has %d bytes cached at the %s, want %d", got, name, want)
			}
		}
		p.clickAt(plot, 0.3)
		p.wantText(".map", "arenas at the failure")
		// The pointer is a little before the mark, where the tick before has other numbers.
		p.clickAt(plot, p.shareOf(p.OOMs()[0].Time)-0.002)
		wantMoment("failure", query.OOM)
		p.click(".marks button.peak")
		wantMoment("peak", query.Peak)
		p.click(".marks button.failure")
		wantMoment("failure", query.OOM)

		p.press("#memory", kb.End)
		wantMoment("end", query.End)
		p.keys(strings.Repeat(kb.ArrowLeft, 2))
		wantMoment("failure", query.OOM)
	})
}

func TestPeakOfOneDeviceAmongSeveral(t *testing.T) {
	p := open(t, job(t, "").report())
	p.click(`.marks button[title$="device 1"]`)
	p.wantText("#selection", "the peak of device 1")
	then := query.Moment(p.Devices[1].Peaks[0].Time)
	p.wantStacks(append(p.export(query.Selection{At: query.Peak}, "device", "1"), p.export(query.Selection{At: then}, "device", "0")...))
}

func TestEndAndPeakHaveOneFigureEach(t *testing.T) {
	p := open(t, llama(t, "").report())
	p.view("stacks")
	p.press("#memory", kb.Home+kb.End)
	p.wantStacks(p.export(query.Selection{At: query.End}))
	p.keys(kb.ArrowRight)
	p.wantStacks(p.export(query.Selection{At: query.End}))

	p.choose("peak")
	used := totalBytes(p.export(query.Selection{At: query.Peak}, "state", "used"))
	if got := slices.Concat(p.numbers("#held"), p.numbers("#remarks")); !slices.Equal(got, []int64{used + contextBytes, used, contextBytes}) {
		t.Errorf("the peak is %d: %s", got, p.text("#remarks"))
	}
	p.wantText("#remarks", "used", "context and driver")
}

func TestDragSnapsToSteps(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, "").report())
		p.view("stacks")
		p.click("#zoom-all")
		// It starts where a step has all its activations, and ends where one has few.
		p.drag(p.shareOf(4650*time.Millisecond), p.shareOf(8300*time.Millisecond))
		p.wantText("#held", "in 4 steps, from step 3 to step 7")
		if got := p.table(); len(got) != 1 || got[0].Line != "step train.py:9" || got[0].Bytes != 4*logitsBytes || got[0].Objects != 4 {
			t.Errorf("four steps kept %+v", got)
		}
		p.view("layers")
		if got := p.numbers("#tree tbody"); !slices.Equal(got, []int64{4 * logitsBytes, 4}) || p.text("#tree tbody .pick") != "lm_head" {
			t.Errorf("by layer, they kept %s", p.text("#tree tbody"))
		}
		p.view("holders")
		p.wantText("#tree tbody", "history[*]")
		p.wantText("#held, #remarks", "What the stacks that grew held", "and not their growth")

		p.view("stacks")
		p.click("#snap")
		p.wantTimes(4.6, 8.2)
		p.wantStacks(p.export(p.selected()))
	})
}

func TestDragAcrossTheWholeChart(t *testing.T) {
	p := open(t, llama(t, "").report())
	p.view("stacks")
	p.click("#zoom-all")
	p.drag(0.001, 0.999)
	if got := p.table()[0]; got.Line != "step train.py:9" || got.Bytes != (llamaSteps-1)*logitsBytes {
		t.Errorf("%s, the first line is %+v", p.text("#held"), got)
	}
	p.click("#snap")
	p.wantText("#held", "from 0s to the end")
	p.wantStacks(p.export(query.Selection{At: query.End}, "state", "used"))
	p.wantText("#remarks", "The context and driver (256 MiB) are left out")

	// The weights are there at the start of this range, and NVML has said nothing yet.
	p.drag(p.shareOf(2100*time.Millisecond), p.shareOf(6*time.Second))
	p.wantStacks(p.export(p.selected()))
	if text := p.text("#lines"); strings.Contains(text, "context") {
		t.Errorf("the context has grown: %s", text)
	}
}

func TestRankHasItsOwnPeak(t *testing.T) {
	s := newStudio(t, "")
	ranks, stack := []*event.Process{s.process, s.newProcess(101, "1")}, s.stack("work", 1)
	s.apply(event.Event{Op: event.Occupy, Total: capacity, Size: stranger})
	// Each peak lies between two ticks.
	for rank, size := range []uint64{3 * gib, gib} {
		s.process = ranks[rank]
		s.alloc(gib, 10*mib, event.Origin{Stack: stack})
		s.pass(time.Second)
		s.alloc(2*gib, size, event.Origin{Stack: stack})
		s.free(2 * gib)
		s.pass(time.Second)
	}
	p := open(t, s.report())
	p.press("#rank", kb.End)
	p.choose("peak")
	p.wantText("#selection", "the rank's own peak")
	p.wantStacks(p.export(query.Selection{At: query.OwnPeak}, "rank", "1"))
	if got := p.legend(".device"); got["used"] != gib+10*mib || got["other processes"] != stranger+10*mib {
		t.Errorf("at rank 1's peak, the device has %v", got)
	}
	p.wantText(".marks", "peak 1.01 GiB")
	p.press("#rank", kb.Home)
	p.wantStacks(p.export(query.Selection{At: query.Peak}))
}

// shownSeconds reads the zoom from the address, once that has changed. The page writes minor changes
// 100 ms late, so the address may first change for an earlier action, or for only a part of this one.
func (p *tab) shownSeconds(after func()) (from, to float64) {
	p.t.Helper()
	const zoom = `(new URLSearchParams(location.hash.slice(1)).get("zoom") ?? "")`
	before := eval[string](p, zoom)
	after()
	p.await(zoom + " !== " + strconv.Quote(before))
	// A browser runs timers of the same length in the order in which they were set.
	eval[bool](p, `new Promise(done => setTimeout(done, 100, true))`)
	start, end, _ := strings.Cut(eval[string](p, zoom), "..")
	from, _ = strconv.ParseFloat(start, 64)
	to, _ = strconv.ParseFloat(end, 64)
	return from / 1e9, to / 1e9
}

func TestPinchAndPan(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, job(t, "").report())
		whole := p.Duration().Seconds()
		// A small pinch is about thirty small turns of the wheel.
		from, to := p.shownSeconds(func() {
			eval[bool](p, `(e => { for (let i = 0; i < 30; i++) e.dispatchEvent(new WheelEvent("wheel",
				{deltaY: -3, ctrlKey: true, clientX: innerWidth / 2})); return true })(document.querySelector(%q))`, plot)
		})
		if width := to - from; width < whole/2 || width > 0.9*whole {
			t.Fatalf("a small pinch shows %.2f s of %.0f s", width, whole)
		}
		for name, move := range map[string]func(){
			"the wheel":  func() { p.wheel(plot, 0.5, -50, 0, false) },
			"the button": func() { p.click("#pan-left") },
			"the key":    func() { p.press("#memory", "[") },
		} {
			p.visit(p.url + "#zoom=30000000000..40000000000")
			if start, end := p.shownSeconds(move); start >= 30 || start < 25 || end-start < 9.99 || end-start > 10.01 {
				t.Errorf("%s pans from 30 to 40 s to %.2f to %.2f s", name, start, end)
			}
		}
	})
}

func TestResolutionIsStated(t *testing.T) {
	s := newStudio(t, "")
	stack := s.stack("fill", 1)
	for i := range uint64(100) {
		s.alloc((i+1)*gib, mib, event.Origin{Stack: stack})
		s.pass(4*time.Millisecond + 123*time.Microsecond)
	}
	p := open(t, s.report())
	p.press("#memory", kb.Home+strings.Repeat(kb.ArrowRight, 50))
	if from, to := p.shownSeconds(func() { p.keys(strings.Repeat("+", 12)) }); to-from < 2*event.Resolution.Seconds() {
		t.Errorf("the timeline zooms in to %v s", to-from)
	}
	p.wantText("#caveats", "The resolution is about 20ms")
	if fine := regexp.MustCompile(`\d\.\d+ms|\.\d{3,}s`).FindString(p.text("main")); fine != "" {
		t.Errorf("the page has the time %s", fine)
	}
}

func TestRangeSaysWhatIsNotSnapped(t *testing.T) {
	other := newStudio(t, "")
	other.process = other.newProcess(200, "1")
	other.pass(6 * time.Second)
	other.alloc(gib, gib, event.Origin{Stack: other.stack("once", 1)})
	other.pass(time.Second)
	p := open(t, report.New(query.Merge(llama(t, "").recording(), other.recording())))
	for selection, want := range map[string]string{
		"4200000000ns..8200000000ns": "The figures of python 200, rank 1 do include temporaries",
		"4200000000ns..4600000000ns": "too short to snap",
		"0ns..8200000000ns":          "A part of your range is outside these steps",
	} {
		p.visit(p.url + "#selection=" + selection)
		p.wantText("#remarks", want)
	}
}

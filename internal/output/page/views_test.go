package page

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
)

func (p *tab) view(name string) {
	p.t.Helper()
	p.click(fmt.Sprintf("#views .choice button[value=%s]", name))
}

func branch(path string) string { return fmt.Sprintf("#tree tr[data-path=%q]", path) }

// wantTree opens every branch, and expects each to have the samples whose frames begin with its path.
func (p *tab) wantTree(samples []*pprof.Sample, separator string) {
	p.t.Helper()
	eval[bool](p, `(() => { for (let e; e = document.querySelector('#tree [aria-expanded="false"]'); ) e.click(); return true })()`)
	want, leaves := map[string]amount{}, map[string]bool{}
	for _, s := range samples {
		parts := framesOf(s)
		slices.Reverse(parts)
		for depth := range parts {
			path := strings.Join(parts[:depth+1], separator)
			if !eval[bool](p, `document.querySelector("#each-layer").checked`) {
				path = regexp.MustCompile(`\.\d+`).ReplaceAllString(path, ".*")
			}
			want[path] = amount{want[path].Objects + inUse(s).Objects, want[path].Bytes + inUse(s).Bytes}
			leaves[path] = leaves[path] || depth == len(parts)-1
		}
	}
	for _, row := range each[listed](p, `#tree tbody tr:not([data-path=""])`,
		`{Line: e.dataset.path, Bytes: Number(e.cells[1].firstChild.value), Objects: Number(e.cells[2].firstChild?.value ?? 0)}`) {
		if got := (amount{row.Objects, row.Bytes}); got != want[row.Line] {
			p.t.Errorf("%s, the branch %s has %+v, want %+v", p.text("#held"), row.Line, got, want[row.Line])
		}
		delete(leaves, row.Line)
	}
	for path, isLeaf := range leaves {
		if isLeaf && want[path] != (amount{}) {
			p.t.Errorf("%s, the tree lacks %s", p.text("#held"), path)
		}
	}
	if got := p.numbers("#tree tfoot")[0]; got != totalBytes(samples) {
		p.t.Errorf("the tree's total is %d, want %d", got, totalBytes(samples))
	}
}

// wantOnScreen expects each element to be whole in the window, and below the bar that stays at its top.
func (p *tab) wantOnScreen(selectors ...string) {
	p.t.Helper()
	for _, selector := range selectors {
		if visible := each[bool](p, selector, `(b => b.height > 0 && b.top >= 0 && b.bottom <= innerHeight &&
			e.contains(document.elementFromPoint(b.x + 3, b.y + 8)))(e.getBoundingClientRect())`); len(visible) == 0 || !visible[0] {
			p.t.Errorf("%s is not on the screen", selector)
		}
	}
}

func TestFirstScreenHasTheAnswer(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, "").report())
		p.resize(1280, 720)
		answer := p.Answer()
		p.wantOnScreen(".finding h2", ".finding [data-view=holders]", ".finding [data-view=layers]", ".advice", ".bar", ".device .legend")
		p.wantText(".finding", "a leak filled the card", answer.What, answer.BestAdvice(), "step train.py:9")
		p.wantText(".finding [data-view=holders]", quantity.Bytes(answer.Root.Holders[0].Bytes)+"history[*]", "float32 4x1024x32000")
		p.wantText(".finding [data-view=layers]", "lm_head (Head)")
		p.wantText("#tree tbody tr:first-child", "history[*]", "float32 4x1024x32000", "activations")
	})
}

func TestTreesAgreeWithTheProfiles(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, "").report())
		for button, moment := range map[string]query.Moment{"failure": query.OOM, "peak": query.Peak, "end": query.End} {
			p.choose(button)
			p.view("holders")
			p.wantTree(p.export(query.Selection{At: moment, By: query.ByHolder}), "")
			p.view("layers")
			p.wantTree(p.export(query.Selection{At: moment, By: query.ByModule}), ".")
		}

		p.clickAt(plot, 0.41)
		at := p.selected()
		at.By = query.ByModule
		p.click("#each-layer")
		p.wantTree(p.export(at), ".")

		// No walk was made at that moment, and the view must not pretend so.
		p.view("holders")
		p.wantText("#remarks", "Holders are known only at some moments")
		p.wantText("#held", "at the peak")

		p.view("layers")
		p.choose("failure")
		p.wantTree(p.export(query.Selection{At: query.OOM, By: query.ByModule}), ".")
		p.wantText(branch("layers.1.mlp"), "MLP")
		for _, category := range []string{"parameters", "activations"} {
			want := totalBytes(p.export(query.Selection{At: query.OOM}, "module", "layers.1.mlp", "category", category))
			if got := p.numbers(branch("layers.1.mlp") + " [data-category=" + category + "]"); !slices.Equal(got, []int64{want}) {
				t.Errorf("the layer has %d bytes of %s, want %d", got, category, want)
			}
		}
	})
}

func TestViewsShareWhatIsPressed(t *testing.T) {
	p := open(t, llama(t, "").report())
	failure := query.Selection{At: query.OOM}
	p.click(branch("history[*]") + " .pick")
	p.view("layers")
	p.wantTree(p.export(query.Selection{At: query.OOM, By: query.ByModule}, "module", "lm_head"), ".")
	p.click("#picks button[value=holder]")

	p.click("#each-layer")
	p.wantTree(p.export(query.Selection{At: query.OOM, By: query.ByModule}), ".")
	p.click(branch("layers.1.mlp") + " .pick")
	p.view("stacks")
	inLayer := p.export(failure, "module", "layers.1.mlp")
	p.wantStacks(inLayer)
	if diff := cmp.Diff(map[string]int64{"load train.py:5": 100 * mib, "step train.py:9": layerBytes}, p.legend("#memory")); diff != "" {
		t.Errorf("the timeline of one layer (-want +got):\n%s", diff)
	}
	p.click("#picks button[value=layer]")

	p.click(`#lines .line[title^="load"]`)
	p.view("holders")
	p.wantTree(p.export(query.Selection{At: query.OOM, By: query.ByHolder}, "category", "parameters"), "")
}

func TestCategoryFiltersEverything(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, "").report())
		by := func(by query.By, labels ...string) []*pprof.Sample {
			return p.export(query.Selection{At: query.OOM, By: by}, labels...)
		}
		p.click(".bar [data-category=activations]")
		p.wantTree(by(query.ByHolder, "category", "activations"), "")
		p.view("layers")
		p.wantTree(by(query.ByModule, "category", "activations"), ".")
		p.view("stacks")
		p.wantStacks(by(query.ByStack, "category", "activations"))
		if got := p.numbers("#memory .legend"); !slices.Equal(got, []int64{totalBytes(by(query.ByStack, "category", "activations"))}) {
			t.Errorf("the timeline has %d", got)
		}
		p.click(`.device .legend button[value="context and driver"]`)
		p.wantStacks(by(query.ByStack, "state", "unexplained"))
		p.click(`.device .legend button[value="context and driver"]`)
		p.wantStacks(by(query.ByStack))
	})
}

func TestWrappersAreFolded(t *testing.T) {
	p := open(t, llama(t, "").report())
	p.view("stacks")
	depthOf := func(name string) []int {
		return each[int](p, fmt.Sprintf("#flame g[name^=%q]", name), `e.transform.baseVal[0].matrix.f / 20`)
	}
	if got := depthOf("Head.forward"); !slices.Equal(got, []int{4}) || len(depthOf("Module.")) > 0 {
		t.Errorf("the head is in row %d, want it under all, the script, its function and the model", got)
	}
	p.click("#all-frames")
	p.wantFlame(p.export(query.Selection{At: query.OOM, AllFrames: true}))
	if got := depthOf("Head.forward"); !slices.Equal(got, []int{8}) {
		t.Errorf("with all frames, the head is in row %d", got)
	}
}

func TestSearchForCategoriesLinesAndLayers(t *testing.T) {
	p := open(t, llama(t, "").report())
	p.view("stacks")
	p.choose("peak")
	peak := query.Selection{At: query.Peak}
	for term, want := range map[string]int64{
		"activations":    totalBytes(p.export(peak, "category", "activations")),
		"activations.py": llamaLayers * 20 * mib,
		":10":            llamaLayers * 20 * mib,
		":105":           llamaLayers * layerBytes,
		"layers.2.mlp":   totalBytes(p.export(peak, "module", "layers.2.mlp")),
	} {
		eval[any](p, `document.querySelector("#search").select(), 0`)
		if p.press("#search", term); !slices.Equal(p.numbers("#found"), []int64{want}) || want == 0 {
			t.Errorf("%q finds %d bytes, want %d", term, p.numbers("#found"), want)
		}
	}
}

func TestLinesSortByNumber(t *testing.T) {
	s := newStudio(t, "")
	for _, line := range []int{10, 11, 12, 5, 9} {
		s.alloc(uint64(line)*gib, mib, event.Origin{Stack: s.stack("main", line)})
	}
	p := open(t, s.report())
	p.click("#lines button[value=line]")
	if got := p.text("#lines tbody th span"); got != "train.py:5 train.py:9 train.py:10 train.py:11 train.py:12" {
		t.Errorf("the order is %s", got)
	}
}

func TestLinksShowTheFindingsOwnNumbers(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, "").report())
		p.resize(1280, 720)
		p.click("#more-findings > summary")
		for _, f := range p.Notable() {
			// The user has been looking at something else.
			p.view("stacks")
			p.choose("peak")
			p.press(`#flame g[name^="load"]`, kb.Enter)
			p.click(".device .legend button[value=parameters]")

			p.click(fmt.Sprintf("[data-kind=%s] p .link:first-of-type", f.Kind))
			want := []int64{f.Bytes, f.Evidence.Objects}
			if f.Kind == findings.OOM {
				want = []int64{f.Evidence.RootBytes, f.Root.Blocks.Totals().Used.Objects}
			}
			if got := [][]int64{p.numbers("#held"), p.numbers("#lines tfoot")}; !cmp.Equal(got, [][]int64{want, want}) {
				t.Errorf("the link of %s shows %d, want %d", f.Kind, got, want)
			}
			p.wantText(fmt.Sprintf("[data-kind=%s]", f.Kind), quantity.Bytes(want[0]))
			p.wantOnScreen("#held", "#lines tbody tr", `#flame g[name^="Head.forward"]`)
			if f.Kind == findings.Leak {
				p.wantText("#memory .legend li:first-child", "the finding's stacks")
			}
			p.view("layers")
			if got := p.numbers(branch("lm_head"))[:2]; !slices.Equal(got, want) {
				t.Errorf("the layer of %s has %d, want %d", f.Kind, got, want)
			}
		}
		if len(p.Notable()) != 2 {
			t.Errorf("the findings are %+v, want a failure and a leak", p.Notable())
		}
	})
}

func TestFindingLeavesOutTheRunningStep(t *testing.T) {
	s := newStudio(t, "")
	both := s.stack("infer", 7)
	for step := range uint64(30) {
		s.alloc((step+2)*gib, 5*mib, event.Origin{Stack: both})
		s.alloc(gib, 700*mib, event.Origin{Stack: both})
		if s.pass(time.Second); step < 29 {
			s.free(gib)
		}
	}
	p := open(t, s.report())
	if got := p.numbers("#lines tfoot"); !slices.Equal(got, []int64{150 * mib, 30}) || p.Answer().Bytes != got[0] {
		t.Errorf("the page opens on %d, and the finding has %d bytes", got, p.Answer().Bytes)
	}
}

func TestHostMemoryIsAView(t *testing.T) {
	s := newStudio(t, "")
	s.run.SamplesHost = true
	rows, table := s.stack("append_row", 3), s.stack("load_table", 4)
	s.alloc(gib, mib, event.Origin{Stack: table})
	s.apply(event.Event{Op: event.AllocHost, Address: 16, Handle: 1, Total: 90 * mib, Origin: event.Origin{Stack: table}})
	for second := range uint64(40) {
		s.apply(event.Event{Op: event.AllocHost, Address: 32 + second*16, Handle: 1, Total: 20 * mib, Origin: event.Origin{Stack: rows}})
		s.apply(event.Event{Op: event.Resident, Size: 200*mib + second*21*mib})
		s.pass(time.Second)
	}
	p := open(t, s.report())
	if f := p.Answer(); f.Kind != findings.HostGrowth || !slices.Equal(p.numbers("#resident"), []int64{f.Bytes}) || p.table()[0].Bytes != f.HostCauses[0].Bytes {
		t.Errorf("the page opens on %s and %+v for %+v", p.text("#resident"), p.table(), f)
	}
	p.choose("end")
	p.wantStacks(p.export(query.Selection{At: query.End, Space: event.HostSpace}))

	p.dragOn("#host .u-over", 0.25, 0.75)
	growth := p.selected()
	growth.Space = event.HostSpace
	p.wantStacks(p.export(growth))
	seconds := int64((time.Duration(growth.At) - *growth.Since) / time.Second)
	if got := p.numbers("#resident")[2]; got != seconds*21*mib || seconds < 10 {
		t.Errorf("resident memory grew by %d bytes in %d s", got, seconds)
	}
}

func TestObjectsSayTheirKind(t *testing.T) {
	p := open(t, llama(t, "").report())
	p.view("stacks")
	p.press("#space", kb.End)
	if got := each[string](p, "#lines tbody small", "e.textContent"); !slices.Equal(got, []string{event.Context.Noun(), event.Graph.Noun()}) {
		t.Errorf("the objects are %q", got)
	}
	p.wantText("#memory .legend", event.Context.Noun(), event.Graph.Noun())
}

func TestFoldedStacksKeepTheirLayersAndHolders(t *testing.T) {
	within := fullBudget
	within.changes, within.nodes = 1000, 1
	p := openWithin(t, llama(t, "").report(), within)
	p.wantText("#notes", "[other] combines")
	p.wantTree(p.export(query.Selection{At: query.OOM, By: query.ByHolder}), "")
	p.view("layers")
	p.wantTree(p.export(query.Selection{At: query.OOM, By: query.ByModule}), ".")

	within.rows, within.pieces = 2, readingShare
	p = openWithin(t, llama(t, "").report(), within)
	for _, view := range []string{"holders", "layers"} {
		p.view(view)
		if rest, total := p.numbers(branch(other))[0], p.numbers("#tree tfoot")[0]; rest == 0 || total != totalBytes(p.export(query.Selection{At: query.OOM})) {
			t.Errorf("by %s, the total is %d with %d folded", view, total, rest)
		}
	}
}

package page

import (
	"html"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

func TestAddressKeepsTheView(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := open(t, llama(t, "").report())
		shown := func() string {
			return p.text("nav output, #picks, #span, #held, #found, #views :is(.beside, #tree):not([hidden]) :is(#flame, table)")
		}
		screens := []string{shown()}
		for _, change := range []func(){
			func() { p.view("layers") },
			func() { p.click(branch("lm_head") + " .pick") },
			func() { p.drag(0.3, 0.7) },
			func() { p.view("stacks") },
			func() { p.click(`#flame g[name^="step"]`) },
			func() { p.click(".device .legend button[value=activations]") },
		} {
			change()
			screens = append(screens, shown())
		}
		for _, want := range slices.Backward(screens[:len(screens)-1]) {
			eval[bool](p, `new Promise(done => { addEventListener("hashchange", () => done(true), {once: true}); history.back() })`)
			if got := shown(); got != want {
				t.Errorf("Back shows %s\nwant %s", got, want)
			}
		}

		p.view("stacks")
		p.drag(0.3, 0.7)
		p.click("#zoom-in")
		p.click("#lines button[value=age]")
		p.press("#search", "a&b=#")
		p.await(`new URLSearchParams(location.hash.slice(1)).get("search") === "a&b=#"`)
		want, address := shown(), eval[string](p, "location.href")
		if p.reload(); shown() != want {
			t.Errorf("a reload shows %s\nwant %s", shown(), want)
		}
		if p.visit(address); shown() != want {
			t.Errorf("the link shows %s\nwant %s", shown(), want)
		}
	})
}

func TestAddressOfAnotherReport(t *testing.T) {
	p := open(t, job(t, "").report())
	p.visit(p.url + "#selection=leak-7-x&process=gone&rank=9&device=7&view=no&zoom=5..1&sort=x&snap=constructor&space=host&frame=q&holder=h")
	p.wantText("#unknown", "does not have the selection", "process")
	p.wantStacks(p.export(query.Selection{At: query.Peak}))
}

func TestAddressTellsTwinsApart(t *testing.T) {
	s := newStudio(t, "")
	before, after := s.process, s.newProcess(100, "0")
	// The two processes have one name and PID, as around an exec, and leak from one stack.
	stack := s.stack("remember", 1)
	for step := range uint64(30) {
		for i, p := range []*event.Process{before, after} {
			s.process = p
			s.alloc((step+2)*gib, uint64(1+i)*10*mib, event.Origin{Stack: stack})
		}
		s.pass(time.Second)
	}
	p := open(t, s.report())
	p.click("#more-findings > summary")
	p.click("#more-findings p .link")
	want := p.text("#held, nav")
	if p.reload(); p.text("#held, nav") != want || p.numbers("#held")[0] != p.Notable()[1].Bytes {
		t.Errorf("a reload shows %s, want %s", p.text("#held"), want)
	}
	p.press("#process", kb.End)
	p.choose("end")
	if p.reload(); p.numbers("#held")[0] != 30*20*mib {
		t.Errorf("a reload shows another process: %s", p.text("#held"))
	}
}

func TestAddressFollowsAFindingThatBecomesALeak(t *testing.T) {
	s := newStudio(t, "")
	stack, address := s.stack("remember", 1), ""
	for step := range uint64(30) {
		s.alloc((step+1)*gib, 10*mib, event.Origin{Stack: stack})
		if s.pass(time.Second); step == 3 {
			p := open(t, (&liveRun{studio: s}).soFar())
			p.click("[data-kind=held_at_exit] p .link")
			address = eval[string](p, "location.hash")
		}
	}
	p := open(t, s.report())
	p.visit(p.url + address)
	p.wantText("#held", "“leak”: 300 MiB")
}

// liveRun serves the page of a recording that a test adds to.
type liveRun struct {
	*studio
	sync.Mutex
	isOver bool
}

func (l *liveRun) soFar() *report.Report {
	w, _ := l.encode(false)
	r := w.Freeze()()
	r.Status.Live = true
	return report.New(query.Merge(r))
}

func (l *liveRun) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	l.Lock()
	defer l.Unlock()
	if l.isOver {
		panic(http.ErrAbortHandler)
	}
	if err := WriteLive(w, l.soFar(), "/runs/out/report.html"); err != nil {
		l.t.Error(err)
	}
}

func TestLivePageUpdatesItself(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		run := &liveRun{studio: newStudio(t, "")}
		run.status = snapshot.Status{SawLibrary: true}
		run.pass(time.Second)
		server := httptest.NewServer(run)
		defer server.Close()
		p := openURL(t, run.soFar(), server.URL+"/")
		p.resize(1280, 720)
		p.wantText("#findings", "No CUDA call yet")
		p.wantText("#live", "/runs/out/report.html")
		if text := p.text("main"); strings.Contains(text, "no GPU") || p.text("[role=alert]") != "" {
			t.Errorf("before the first call, the page says %s", text)
		}
		if got := each[string](p, "#live a", "e.href"); !slices.Equal(got, []string{server.URL + "/debug/pprof/"}) {
			t.Errorf("the links are %s", got)
		}

		allocate := func(function string, address uint64) {
			run.Lock()
			run.status.SawCall = true
			run.alloc(address, gib, event.Origin{Stack: run.stack(function, 1)})
			run.pass(time.Second)
			p.Report = run.soFar()
			run.Unlock()
			p.await(`document.querySelector("#flame")?.textContent.includes("` + function + `")`)
		}
		allocate("load", gib)
		p.choose("peak")
		p.press("#search", "lad"+kb.ArrowLeft+kb.ArrowLeft)
		scrolled := eval[float64](p, "scrollTo(0, 150), scrollY")
		allocate("grow", 2*gib)
		p.keys("o")
		p.wantText("#selection", "at the peak")
		p.wantFlame(p.export(query.Selection{At: query.Peak}))
		if got, place := p.table(), eval[float64](p, "scrollY"); len(got) != 1 || got[0].Line != "load train.py:1" || place != scrolled || place == 0 {
			t.Errorf("after an update, the page is at %v and finds %+v", place, got)
		}

		run.Lock()
		run.isOver = true
		run.Unlock()
		p.await(`document.querySelector("#live").textContent.includes("The run has ended")`)
		p.wantFlame(p.export(query.Selection{At: query.Peak}))
	})
}

// A notebook shows the page as the text of a frame. Only the test may look inside this one.
func TestPageWorksAsTheTextOfAFrame(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		r := llama(t, "").report()
		var page strings.Builder
		must(t, Write(&page, r))
		p := newTab(t, r, []byte(`<link rel="icon" href="data:,"><iframe srcdoc="`+html.EscapeString(page.String())+`"></iframe>`))
		must(t, p.driver.navigate(p.url))
		const button = `frames[0]?.document.querySelector("#views button[value=layers]")`
		p.await(button + ` != null`)
		eval[bool](p, `(%s.click(), true)`, button)
		p.await(`frames[0].document.querySelector("#tree:not([hidden])")?.textContent.includes("lm_head") === true`)
	})
}

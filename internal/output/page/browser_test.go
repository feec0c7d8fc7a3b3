package page

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/testenv"
)

// All tests share one Chromium, which is slow to start.
var browser struct {
	once sync.Once
	ctx  context.Context
	stop func()
	err  error
}

func TestMain(m *testing.M) {
	status := m.Run()
	if browser.stop != nil {
		browser.stop()
	}
	os.Exit(status)
}

func startBrowser(path string) {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(2*time.Minute),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"))
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	browser.ctx, browser.stop, browser.err = ctx, func() { stop(); stopAllocator() }, chromedp.Do(ctx)
}

// tab is a page in the browser. When its test ends, it must have asked for
// nothing but itself, and thrown no exception.
type tab struct {
	t   testing.TB
	ctx context.Context
	*report.Report
	url string

	mu       sync.Mutex
	mishaps  []string
	requests int
}

func open(t testing.TB, r *report.Report) *tab { return openWithin(t, r, fullBudget) }

func openWithin(t testing.TB, r *report.Report, b budget) *tab {
	t.Helper()
	var html bytes.Buffer
	must(t, write(&html, r, b))
	p := newTab(t, r, html.Bytes())
	p.load()
	return p
}

func newTab(t testing.TB, r *report.Report, html []byte) *tab {
	t.Helper()
	chromium := testenv.Tool(t, "chromium")
	browser.once.Do(func() { startBrowser(chromium) })
	must(t, browser.err)
	file := filepath.Join(t.TempDir(), "report.html")
	must(t, os.WriteFile(file, html, 0o600))

	p := &tab{t: t, Report: r, url: "file://" + file}
	ctx, closeTab := chromedp.NewContext(browser.ctx, chromedp.WithListener(p.listen))
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	p.ctx = ctx
	t.Cleanup(func() {
		defer cancel()
		defer closeTab()
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.mishaps) > 0 || p.requests == 0 {
			t.Errorf("the page was requested %d times, and had %q", p.requests, p.mishaps)
		}
	})
	p.do(chromedp.EmulateViewport(1300, 1800))
	return p
}

func (p *tab) listen(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if e.Request.URL == p.url {
			p.requests++
		} else if !strings.HasPrefix(e.Request.URL, "data:") {
			p.mishaps = append(p.mishaps, "a request for "+e.Request.URL)
		}
	case *runtime.EventExceptionThrown:
		p.mishaps = append(p.mishaps, fmt.Sprint("an exception: ", e.ExceptionDetails.Exception.Description))
	}
}

func (p *tab) load() {
	p.t.Helper()
	p.do(chromedp.Navigate(p.url), chromedp.WaitReady(chromedp.CSS(`main[aria-busy="false"]`)))
	// uPlot lays itself out after the script has returned.
	eval[bool](p, `new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))`)
	if text := p.text("main"); strings.Contains(text, "cannot be drawn") {
		p.t.Fatal(text)
	}
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	must(p.t, chromedp.Do(p.ctx, steps...))
}

func eval[T any](p *tab, format string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...), chromedp.EvalAwaitPromise))
	must(p.t, err)
	return value
}

// each returns the value of an expression of e for each element.
func each[T any](p *tab, selector, expression string) []T {
	p.t.Helper()
	return eval[[]T](p, `[...document.querySelectorAll(%q)].map(e => (%s))`, selector, expression)
}

// text returns what can be read, with plain spaces.
func (p *tab) text(selector string) string {
	p.t.Helper()
	return strings.Join(strings.Fields(strings.Join(each[string](p, selector, "e.innerText"), " ")), " ")
}

func (p *tab) wantText(selector string, parts ...string) {
	p.t.Helper()
	text := p.text(selector)
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.t.Errorf("%s lacks %q: %s", selector, part, text)
		}
	}
}

// numbers returns the exact values behind the numbers that are shown.
func (p *tab) numbers(selector string) []int64 {
	p.t.Helper()
	return each[int64](p, selector+" data", "Number(e.value)")
}

// point returns the spot at a share of an element's width.
func (p *tab) point(selector string, share float64) (x, y float64) {
	p.t.Helper()
	boxes := each[struct{ X, Y, Width, Height float64 }](p, selector,
		`(e.scrollIntoViewIfNeeded(), (b => ({X: b.x, Y: b.y, Width: b.width, Height: b.height}))(e.getBoundingClientRect()))`)
	if len(boxes) != 1 {
		p.t.Fatalf("%d elements are %s", len(boxes), selector)
	}
	return boxes[0].X + share*boxes[0].Width, boxes[0].Y + boxes[0].Height/2
}

func (p *tab) clickAt(selector string, share float64) {
	p.t.Helper()
	p.do(chromedp.MouseClickXY(p.point(selector, share)))
}

func (p *tab) click(selector string) {
	p.t.Helper()
	p.clickAt(selector, 0.5)
}

func (p *tab) drag(from, to float64) {
	p.t.Helper()
	start, y := p.point(plot, from)
	end, _ := p.point(plot, to)
	p.do(chromedp.DragAndDropXY(start, y, end, y, 3))
}

// press types into an element.
func (p *tab) press(selector, keys string, modifiers ...chromedp.Modifier) {
	p.t.Helper()
	p.do(chromedp.Focus(chromedp.CSS(selector)), chromedp.KeyEvent(keys, chromedp.KeyModifiers(modifiers...)))
}

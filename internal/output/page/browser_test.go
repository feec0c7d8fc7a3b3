package page

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/vramprof/vramprof/internal/analysis/report"
)

// These limits are generous because a busy machine makes a browser very slow.
const startTimeout, tabTimeout, awaitTimeout = 2 * time.Minute, 3 * time.Minute, 30 * time.Second

func TestMain(m *testing.M) {
	status := m.Run()
	stopChromium()
	stopFirefox()
	os.Exit(status)
}

// driver controls one tab of a browser. Positions are CSS pixels in the viewport.
type driver interface {
	// navigate returns after the load event.
	navigate(address string) error
	resize(width, height int) error
	// evaluate returns a script's value as JSON, or nothing for undefined. It waits for a promise.
	evaluate(script string) ([]byte, error)
	hover(x, y float64) error
	click(x, y float64) error
	drag(fromX, toX, y float64) error
	wheel(x, y, deltaX, deltaY float64, control bool) error
	// keys types characters and the constants of chromedp's package kb.
	keys(keys string, held chromedp.Modifier) error
}

// inEachBrowser runs a test once in each browser. Other tests use Chromium.
func inEachBrowser(t *testing.T, test func(t *testing.T)) {
	for _, name := range []string{"chromium", "firefox"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

// inFirefox goes by the test's name, so that nested subtests keep their browser.
func inFirefox(t testing.TB) bool { return strings.Contains(t.Name(), "/firefox") }

// tab is a page in the browser. When its test ends, it must have asked for
// nothing but itself, and thrown no exception.
type tab struct {
	t      testing.TB
	driver driver
	*report.Report
	url string // It has no fragment.

	mu       sync.Mutex
	mishaps  []string
	requests int
}

func open(t testing.TB, r *report.Report) *tab { return openWithin(t, r, fullBudget) }

func openWithin(t testing.TB, r *report.Report, b budget) *tab {
	t.Helper()
	var html bytes.Buffer
	must(t, newSurvey(r).write(&html, b))
	p := newTab(t, r, html.Bytes())
	p.load()
	return p
}

// openURL opens a page that the test serves on 127.0.0.1.
func openURL(t testing.TB, r *report.Report, address string) *tab {
	t.Helper()
	p := blankTab(t, r, address)
	p.visit(address)
	return p
}

// newTab writes a page to a file, and returns a tab that has not loaded it yet.
func newTab(t testing.TB, r *report.Report, html []byte) *tab {
	t.Helper()
	file := filepath.Join(t.TempDir(), "report.html")
	must(t, os.WriteFile(file, html, 0o600))
	return blankTab(t, r, (&url.URL{Scheme: "file", Path: file}).String())
}

func blankTab(t testing.TB, r *report.Report, address string) *tab {
	t.Helper()
	own, err := url.Parse(address)
	must(t, err)
	own.Fragment = ""
	if own.Path == "" {
		// A browser adds this slash to the address that it requests.
		own.Path = "/"
	}
	p := &tab{t: t, Report: r, url: own.String()}
	if inFirefox(t) {
		p.driver = newFirefoxTab(t, p)
	} else {
		p.driver = newChromiumTab(t, p)
	}
	t.Cleanup(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.mishaps) > 0 || p.requests == 0 {
			t.Errorf("the page was requested %d times, and had %q", p.requests, p.mishaps)
		}
	})
	must(t, p.driver.resize(1300, 1800))
	return p
}

// watcher is told what a page does. A driver calls it from another goroutine.
type watcher interface {
	requested(address string)
	threw(exception string)
}

func (p *tab) requested(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if document, _, _ := strings.Cut(address, "#"); document == p.url {
		p.requests++
	} else if !strings.HasPrefix(address, "data:") {
		p.mishaps = append(p.mishaps, "a request for "+address)
	}
}

func (p *tab) threw(exception string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mishaps = append(p.mishaps, "an exception: "+exception)
}

func (p *tab) load() {
	p.t.Helper()
	must(p.t, p.driver.navigate(p.url))
	p.awaitDrawing()
}

// visit loads the tab's own address with any fragment, as a new tab would.
func (p *tab) visit(address string) {
	p.t.Helper()
	// A browser keeps the document if only the fragment changes.
	must(p.t, p.driver.navigate("about:blank"))
	must(p.t, p.driver.navigate(address))
	p.awaitDrawing()
}

// reload asks the page itself, because a browser learns of a change to the address only a moment later.
func (p *tab) reload() {
	p.t.Helper()
	eval[bool](p, `setTimeout(() => location.reload()), window.isOld = true`)
	p.await("!window.isOld")
	p.awaitDrawing()
}

func (p *tab) resize(width, height int) {
	p.t.Helper()
	must(p.t, p.driver.resize(width, height))
	p.awaitFrame()
}

func (p *tab) awaitDrawing() {
	p.t.Helper()
	p.await(`document.querySelector('main[aria-busy="false"]')`)
	// uPlot lays itself out after the script has returned.
	p.awaitFrame()
	if text := p.text("main"); strings.Contains(text, "cannot be drawn") {
		p.t.Fatal(text)
	}
}

func (p *tab) awaitFrame() {
	p.t.Helper()
	eval[bool](p, `new Promise(done => requestAnimationFrame(() => setTimeout(done, 0, true)))`)
}

// await waits until a JavaScript condition holds. An error counts as "not yet",
// because the page may be loading, or an element may not exist so far.
func (p *tab) await(expression string) {
	p.t.Helper()
	for deadline := time.Now().Add(awaitTimeout); ; time.Sleep(10 * time.Millisecond) {
		value, err := p.driver.evaluate(fmt.Sprintf("Promise.resolve((%s)).then(Boolean)", expression))
		if string(value) == "true" {
			return
		}
		if time.Now().After(deadline) {
			p.t.Fatalf("after %v, this does not hold: %s (last error: %v)", awaitTimeout, expression, err)
		}
	}
}

func eval[T any](p *tab, format string, args ...any) (value T) {
	p.t.Helper()
	script := fmt.Sprintf(format, args...)
	data, err := p.driver.evaluate(script)
	must(p.t, err)
	if len(data) > 0 && string(data) != "null" {
		must(p.t, json.Unmarshal(data, &value))
		return value
	}
	// A missing value must not pass for zero or for an empty string.
	switch reflect.TypeFor[T]().Kind() {
	case reflect.Interface, reflect.Pointer, reflect.Slice, reflect.Map:
	default:
		p.t.Fatalf("this is null or undefined: %s", script)
	}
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

package page

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// eventLogPage lists the input events that it gets from the browser itself.
const eventLogPage = `<!doctype html><link rel="icon" href="data:,">
<meta http-equiv="Content-Security-Policy" content="img-src data:">
<body style="margin: 0"><main aria-busy="false"><div style="width: 1000px; height: 100px"></div><input></main>
<script>
var seen = [], firstHash = location.hash;
for (const type of ["mousedown", "mouseup", "dblclick", "wheel", "keydown"]) addEventListener(type, e => {
	if (type == "wheel") e.preventDefault();
	if (!e.isTrusted || e.key == "Shift" || e.key == "Control") return;
	seen.push([type, e.key, e.clientX, e.deltaX, e.deltaY, e.shiftKey && "shift", e.ctrlKey && "control"].filter(Boolean).join(" "));
}, {passive: false});
</script>`

func serveEventLog(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		_, _ = io.WriteString(w, eventLogPage)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestDriversSendTheSameEvents(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		p := openURL(t, nil, serveEventLog(t)+"#first")
		p.click("div")
		p.click("div")
		p.dragOn("div", 0.2, 0.8)
		p.wheel("div", 0.3, 0, -120, true)
		p.wheel("div", 0.4, 50, 0, false)
		p.press("input", "a"+kb.Home)
		p.keys(kb.End, chromedp.ModifierShift)
		p.keys("b")
		want := []string{
			"mousedown 500", "mouseup 500", "mousedown 500", "mouseup 500", "mousedown 200", "mouseup 800",
			"wheel 300 -120 control", "wheel 400 50", "keydown a", "keydown Home", "keydown End shift", "keydown b",
		}
		if got := eval[[]string](p, "seen"); !slices.Equal(got, want) {
			t.Errorf("the page saw %q, want %q", got, want)
		}
		p.await(`document.querySelector("input").value == "b"`)
		p.hoverAt("div", 0.5)
		p.await(`document.querySelector("div:hover")`)

		p.resize(400, 700)
		p.reload()
		p.await(`innerWidth == 400 && innerHeight == 700 && firstHash == "#first" && seen.length == 0`)
		p.visit(p.url + "#second")
		p.await(`firstHash == "#second"`)
	})
}

func TestDriversNoticeMishaps(t *testing.T) {
	inEachBrowser(t, func(t *testing.T) {
		server := serveEventLog(t)
		file := newTab(t, nil, []byte(eventLogPage))
		file.load()
		for _, p := range []*tab{file, openURL(t, nil, server)} {
			p.wantMishap(fmt.Sprintf(`fetch("%s/other")`, server), "/other")
			p.wantMishap(fmt.Sprintf(`new Image().src = "%s/blocked"`, server), "/blocked")
			p.wantMishap(`throw new Error("thrown")`, "thrown")
			p.wantMishap(`Promise.reject(new Error("rejected"))`, "rejected")
		}
	})
}

// wantMishap runs a script as the page's own, and removes the mishap that it must cause.
func (p *tab) wantMishap(script, want string) {
	p.t.Helper()
	eval[any](p, `document.body.append(Object.assign(document.createElement("script"), {text: %q}))`, script)
	var got []string
	for deadline := time.Now().Add(awaitTimeout); len(got) == 0 && time.Now().Before(deadline); {
		p.awaitFrame()
		p.mu.Lock()
		got, p.mishaps = p.mishaps, nil
		p.mu.Unlock()
	}
	if len(got) != 1 || !strings.Contains(got[0], want) {
		p.t.Errorf("in %s, %s gives the mishaps %q", p.url, script, got)
	}
}

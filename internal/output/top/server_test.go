package top

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	runtimepprof "runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// printed runs top with no terminal.
func printed(t *testing.T, target, tokenFile string) (string, error) {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	if err != nil {
		t.Fatal(err)
	}
	defer out.Close()
	err = Run(t.Context(), target, tokenFile, os.Stdin, out)
	text, _ := os.ReadFile(out.Name())
	return string(text), err
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func listen(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	s := httptest.NewServer(handle)
	t.Cleanup(s.Close)
	return s
}

func answer(w http.ResponseWriter, r *http.Request) {
	switch pid := r.URL.Query().Get("pid"); {
	case r.URL.Path == "/report.json":
		fmt.Fprint(w, `{"devices": [{"host": "node", "device": "0", "name": "A GPU", "end": {"capacity": 1073741824}}]}`)
	case r.URL.Path != "/debug/pprof/heap":
		http.NotFound(w, r)
	case pid == "" || pid == "10":
		p := heapOf(held(256*mib, "weights"))
		p.Comments = []string{"incomplete: 3 events lost"}
		_ = p.Write(w)
	default:
		http.Error(w, "process "+pid+" is not traced", http.StatusNotFound)
	}
}

func TestFormsOfAnAddress(t *testing.T) {
	s := listen(t, answer)
	proxied := listen(t, http.StripPrefix("/node-1", http.HandlerFunc(answer)).ServeHTTP)
	address := s.Listener.Addr().String()
	_, port, _ := strings.Cut(address, ":")
	for _, target := range []string{s.URL, s.URL + "/", s.URL + "/debug/pprof/heap?pid=10&seconds=5", address, port, ":" + port, proxied.URL + "/node-1/"} {
		text, err := printed(t, target, "")
		if err != nil {
			t.Errorf("%s: %v", target, err)
		}
		want(t, text, `: live$`, `^incomplete: 3 events lost`, `^0 +25% of 1.0 GiB  A GPU`, `^weights < main +1 +256 MiB$`, `!GROWTH`, `!\x1b`)
	}
	t.Chdir(t.TempDir())
	if err := os.Mkdir(port, 0o777); err != nil {
		t.Fatal(err)
	}
	_, err := printed(t, port, "")
	want(t, fmt.Sprint(err), `run.vram does not exist`)
}

func TestToken(t *testing.T) {
	s := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer sesame" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		answer(w, r)
	})
	for file, pattern := range map[string]string{
		fileWith(t, "sesame\n"): `A GPU`,
		"":                      `needs a token; give it with --token-file`,
		fileWith(t, "wrong"):    `refused the token`,
		fileWith(t, "\n"):       `must hold one word`,
		t.TempDir() + "/none":   `--token-file.*no such file`,
	} {
		text, err := printed(t, s.URL, file)
		want(t, fmt.Sprint(text, err), pattern)
	}
}

func TestBadTargets(t *testing.T) {
	var whole bytes.Buffer
	_ = heapOf(held(1, "f")).Write(&whole)
	saying := func(text string) string {
		return listen(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }).URL
	}
	goServer := listen(t, func(w http.ResponseWriter, _ *http.Request) { _ = runtimepprof.Lookup("heap").WriteTo(w, 0) })
	failing := listen(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "bad\x1b[2J\nmore", http.StatusBadGateway) })
	redirecting := listen(t, http.RedirectHandler(listen(t, answer).URL+"/debug/pprof/heap", http.StatusFound).ServeHTTP)
	closed := httptest.NewServer(nil)
	cases := map[string]string{
		closed.URL:                              `nothing listens there`,
		listen(t, http.NotFound).URL:            `no /debug/pprof/heap, so it is not a vramprof server`,
		saying("<html>"):                        `not a vramprof server`,
		saying(whole.String()[:whole.Len()-12]): `was incomplete`,
		goServer.URL:                            `not a profile of GPU memory`,
		failing.URL:                             `502 Bad Gateway: bad�\[2J$`,
		redirecting.URL:                         `302 Found`,
		listen(t, answer).URL + "?pid=11":       `process 11 is not traced`,
		"ftp://127.0.0.1":                       `not a server's address`,
		"http://":                               `not a server's address`,
		t.TempDir() + "/none":                   `does not exist`,
		fileWith(t, "some other file's text"):   `not a .*recording`,
		os.DevNull:                              `not a regular file`,
	}
	closed.Close()
	for target, pattern := range cases {
		_, err := printed(t, target, "")
		want(t, fmt.Sprint(err), pattern)
	}
}

func TestBusyServerIsAskedAgain(t *testing.T) {
	var requests atomic.Int32
	s := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 || r.URL.Path == "/report.json" {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		answer(w, r)
	})
	text, err := printed(t, s.URL, "")
	want(t, fmt.Sprint(text, err), `^0 +256 MiB`)
}

func TestReportIsAskedForUntilItHasTheDevice(t *testing.T) {
	var reports atomic.Int32
	s := listen(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/report.json" && reports.Add(1) == 1 {
			fmt.Fprint(w, `{"devices": []}`)
			return
		}
		answer(w, r)
	})
	from, err := newServer(s.URL, "")
	if err != nil {
		t.Fatal(err)
	}
	for i, step := range []struct {
		wait    time.Duration
		reports int32
		shows   string
	}{{0, 1, `!A GPU`}, {time.Hour, 1, `!A GPU`}, {0, 2, `A GPU`}, {0, 2, `A GPU`}} {
		from.reportWait = step.wait
		readings, err := from.read(t.Context())
		if err != nil || reports.Load() != step.reports {
			t.Fatalf("after read %d, the report was asked for %d times; %v", i, reports.Load(), err)
		}
		want(t, newModel("", readings).plain(), step.shows)
	}
}

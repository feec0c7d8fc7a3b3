package serve

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/vramprof/vramprof/internal/analysis/query"
)

// busy is a Backend whose history takes until it is released.
type busy struct {
	idle
	release   chan struct{}
	histories atomic.Int32
	fault     error
}

func (b *busy) History(ctx context.Context) (*query.Job, error) {
	b.histories.Add(1)
	<-b.release
	return b.Now(ctx)
}

func (b *busy) Totals(ctx context.Context) (*query.Job, error) { return b.Now(ctx) }
func (*busy) Lost() uint64                                     { return 0 }
func (b *busy) Health() error                                  { return b.fault }

func ask(ctx context.Context, h http.Handler, path string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "http://localhost"+path, nil))
	return w
}

func wantAnswer(t *testing.T, h http.Handler, path string, status int, words string) {
	t.Helper()
	if w := ask(t.Context(), h, path); w.Code != status || !strings.Contains(w.Body.String(), words) {
		t.Errorf("%s gives %d, %.200q; want %d with %q", path, w.Code, w.Body, status, words)
	}
}

func TestClientsShareTheWorkAndLeaveTheMetricsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &busy{release: make(chan struct{})}
		h := newHandler(b, Options{}, "")
		var clients sync.WaitGroup
		for i := range MaxRequests {
			if i == MaxRequests-1 {
				wantAnswer(t, h, "/debug/pprof/heap?debug=1", http.StatusOK, "inuse_space")
			}
			clients.Go(func() { wantAnswer(t, h, "/report.json", http.StatusOK, "schema_version") })
			synctest.Wait()
		}
		wantAnswer(t, h, "/", http.StatusServiceUnavailable, "the limit")
		wantAnswer(t, h, "/metrics", http.StatusOK, "vramprof_processes")
		close(b.release)
		clients.Wait()
		// The first client's report was begun before the others asked, so it is too old for them.
		if got := b.histories.Load(); got != 2 {
			t.Errorf("%d clients had %d reports made, want 2", MaxRequests, got)
		}
	})
}

func TestNothingIsMadeForClientsThatHaveLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &busy{release: make(chan struct{})}
		h := newHandler(b, Options{}, "")
		ctx, leave := context.WithCancel(t.Context())
		for range 3 {
			go ask(ctx, h, "/")
			synctest.Wait()
		}
		leave()
		synctest.Wait()
		close(b.release)
		wantAnswer(t, h, "/report.json", http.StatusOK, "schema_version")
		if got := b.histories.Load(); got != 2 {
			t.Errorf("%d reports were made, want the first and the last", got)
		}
	})
}

func TestAPanicEndsOnlyItsAnswer(t *testing.T) {
	l := newLane()
	for range 2 {
		_, err := l.share(t.Context(), "", func(context.Context, io.Writer) error { panic("a bug") })
		if err == nil || !strings.Contains(err.Error(), "a bug") {
			t.Errorf("got %v", err)
		}
	}
}

func TestHealthGivesTheCause(t *testing.T) {
	wantAnswer(t, newHandler(&busy{}, Options{}, ""), "/healthz", http.StatusOK, "ok")
	wantAnswer(t, newHandler(&busy{fault: errors.New("the cause")}, Options{}, ""), "/healthz", http.StatusServiceUnavailable, "the cause")
}

package serve

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
	"github.com/vramprof/vramprof/internal/output/page"
)

// Backend is a run in progress.
type Backend interface {
	// Totals is Now with all stacks as one. It does not wait for their names.
	Totals(context.Context) (*query.Job, error)
	// Now returns what is in use at this moment. It has no timeline.
	Now(context.Context) (*query.Job, error)
	// Holders is Now after a walk of each Python heap, which takes seconds. If clients ask very often, it returns
	// the censuses of earlier walks. It returns ErrNoHolders if vramprof was told not to read heaps.
	Holders(context.Context) (*query.Job, error)
	// History returns a copy of the recording so far.
	History(context.Context) (*query.Job, error)
	// Lost returns how many events have been dropped since the start.
	Lost() uint64
	// Health returns why calls are not being captured or files not written, or nil.
	Health() error
}

const (
	// MaxRequests is how many requests may be in progress at once.
	// The metrics have a separate limit of the same size, so other clients cannot block them.
	MaxRequests = 32
	// maxDeltas leaves room for others beside requests that take minutes.
	maxDeltas = MaxRequests / 4

	htmlType = "text/html; charset=utf-8"
)

type handler struct {
	backend                   Backend
	requests, scrapes, deltas limit
	// Cheap requests do not wait for expensive ones.
	reports, walks, profiles, totals *lane
}

// route sets a response's headers and returns its body, which other responses may share. The body is
// complete before any of it is sent, so that a slow client blocks nothing else.
type route func(http.Header, *http.Request) ([]byte, error)

// refusal is an error with its status.
type refusal struct {
	status int
	error
}

func refuse(status int, format string, args ...any) error {
	return refusal{status, fmt.Errorf(format, args...)}
}

func newHandler(b Backend, o Options, finalPage string) http.Handler {
	h := &handler{backend: b, requests: make(limit, MaxRequests), scrapes: make(limit, MaxRequests), deltas: make(limit, maxDeltas)}
	h.reports, h.walks, h.profiles, h.totals = newLane(), newLane(), newLane(), newLane()
	livePage := func(w io.Writer, r *report.Report) error { return page.WriteLive(w, r, finalPage) }
	mux := http.NewServeMux()
	for pattern, r := range map[string]route{
		"/{$}": h.report(htmlType, livePage), "/report.json": h.report("application/json", jsonreport.Write),
		"/holders.json": h.holders, "/metrics": h.metrics, "/debug/pprof/{$}": index, "/debug/pprof/{name}": h.profile,
	} {
		slots := h.requests
		if pattern == "/metrics" {
			slots = h.scrapes
		}
		mux.HandleFunc("GET "+pattern, func(w http.ResponseWriter, request *http.Request) {
			if err := o.admit(request); err != nil {
				fail(w, err)
			} else {
				respond(w, request, r, slots)
			}
		})
	}
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) {
		if err := b.Health(); err != nil {
			fail(w, err)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}

// admit also takes the token as a password, which is all that browsers and pprof can send.
func (o Options) admit(r *http.Request) error {
	if o.Token != "" {
		scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			_, given, _ = r.BasicAuth()
		}
		if subtle.ConstantTimeCompare([]byte(given), []byte(o.Token)) != 1 {
			return refuse(http.StatusUnauthorized, "this server needs its token, as a bearer token or as a password")
		}
		return nil
	}
	// A web page can point its own name at the loopback address, and then read from it.
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	if !o.Open && !strings.EqualFold(host, "localhost") && net.ParseIP(host) == nil {
		return refuse(http.StatusForbidden, "ask for localhost; behind a proxy, start vramprof with --token-file or --no-token")
	}
	return nil
}

// limit is a semaphore that rejects a request instead of making it wait.
type limit chan struct{}

func (l limit) enter(what string) error {
	select {
	case l <- struct{}{}:
		return nil
	default:
		return refuse(http.StatusServiceUnavailable, "%d %s are in progress, which is the limit; try again later", cap(l), what)
	}
}

func (l limit) leave() { <-l }

func respond(w http.ResponseWriter, r *http.Request, makeBody route, slots limit) {
	if err := slots.enter("requests"); err != nil {
		fail(w, err)
		return
	}
	defer slots.leave()
	// The deadline would end a request that waits for minutes. The read deadline stays:
	// net/http removes it once a request is complete, and waits for any body before it answers.
	connection := http.NewResponseController(w)
	_ = connection.SetWriteDeadline(time.Time{})
	body, err := makeBody(w.Header(), r)
	_ = connection.SetWriteDeadline(time.Now().Add(writeTimeout))
	if err != nil {
		fail(w, err)
		return
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	_, _ = w.Write(body)
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusServiceUnavailable
	if r, ok := errors.AsType[refusal](err); ok {
		status = r.status
	}
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="vramprof"`)
	}
	// With this header, pprof shows the message.
	w.Header().Set("X-Go-Pprof", "1")
	http.Error(w, err.Error(), status)
}

func (h *handler) report(contentType string, write func(io.Writer, *report.Report) error) route {
	return func(header http.Header, r *http.Request) ([]byte, error) {
		header.Set("Content-Type", contentType)
		return h.reports.share(r.Context(), r.Pattern, func(ctx context.Context, w io.Writer) error {
			history, err := h.backend.History(ctx)
			if err != nil {
				return err
			}
			return write(w, report.New(history))
		})
	}
}

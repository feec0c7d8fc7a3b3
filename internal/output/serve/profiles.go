package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// allocs is the heap profile under the name that Go programs have for it.
const allocs = "allocs"

func index(header http.Header, _ *http.Request) ([]byte, error) {
	header.Set("Content-Type", htmlType)
	body := fmt.Append(nil, `<!doctype html><html lang="en"><title>vramprof</title><h1>GPU memory profiles</h1>
<p>Open one with <code>go tool pprof URL</code>. Add <code>?pid=N</code> for one process.<dl>`)
	for _, p := range slices.Concat(query.Profiles, []query.Profile{{Name: allocs, About: "The heap profile, but it opens on all that was ever allocated."}}) {
		body = fmt.Appendf(body, "\n<dt><a href=%q>%s</a><dd>%s", p.Name, p.Name, p.About)
	}
	return fmt.Appendln(body, `</dl><p>See also the <a href="../../">report</a>, as <a href="../../report.json">JSON</a> too,
and the <a href="../../metrics">metrics</a>.`), nil
}

const maxSeconds = 3600

// number returns 0 for a parameter that is absent.
func number(r *http.Request, name string, most int) (int, error) {
	if !r.URL.Query().Has(name) {
		return 0, nil
	}
	text := r.URL.Query().Get(name)
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > most {
		return 0, refuse(http.StatusBadRequest, "%s is %.40q; it must be a whole number from 1 to %d", name, text, most)
	}
	return n, nil
}

const maxPID = 1 << 22

func (h *handler) profile(header http.Header, r *http.Request) (body []byte, err error) {
	name := r.PathValue("name")
	p, found := query.ProfileNamed(name)
	if name == allocs {
		p = query.HeapProfile
	} else if !found {
		return nil, refuse(http.StatusNotFound, "there is no such profile; /debug/pprof/ lists them")
	}
	pid, pidErr := number(r, "pid", maxPID)
	seconds, secondsErr := number(r, "seconds", maxSeconds)
	if err := cmp.Or(pidErr, secondsErr); err != nil {
		return nil, err
	}
	debug, _ := strconv.Atoi(r.URL.Query().Get("debug"))
	q := question{name: name, at: p.At, space: p.Space, by: p.By, pid: uint32(pid), asText: debug > 0, languages: r.URL.Query().Has("languages")}
	if p.By == query.ByHolder {
		q.at = query.LastWalk
	}
	if seconds == 0 {
		body, err = h.encoded(r.Context(), q)
	} else {
		body, err = h.delta(r.Context(), q, time.Duration(seconds)*time.Second)
		name += "-delta"
	}
	if q.asText {
		header.Set("Content-Type", "text/plain; charset=utf-8")
	} else if err == nil {
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
	}
	return body, err
}

// question is all that a profile of one moment depends on.
type question struct {
	name              string
	at                query.Moment
	space             event.Space
	by                query.By
	pid               uint32
	asText, languages bool
}

// reading is the answer to a question, before it is encoded.
type reading struct {
	view     query.View
	warnings warnings.List
	at       time.Time
}

func (h *handler) read(ctx context.Context, q question) (reading, error) {
	now, err := h.jobFor(ctx, q)
	if err != nil {
		return reading{}, err
	}
	view, notes := now.Select(query.Selection{At: q.at, Space: q.space, By: q.by})
	return reading{view.Where(q.includes), append(now.Warnings(), notes...), time.Now()}, nil
}

// jobFor returns the present state, if that has the process and the moment that a question is about.
func (h *handler) jobFor(ctx context.Context, q question) (*query.Job, error) {
	now, err := h.job(ctx, q)
	if err != nil {
		return nil, err
	}
	accounts := now.Accounts
	if q.space == event.HostSpace {
		if accounts = now.HostMemory.Accounts; !now.SamplesHost() {
			return nil, refusal{http.StatusConflict, query.ErrNoHost}
		}
	}
	if q.pid != 0 && !slices.ContainsFunc(accounts, func(s snapshot.Sample) bool { return s.Process.PID == q.pid }) {
		return nil, refuse(http.StatusNotFound, "process %d is not traced, or has not used a GPU", q.pid)
	}
	if _, err := now.TimeOf(q.at, snapshot.Used); err != nil {
		return nil, refusal{http.StatusNotFound, err}
	}
	return now, nil
}

func (q question) includes(e *query.Entry) bool { return q.pid == 0 || e.Process.PID == q.pid }

// job walks the Python heaps if the question needs that.
func (h *handler) job(ctx context.Context, q question) (*query.Job, error) {
	if q.by != query.ByHolder {
		return h.backend.Now(ctx)
	}
	j, err := h.backend.Holders(ctx)
	if errors.Is(err, ErrNoHolders) {
		return nil, refusal{http.StatusConflict, err} // asking again would not help
	}
	return j, err
}

// write takes the time that a growth covers, or 0 for a moment.
func (q question) write(w io.Writer, r reading, took time.Duration) error {
	if q.languages {
		r.view = r.view.WithLanguages()
	}
	p := r.view.Packed(r.at, r.warnings)
	if p.Header.DurationNanos = int64(took); q.name == allocs {
		p.Header.DefaultSampleType = "alloc_space"
	}
	if q.asText {
		_, err := io.WriteString(w, p.Unpack().String())
		return err
	}
	return p.Write(w)
}

func (h *handler) encoded(ctx context.Context, q question) ([]byte, error) {
	lane := h.profiles
	if q.by == query.ByHolder {
		lane = h.walks
	}
	return lane.share(ctx, q, func(ctx context.Context, w io.Writer) error {
		r, err := h.read(ctx, q)
		if err != nil {
			return err
		}
		return q.write(w, r, 0)
	})
}

func (h *handler) delta(ctx context.Context, q question, wait time.Duration) ([]byte, error) {
	if q.at != query.End {
		return nil, refuse(http.StatusBadRequest, "the %s profile is one moment, and takes no seconds", q.name)
	}
	if err := h.deltas.enter("requests with seconds"); err != nil {
		return nil, err
	}
	defer h.deltas.leave()
	// These two keys are unique to this request, so it shares no answer but still waits for its turn.
	var before *query.Job
	var began time.Time
	if _, err := h.profiles.share(ctx, &before, func(ctx context.Context, _ io.Writer) (err error) {
		before, err = h.jobFor(ctx, q)
		began = time.Now()
		return err
	}); err != nil {
		return nil, err
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return h.profiles.share(ctx, &q, func(ctx context.Context, w io.Writer) error {
		after, err := h.jobFor(ctx, q)
		if err != nil {
			return err
		}
		growth := reading{at: time.Now(), warnings: after.Warnings()}
		growth.view = after.Since(before, q.space).Where(q.includes)
		return q.write(w, growth, growth.at.Sub(began))
	})
}

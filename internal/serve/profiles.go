package serve

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/report"
	"github.com/vramprof/vramprof/internal/snapshot"
)

type kind struct {
	name, about string
	at          string
	part        func(*snapshot.Sample) bool
}

var kinds = []kind{
	{"heap", "Device memory that is held now. With ?seconds=N, the growth in that time.", "end", (*snapshot.Sample).OnDevice},
	{"allocs", "The same, but it opens on all that was allocated.", "end", (*snapshot.Sample).OnDevice},
	{"peak", "Each device at its high-water mark.", "peak", (*snapshot.Sample).OnDevice},
	{"oom", "What was held at the last out-of-memory failure, if there was one.", "oom", (*snapshot.Sample).OnDevice},
	{"pinned", "Page-locked host memory.", "end", (*snapshot.Sample).IsPinned},
	{"objects", "Contexts, modules, graphs and IPC mappings.", "end", (*snapshot.Sample).IsObject},
}

func index(a *answer, _ *http.Request) error {
	a.header.Set("Content-Type", "text/html; charset=utf-8")
	a.body = fmt.Append(nil, `<!doctype html><html lang="en"><title>vramprof</title><h1>GPU memory profiles</h1>
<p>Open one with <code>go tool pprof URL</code>. Add <code>?pid=N</code> for one process.<dl>`)
	for _, k := range kinds {
		a.body = fmt.Appendf(a.body, "\n<dt><a href=%q>%s</a><dd>%s", k.name, k.name, k.about)
	}
	a.body = fmt.Appendln(a.body, `</dl><p>See also the <a href="../../">report</a>, as <a href="../../report.json">JSON</a> too,
and the <a href="../../metrics">metrics</a>.`)
	return nil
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

func (h *handler) profile(a *answer, r *http.Request) error {
	i := slices.IndexFunc(kinds, func(k kind) bool { return k.name == r.PathValue("name") })
	if i < 0 {
		return refuse(http.StatusNotFound, "there is no such profile; /debug/pprof/ lists them")
	}
	pid, err := number(r, "pid", maxPID)
	if err != nil {
		return err
	}
	seconds, err := number(r, "seconds", maxSeconds)
	if err != nil {
		return err
	}
	debug, _ := strconv.Atoi(r.URL.Query().Get("debug"))
	q, name := query{kind: i, pid: uint32(pid), asText: debug > 0}, kinds[i].name
	if seconds == 0 {
		a.body, err = h.encoded(r.Context(), q)
	} else {
		a.body, err = h.delta(r.Context(), q, time.Duration(seconds)*time.Second)
		name += "-delta"
	}
	if err != nil {
		return err
	}
	if q.asText {
		a.header.Set("Content-Type", "text/plain; charset=utf-8")
		return nil
	}
	a.header.Set("Content-Type", "application/octet-stream")
	a.header.Set("Content-Disposition", fmt.Sprintf("attachment; filename=%q", name))
	return nil
}

// query is all that a profile of one moment depends on.
type query struct {
	kind   int // among kinds
	pid    uint32
	asText bool
}

func (q query) write(w io.Writer, p *pprof.Profile) error {
	if kinds[q.kind].name == "allocs" {
		p.DefaultSampleType = "alloc_space"
	}
	if q.asText {
		_, err := io.WriteString(w, p.String())
		return err
	}
	return p.Write(w)
}

func (h *handler) encoded(ctx context.Context, q query) ([]byte, error) {
	return h.profiles.share(ctx, q, func(ctx context.Context, w io.Writer) error {
		p, err := h.take(ctx, kinds[q.kind], q.pid)
		if err != nil {
			return err
		}
		return q.write(w, p)
	})
}

func (h *handler) take(ctx context.Context, k kind, pid uint32) (*pprof.Profile, error) {
	now, err := h.backend.Now(ctx)
	if err != nil {
		return nil, err
	}
	isWanted := func(s snapshot.Sample) bool { return pid == 0 || s.Process.PID == pid }
	if pid != 0 && !slices.ContainsFunc(now.Accounts, isWanted) {
		return nil, refuse(http.StatusNotFound, "process %d is not traced, or has not used a GPU", pid)
	}
	p, err := now.Export(report.Selection{At: k.at, Part: func(s *snapshot.Sample) bool { return k.part(s) && isWanted(*s) }})
	if err != nil {
		// What follows the semicolon is advice for the command line.
		reason, _, _ := strings.Cut(err.Error(), ";")
		return nil, refuse(http.StatusNotFound, "%s", reason)
	}
	p.TimeNanos = time.Now().UnixNano()
	return p, nil
}

func (h *handler) delta(ctx context.Context, q query, wait time.Duration) ([]byte, error) {
	if k := kinds[q.kind]; k.at != "end" {
		return nil, refuse(http.StatusBadRequest, "the %s profile is one moment, and takes no seconds", k.name)
	}
	if err := h.deltas.enter("requests with seconds"); err != nil {
		return nil, err
	}
	defer h.deltas.leave()
	moment := query{kind: q.kind, pid: q.pid}
	before, err := h.encoded(ctx, moment)
	if err != nil {
		return nil, err
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	after, err := h.encoded(ctx, moment)
	if err != nil {
		return nil, err
	}
	// The key is this request's own, so it only takes its turn.
	return h.profiles.share(ctx, &q, func(_ context.Context, w io.Writer) error {
		d, err := subtract(after, before)
		if err != nil {
			return err
		}
		return q.write(w, d)
	})
}

// subtract leaves caches and older memory out. A leak is carved out of those,
// and their shrinking would cancel it.
func subtract(later, earlier []byte) (*pprof.Profile, error) {
	after, err := pprof.ParseData(later)
	if err != nil {
		return nil, err
	}
	before, err := pprof.ParseData(earlier)
	if err != nil {
		return nil, err
	}
	before.Scale(-1)
	d, err := pprof.Merge([]*pprof.Profile{after, before})
	if err != nil {
		return nil, err
	}
	d.Sample = slices.DeleteFunc(d.Sample, func(s *pprof.Sample) bool {
		// The agent forgets what an ended process had allocated.
		s.Value[0], s.Value[1] = max(s.Value[0], 0), max(s.Value[1], 0)
		return slices.Contains(s.Label["state"], "cached") || slices.Contains(s.Label["state"], "preexisting")
	})
	d.TimeNanos, d.DurationNanos = after.TimeNanos, after.TimeNanos-before.TimeNanos
	return d.Compact(), nil
}

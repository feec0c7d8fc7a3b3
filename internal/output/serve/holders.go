package serve

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
)

// ErrNoHolders is a Backend's answer if it was told not to read heaps.
var ErrNoHolders = errors.New("vramprof does not read Python heaps here; leave out --no-holders, or start the agent with --holders")

// holders serves the table of the largest holders. Unlike their profile, it tells what a drop would free.
func (h *handler) holders(header http.Header, r *http.Request) ([]byte, error) {
	pid, err := number(r, "pid", maxPID)
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", "application/json")
	q := question{name: r.Pattern, at: query.LastWalk, by: query.ByHolder, pid: uint32(pid)}
	return h.walks.share(r.Context(), q, func(ctx context.Context, w io.Writer) error {
		now, err := h.read(ctx, q)
		if err != nil {
			return err
		}
		notes := slices.DeleteFunc(now.warnings, func(w warnings.Warning) bool { return w.Code != warnings.OtherMoment && w.Code != warnings.NoHolders })
		return json.NewEncoder(w).Encode(jsonreport.ListOf(query.Holders{View: now.view}.Largest(), notes))
	})
}

package findings

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// A jitted function of JAX allocates its results while its arguments are alive, unless those are donated.

// jitted returns the name of the jitted function that made a block, or "".
func jitted(e *query.Entry) string {
	name, isJitted := strings.CutPrefix(e.Path.Op, "jit_")
	if !isJitted {
		return ""
	}
	return strings.TrimSpace(strings.TrimSuffix(name, stacks.TemporaryOp("")))
}

// results returns the blocks in use that the running jitted function has returned, or is about to return.
func (u *footprint) results() query.View {
	if u.last == nil || jitted(u.last) == "" || u.shows(u.last, inEagerJAX) {
		return nil
	}
	op := "jit_" + jitted(u.last)
	return u.blocks.Where(func(e *query.Entry) bool { return e.Path.Op == op && e.Path.Category != stacks.Workspace })
}

// counterparts returns the entries that other code has made with the size of a result. BFC may give an array a block of up to twice its size.
func counterparts(v, results query.View) query.View {
	return v.Where(func(e *query.Entry) bool {
		return e.State() == snapshot.StateUsed && jitted(e) != jitted(&results[0]) && e.Path.Category != stacks.Workspace &&
			slices.ContainsFunc(results, func(r query.Entry) bool { return e.Size < 2*r.Size && r.Size < 2*e.Size })
	})
}

// replacedState returns the size of the state that a function replaces in each call, if both copies are in use. The sign
// of such state is that other code made its first copy, and that this copy has been freed.
func (u *footprint) replacedState() int64 {
	results := u.results()
	if len(results) == 0 {
		return 0
	}
	var freed int64
	for _, e := range counterparts(u.own(u.job.At(query.End)), results) {
		freed += e.Allocated.Bytes - e.InUse.Bytes
	}
	made := usedIn(results)
	// The first call has the first copy beside its results. A later one has the results of two calls.
	state := min(made, (made+min(usedIn(counterparts(u.blocks, results)), freed))/2)
	if 4*freed < 3*state {
		return 0
	}
	return state
}

// mayReplaceState is for a failure, which may come in the first call. Nothing has been freed by then, so sizes must do.
func (u *footprint) mayReplaceState() bool {
	results := u.results()
	if len(results) == 0 {
		return false
	}
	alike := usedIn(counterparts(u.blocks, results))
	return 4*u.replacedState() >= u.bytes() || 4*alike >= u.bytes() && (u.last.Path.Category != stacks.Temporaries || 4*usedIn(results) >= u.bytes())
}

package vramprof

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// ProfileOptions chooses a profile, as the flags of `vramprof export` do.
// The zero value is GPU memory at the end.
type ProfileOptions struct {
	// Name is "heap" (the default), "peak", "oom", "holders", "pinned", "host" or "objects", as the files of a run are named.
	Name string
	// At is "end", "peak", "oom" or a time since the start, such as "90s". It takes the place of the profile's own moment.
	At string
	// Since is a time since the start. If it is set, the profile has the growth from that time.
	// Growth leaves out cached memory and memory from before an attach.
	Since string
	// By is "stack", "module" or "holder". It says what the frames of a sample are: the call stack, the path of the layer,
	// or the path that keeps the memory alive. The default is "stack", except in the profile "holders".
	By string
	// AllFrames keeps the frames inside CUDA, interpreters and allocators.
	AllFrames bool
	// DriverLayer counts each arena of a framework under the stack that allocated it, and not the tensors in it.
	DriverLayer bool
}

// ErrNoOOM is the error for the moment "oom" of a run in which no allocation ran out of memory.
var ErrNoOOM = query.ErrNoOOM

// Profile returns a heap profile. It returns an error if an option is not valid, or if the
// recordings do not have the moment.
func (r *Report) Profile(o ProfileOptions) (*profile.Profile, error) {
	named, found := query.ProfileNamed(cmp.Or(strings.ToLower(o.Name), query.HeapProfile.Name))
	if !found {
		return nil, fmt.Errorf("there is no profile named %q", o.Name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.report.Selection(named)
	if o.By != "" {
		if s.By, found = query.ByNames[strings.ToLower(o.By)]; !found {
			return nil, fmt.Errorf("the option By is %q; it must be stack, module or holder", o.By)
		}
	}
	if s.AllFrames = o.AllFrames; o.DriverLayer {
		s.Layer = snapshot.Driver
	}
	var atErr, sinceErr error
	if o.At != "" {
		s.At, atErr = query.ParseMoment(strings.ToLower(o.At))
	}
	if o.Since != "" {
		since, err := quantity.ParseTime(o.Since)
		s.Since, sinceErr = &since, err
	}
	if err := errors.Join(atErr, sinceErr); err != nil {
		return nil, err
	}
	return r.report.Export(s)
}

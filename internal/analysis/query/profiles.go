package query

import (
	"errors"
	"fmt"
	"slices"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
	"github.com/vramprof/vramprof/profile"
)

// Profile is one of the profiles that have a name. Files, routes and flags all come from this table.
type Profile struct {
	Name, About string
	At          Moment
	Space       event.Space
	By          By
	// onlyIf, if set, says whether a job has the profile's file.
	onlyIf func(*Job) bool
}

// The profiles.
var (
	HeapProfile = Profile{Name: "heap", At: End, About: "GPU memory that is held now. With ?seconds=N, the growth in that time."}
	PeakProfile = Profile{Name: "peak", At: Peak, About: "Each device at its peak."}
	OOMProfile  = Profile{
		Name: "oom", At: OOM, About: "What was held at the last out-of-memory failure, if there was one.",
		onlyIf: func(j *Job) bool { return slices.ContainsFunc(j.OOMs(), (*snapshot.OOM).OnDevice) },
	}
	PinnedProfile = Profile{
		Name: "pinned", At: End, Space: event.PinnedSpace, About: "Pinned (page-locked) host memory.",
		onlyIf: func(j *Job) bool {
			return slices.ContainsFunc(j.Accounts, func(s snapshot.Sample) bool { return s.Space == event.PinnedSpace })
		},
	}
	HostProfile = Profile{
		Name: "host", At: End, Space: event.HostSpace, About: "Host memory that is in use, estimated from samples. It needs run --host.",
		onlyIf: (*Job).SamplesHost,
	}
	HoldersProfile = Profile{
		Name: "holders", At: End, By: ByHolder, About: "The Python variables that hold GPU memory now. Each request reads the Python heap.",
		onlyIf: func(j *Job) bool { return len(j.Censuses) > 0 },
	}
	Profiles = []Profile{
		HeapProfile, PeakProfile, OOMProfile, HoldersProfile, PinnedProfile, HostProfile,
		{Name: "objects", At: End, Space: event.ObjectSpace, About: "Contexts, modules, graphs and IPC mappings."},
	}
)

// ProfileNamed returns false if there is no such profile.
func ProfileNamed(name string) (Profile, bool) {
	i := slices.IndexFunc(Profiles, func(p Profile) bool { return p.Name == name })
	return Profiles[max(i, 0)], i >= 0
}

// ExportedSpaces has, by name, the profiles that can be exported at any moment.
func ExportedSpaces() map[string]event.Space {
	spaces := map[string]event.Space{}
	for _, p := range Profiles {
		if p.At == End && p.By == ByStack {
			spaces[p.Name] = p.Space
		}
	}
	return spaces
}

// File returns the profile's name in a run's folder.
func (p Profile) File() string { return p.Name + ".pb.gz" }

// HasFile reports whether a run's folder gets the profile.
func (j *Job) HasFile(p Profile) bool { return p.onlyIf == nil || p.onlyIf(j) }

// Selection returns what the profile's file has. That of the holders shows the failure, if there was one.
func (j *Job) Selection(p Profile) Selection {
	if p.By == ByHolder && j.HasFile(OOMProfile) {
		p.At = OOM
	}
	return Selection{At: p.At, Space: p.Space, By: p.By}
}

// Selection says what to export.
type Selection struct {
	At    Moment
	Space event.Space
	// Since, if set, asks for the growth from that time.
	Since     *time.Duration
	Layer     snapshot.Layer
	AllFrames bool
	By        By
}

// Export returns a moment, or the growth between two, as a heap profile.
func (j *Job) Export(s Selection) (*pprof.Profile, error) {
	p, err := j.ExportPacked(s)
	if err != nil {
		return nil, err
	}
	return p.Unpack(), nil
}

// ExportPacked is like Export, and much cheaper for a profile that is only written.
func (j *Job) ExportPacked(s Selection) (*profile.Packed, error) {
	at, err := j.TimeOf(s.At, s.Layer)
	if err != nil {
		return nil, err
	}
	if s.At.isPeak() && s.Space != event.DeviceSpace {
		return nil, fmt.Errorf("only GPU memory has a peak; for the %v profile, choose a time or the end", s.Space)
	}
	if s.Space == event.HostSpace && !j.SamplesHost() {
		return nil, ErrNoHost
	}
	if s.Space == event.HostSpace && s.By == ByModule {
		return nil, errors.New("host memory has no modules; leave out --by")
	}
	if s.By == ByHolder && (s.Layer != snapshot.Used || s.Space != event.DeviceSpace) {
		return nil, errors.New("only the blocks of GPU memory have holders; choose the heap profile and the default layer")
	}
	all := j.Warnings()
	take := func(m Moment) View {
		s := s
		s.At = m
		view, notes := j.Select(s)
		all.Add(notes...)
		return view
	}
	view, took := take(s.At), time.Duration(0)
	if s.Since != nil {
		if _, err := j.TimeOf(Moment(*s.Since), s.Layer); err != nil {
			return nil, err
		}
		if took = at - *s.Since; took < 0 {
			return nil, fmt.Errorf("the growth would start at %v, which is after the moment that you chose (%s)", *s.Since, quantity.Duration(at))
		}
		view = view.Since(take(Moment(*s.Since))).Where(j.comparable(*s.Since, s.At))
	}
	p := view.Packed(j.Started().Add(at), all)
	p.Header.DurationNanos = int64(took)
	return p, nil
}

// Select returns a selection's moment with the frames that it asks for, and the notes on its holders.
func (j *Job) Select(s Selection) (view View, notes warnings.List) {
	if s.Space == event.HostSpace {
		view = j.HostAt(s.At)
	} else {
		view = j.at(s.At, s.Layer, s.Since == nil && s.Layer == snapshot.Used).In(s.Space)
	}
	if s.By == ByHolder {
		h := j.withHolders(view, s.At)
		view, notes = h.View, h.Notes
	}
	for i := range view {
		if e := &view[i]; s.AllFrames && stacks.Synthetic(e.Origin) == nil {
			e.Path = j.Stacks.As(j.Stacks.Full(e.Stack), e.Path.Category)
		} else if s.AllFrames && e.Class == event.Cached {
			e.Path = j.Stacks.Cached(e.Origin, j.Stacks.Full(e.Stack))
		}
	}
	return view.Framed(s.By), notes
}

// Profile returns a view of one space as a heap profile. pprof prints the warnings above each report.
func (v View) Profile(at time.Time, all warnings.List) *pprof.Profile {
	return v.Packed(at, all).Unpack()
}

// Packed is like Profile, and much cheaper for a profile that is only written.
func (v View) Packed(at time.Time, all warnings.List) *profile.Packed {
	p := profile.Pack(len(v), func(i int) (*snapshot.Sample, *stacks.Stack) { return &v[i].Sample, v[i].Path })
	p.Header.TimeNanos = at.UnixNano()
	for _, w := range all {
		comment := w.String()
		if w.Level == warnings.Note {
			comment = w.Text()
		}
		p.Header.Comments = append(p.Header.Comments, text.Printable(comment))
	}
	return p
}

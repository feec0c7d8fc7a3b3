package query

import (
	"slices"
	"strconv"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// A server sends a view to its clients as a heap profile, because every version of vramprof serves that.
// The pprof format has no field for a frame's language, so a client can ask for it as the frame's mapping.

func languageMapping(l stacks.Language) string { return "[" + stacks.LanguageNames[l] + "]" }

// WithLanguages returns a view whose profile tells the language of each script's frame.
func (v View) WithLanguages() View {
	var files []*stacks.File
	for l := range stacks.LanguageNames {
		files = append(files, &stacks.File{Path: languageMapping(stacks.Language(l))})
	}
	marked, paths := map[*stacks.Location]*stacks.Location{}, map[*stacks.Stack]*stacks.Stack{}
	v = slices.Clone(v)
	for i, e := range v {
		if paths[e.Path] == nil {
			paths[e.Path] = &stacks.Stack{Category: e.Path.Category, Op: e.Path.Op}
			for _, l := range e.Path.Locations {
				if marked[l] == nil {
					if marked[l] = new(*l); l.Language != stacks.Native {
						marked[l].File = files[l.Language]
					}
				}
				paths[e.Path].Locations = append(paths[e.Path].Locations, marked[l])
			}
		}
		v[i].Path = paths[e.Path]
	}
	return v
}

// FromProfile is the inverse of View.Profile for what is in use on devices. It does not
// restore sizes, kinds or an account's own labels. The profile must have four values in each sample.
func FromProfile(p *pprof.Profile) (view View, all warnings.List) {
	for _, comment := range p.Comments {
		w := warnings.Other.New("%s", comment)
		if level, rest, _ := strings.Cut(comment, ": "); warnings.Level(level) == warnings.Incomplete || warnings.Level(level) == warnings.Suspect {
			w.Level, w.Message = warnings.Level(level), rest
		}
		all = append(all, w)
	}
	locations := map[*pprof.Location]*stacks.Location{}
	for _, s := range p.Sample {
		label := func(name string) string { return strings.Join(s.Label[name], ",") }
		path := &stacks.Stack{Category: label("category"), Op: label("op")}
		for _, l := range s.Location {
			if locations[l] == nil {
				locations[l] = locationOf(l)
			}
			path.Locations = append(path.Locations, locations[l])
		}
		view = append(view, Entry{Sample: sampleOf(label, snapshot.Amount{Objects: s.Value[2], Bytes: s.Value[3]}), Path: path, account: noAccount})
	}
	return view, all
}

func locationOf(from *pprof.Location) *stacks.Location {
	l := &stacks.Location{}
	for language := range stacks.Language(len(stacks.LanguageNames)) {
		if from.Mapping != nil && from.Mapping.File == languageMapping(language) {
			l.Language = language
		}
	}
	for _, line := range from.Line {
		l.Frames = append(l.Frames, stacks.Frame{Function: line.Function.Name, File: line.Function.Filename, Line: int(line.Line)})
	}
	return l
}

var classOfState = map[snapshot.State]event.Class{
	snapshot.StateCached: event.PoolReserve, snapshot.StateUnexplained: event.Remainder, snapshot.StatePreexisting: event.Preexisting,
}

func sampleOf(label func(string) string, inUse snapshot.Amount) snapshot.Sample {
	pid, _ := strconv.ParseUint(label("pid"), 10, 32)
	index, err := strconv.Atoi(label("device"))
	if err != nil {
		index = event.UnknownIndex
	}
	s := snapshot.Sample{InUse: inUse, Process: &event.Process{
		PID: uint32(pid), Name: label("process"), Rank: label("rank"), Host: label("host"),
		Container: label("container"), Pod: label("pod"), Namespace: label("namespace"),
	}}
	s.Device, s.Class = &event.Device{Index: index, UUID: label("gpu_uuid"), MIGUUID: label("mig_uuid")}, classOfState[snapshot.State(label("state"))]
	if name := label("allocator"); name != "" {
		s.Allocator = allocators.Named(name)
	}
	return s
}

package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// sighting is what the walks of the Python heap saw of a site's blocks.
type sighting struct {
	// path is that of the most blocks in any one walk. It is empty if no variable or cycle was seen to hold one.
	path   holders.Path
	blocks int64
	// garbage and referenced are the most that one walk found in unreachable cycles, and under variables.
	garbage, referenced snapshot.Amount
}

func (reader *siteReader) readCensuses(all []snapshot.Census) {
	type held struct {
		*series
		path holders.Path
	}
	for _, c := range all {
		now, blocks, state := map[*series]*sighting{}, map[held]int64{}, map[*series]int64{}
		for _, share := range slices.Concat(c.Shares, c.Pinned) {
			s, isGarbage := reader.accounts[share.Account].series, strings.HasPrefix(string(share.Path), string(holders.Garbage))
			if s == nil || share.Path == "" || share.Path[0] == '[' && !isGarbage {
				continue
			}
			if now[s] == nil {
				now[s] = &sighting{}
			}
			if isGarbage {
				now[s].garbage.Add(share.Amount)
			} else {
				now[s].referenced.Add(share.Amount)
			}
			if isState(share.Category) {
				state[s] += share.Objects
			}
			key := held{s, share.Path}
			if blocks[key] += share.Objects; blocks[key] >= s.seen.blocks {
				s.seen.path, s.seen.blocks = share.Path, blocks[key]
			}
		}
		for s, seen := range now {
			s.isState = s.isState || 2*state[s] > seen.referenced.Objects+seen.garbage.Objects
			if seen.garbage.Objects > s.seen.garbage.Objects {
				s.seen.garbage = seen.garbage
			}
			if seen.referenced.Objects > s.seen.referenced.Objects {
				s.seen.referenced = seen.referenced
			}
		}
	}
}

// variable returns the start of the path, or "".
func (s sighting) variable() string { return s.path.Parts()[0] }

// container returns the path up to its first list or dictionary, or "" if it has none.
func (s sighting) container() string {
	if before, _, found := strings.Cut(s.path.String(), "[*]"); found && !strings.Contains(before, ".grad_fn") {
		return before + "[*]"
	}
	return ""
}

func (s sighting) isInGraph() bool { return strings.Contains(s.path.String(), ".grad_fn") }

// owner returns the path up to its first list, dictionary or graph.
func (s sighting) owner() string {
	before, _, _ := strings.Cut(cmp.Or(s.container(), s.path.String()), ".grad_fn")
	return before
}

// localOf returns the frame of a site's stack that has the holder as a local variable.
func (s *series) localOf() (position int, frame stacks.Frame, ok bool) {
	local, isLocal := strings.CutPrefix(s.seen.variable(), "{local ")
	name, function, _ := strings.Cut(strings.TrimSuffix(local, "}"), " in ")
	if !isLocal || name == "self" {
		return 0, frame, false
	}
	frames := s.stack.Frames()
	if position = slices.IndexFunc(frames, func(f stacks.Frame) bool { return f.Function == function }); position < 0 {
		return 0, frame, false
	}
	return position, frames[position], true
}

// diesWithCall reports whether a site's blocks are held by a local variable inside one call of a model.
func (s *series) diesWithCall() bool {
	position, _, ok := s.localOf()
	return ok && position < len(s.stack.Frames())-len(s.scope.Callers)
}

// isLibrarysResult reports whether a site's blocks are gathered by one call of a library, which drops them when it returns.
func (s *series) isLibrarysResult() bool {
	if _, frame, ok := s.localOf(); ok {
		return stacks.Python.IsInstalled(frame.File)
	}
	return s.scope.Within&stacks.InGathering != 0
}

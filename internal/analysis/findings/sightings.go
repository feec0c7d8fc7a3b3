package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// sighting is what the walks of the Python heap saw of a site's blocks.
type sighting struct {
	// path is that of the most blocks in any one walk. It is empty if no variable or cycle was seen to hold one.
	path   holders.Path
	blocks int64
	// inEvalMode says that this walk found all trainable modules in evaluation mode.
	inEvalMode bool
	// garbage is the most that one walk found in unreachable cycles.
	garbage snapshot.Amount
	// garbageShare and referencedShare are the largest shares of all that the site allocated in one layer that a walk found,
	// in cycles and under variables. A few blocks count as none.
	garbageShare, referencedShare float64
	// alikeParameters is the most parameters of the process that had one layer's name.
	alikeParameters int64
}

// siteInLayer is the part of a site that is in one layer.
type siteInLayer struct {
	*series
	module string
}

// walked is what one walk saw of a site, or of a part of it.
type walked struct {
	garbage, referenced snapshot.Amount
	state               int64 // blocks
}

func (w *walked) add(share *snapshot.Share, isGarbage bool) {
	if isGarbage {
		w.garbage.Add(share.Amount)
	} else {
		w.referenced.Add(share.Amount)
	}
	if isState(share.Category) {
		w.state += share.Objects
	}
}

func entryOf[K comparable, V any](all map[K]*V, key K) *V {
	if all[key] == nil {
		all[key] = new(V)
	}
	return all[key]
}

func (reader *siteReader) readCensuses(r *recording.Recording) {
	if len(r.Censuses) == 0 {
		return
	}
	parts, allocated := make([]siteInLayer, len(r.Accounts)), map[siteInLayer]int64{}
	for i := range r.Accounts {
		parts[i] = siteInLayer{reader.accounts[i].series, r.Accounts[i].Labels.Get(event.ModuleLabel)}
		allocated[parts[i]] += r.Accounts[i].Allocated.Objects
	}
	for i := range r.Censuses {
		for part, w := range readCensus(&r.Censuses[i], parts, allocated) {
			if w.garbage.Objects >= stepsInTooth {
				part.seen.garbageShare = max(part.seen.garbageShare, float64(w.garbage.Objects)/float64(allocated[part]))
			}
			if w.referenced.Objects >= stepsInTooth {
				part.seen.referencedShare = max(part.seen.referencedShare, float64(w.referenced.Objects)/float64(allocated[part]))
			}
		}
	}
}

// readCensus adds to the sightings of whole sites, and returns what it saw of their parts.
func readCensus(c *snapshot.Census, parts []siteInLayer, allocated map[siteInLayer]int64) map[siteInLayer]*walked {
	type held struct {
		*series
		path holders.Path
	}
	bySite, byPart, blocks := map[*series]*walked{}, map[siteInLayer]*walked{}, map[held]int64{}
	alike, isOver := parametersOf(c)
	inEvalMode := slices.ContainsFunc(c.Shares, func(s snapshot.Share) bool { return s.Trainable }) &&
		!slices.ContainsFunc(c.Shares, func(s snapshot.Share) bool { return s.Trainable && !s.Eval })
	for _, share := range slices.Concat(c.Shares, c.Pinned) {
		s, isGarbage := parts[share.Account].series, share.Path.Root() == holders.Garbage
		if s == nil || share.Path == "" || !hasVariable(share.Path) && !isGarbage {
			continue
		}
		// If no model is left, a container that has most of what the site ever made is garbage because its function has returned.
		isLeftOver := isOver || c.Occasion == holders.AtExit && alike == 0 && 2*share.Objects > allocated[parts[share.Account]]
		if seen := (sighting{path: share.Path}); isLeftOver && seen.container() != "" || isOver && (seen.isInGraph() || isState(share.Category)) {
			isGarbage = false
		}
		entryOf(bySite, s).add(&share, isGarbage)
		entryOf(byPart, parts[share.Account]).add(&share, isGarbage)
		key := held{s, share.Path}
		// An earlier walk may have seen the variable that is gone at the end.
		if blocks[key] += share.Objects; blocks[key] >= s.seen.blocks && (!isLeftOver || s.seen.container() == "" || hasVariable(share.Path)) {
			s.seen.path, s.seen.blocks, s.seen.inEvalMode = share.Path, blocks[key], inEvalMode
		}
	}
	for s, w := range bySite {
		s.isState = s.isState || 2*w.state > w.referenced.Objects+w.garbage.Objects
		if s.seen.alikeParameters = max(s.seen.alikeParameters, alike); w.garbage.Objects > s.seen.garbage.Objects {
			s.seen.garbage = w.garbage
		}
	}
	return byPart
}

// parametersOf returns the most parameters that have one layer's name. It also reports whether the program's main function had
// returned, which leaves a trainer and all that it has gathered as garbage.
func parametersOf(c *snapshot.Census) (alike int64, isOver bool) {
	byLayer := map[string]int64{}
	for i := range c.Shares {
		if share := &c.Shares[i]; share.Category == stacks.Parameters {
			byLayer[share.Module] += share.Objects
			alike, isOver = max(alike, byLayer[share.Module]), isOver || c.Occasion == holders.AtExit && share.Path.Root() == holders.Garbage
		}
	}
	return alike, isOver
}

// isGarbage reports whether reference cycles were seen to hold the blocks of several steps, and no variable was.
func (s *series) isGarbage() bool {
	return s.isSeveralSteps(s.seen.garbageShare) && !s.isSeveralSteps(s.seen.referencedShare)
}

// isSeveralSteps takes a share of a site's allocations.
func (s *series) isSeveralSteps(share float64) bool {
	return share > 0 && share*float64(s.steps()) > stepsInTooth-0.5
}

// variable returns the start of the path, or "".
func (s sighting) variable() string { return string(s.path.Root()) }

// container returns the path up to its first list or dictionary, or "" if it has none.
func (s sighting) container() string {
	if before, _, found := strings.Cut(s.path.String(), "[*]"); found && !strings.Contains(before, graphPart) {
		return before + "[*]"
	}
	return ""
}

func (s sighting) has(part string) bool { return strings.Contains(s.path.String(), part) }

func (s sighting) isInGraph() bool { return s.has(graphPart) }

// owner returns the path up to its first list, dictionary or graph.
func (s sighting) owner() string {
	before, _, _ := strings.Cut(cmp.Or(s.container(), s.path.String()), graphPart)
	return strings.TrimPrefix(before, string(holders.Garbage))
}

// localOf returns the frame of a site's stack that has the holder as a local variable.
func (s *series) localOf() (position int, frame stacks.Frame, ok bool) {
	local := localPath.FindStringSubmatch(s.seen.variable())
	if local == nil || local[1] == "self" {
		return 0, frame, false
	}
	frames := s.stack.Frames()
	if position = slices.IndexFunc(frames, func(f stacks.Frame) bool { return f.Function == local[2] }); position < 0 {
		return 0, frame, false
	}
	return position, frames[position], true
}

// diesWithCall reports whether a site's blocks are held by a local variable inside one call of a model.
func (s *series) diesWithCall() bool {
	position, _, ok := s.localOf()
	return ok && position < s.stack.Depth()-s.scope.Callers().Depth()
}

// isLibrarysResult reports whether a site's blocks are gathered by one call of a library, which drops them when it returns.
func (s *series) isLibrarysResult() bool {
	if _, frame, ok := s.localOf(); ok {
		return stacks.Python.IsInstalled(frame.File)
	}
	return s.scope.Within&stacks.InGathering != 0
}

package findings

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// maxReadings bounds the memory of each series. Beyond it, neighbors merge.
const maxReadings = 1024

// site is an allocation site: a stack as the user sees it, in one process, device and space.
type site struct {
	process *event.Process
	device  *event.Device // nil for pinned memory
	space   event.Space
	class   event.Class
	stack   *stacks.Stack // not its Key, which is the same for all calls in a function that has no line numbers
}

// reading is what a site held during one tick, with its place in the process's life.
type reading struct {
	// These four are as in a snapshot.Range.
	Low, High, Last, Burst snapshot.Amount

	allocated    snapshot.Amount // by the site so far
	clock, frees int64
	time         time.Duration
	merged       bool
}

// series is the history of one site, over all its sizes and labels.
type series struct {
	site
	life      *life
	scope     stacks.Scope
	language  stacks.Language
	allocator allocators.ID
	// shown is the stack with the category that its frames and labels give it, and whole has its hidden frames too.
	shown *stacks.Stack
	whole stacks.Whole
	// isState says that the memory is a model's weights, gradients or optimizer state, which are made layer by layer.
	isState bool
	// isSampled says that its blocks go back to a cache that is only read now and then, so their frees seem to come in bursts.
	isSampled bool
	// isReported says that a finding has its blocks.
	isReported bool
	// inMoved is its position in siteReader.moved, counted from 1. It is 0 if it is not there.
	inMoved int32
	// loop is the one whose steps make the blocks, or nil if that is not known.
	loop *loop
	// typicalSteps keeps the result of steps, for a site without a loop.
	typicalSteps int64
	seen         sighting

	readings []reading
	active   stretch
	sawtooth sawtooth
	releases *releases // nil if there was none

	allocated, held snapshot.Amount
	atFailure       int64 // bytes
	sizes           sizes
}

// sized is a series's blocks of one size.
type sized struct {
	size            uint64
	allocated, held snapshot.Amount
	// most is the most blocks that were in use at the end of a tick.
	most, inUse int64
}

// sizes has the smallest first. Most sites have only one, for which a map would take four times the memory.
type sizes []*sized

func (all sizes) search(size uint64) (position int, found bool) {
	return slices.BinarySearchFunc(all, size, func(s *sized, size uint64) int { return cmp.Compare(s.size, size) })
}

func (all sizes) has(size uint64) bool {
	_, found := all.search(size)
	return found
}

// entry adds the size if it is new.
func (all *sizes) entry(size uint64) *sized {
	i, found := all.search(size)
	if !found {
		*all = slices.Insert(*all, i, &sized{size: size})
	}
	return (*all)[i]
}

// stretch is a part of a process's work.
type stretch struct{ from, to int64 }

func (a stretch) length() int64 { return a.to - a.from }

func (a stretch) overlap(b stretch) int64 { return max(min(a.to, b.to)-max(a.from, b.from), 0) }

func (s *series) add(r reading) {
	if len(s.readings) == maxReadings {
		s.findSawtooth()
		s.thin()
	}
	if r.isRelease() {
		if s.releases == nil {
			s.releases = &releases{}
		}
		s.releases.add(&r)
	}
	s.readings = append(s.readings, r)
}

// thin leaves the first reading, and one for each equal part of the clock so far.
func (s *series) thin() {
	start := s.readings[0].clock
	width := max((s.life.Allocations-start)/(maxReadings/2)+1, 1)
	kept := s.readings[:1]
	for _, r := range s.readings[1:] {
		r.merged = true
		if a := kept[len(kept)-1]; len(kept) > 1 && ((a.clock-start)/width >= (r.clock-start)/width || len(kept) > maxReadings*3/4) {
			r.Low = least(a.Low, r.Low)
			r.High = snapshot.Amount{Objects: max(a.High.Objects, r.High.Objects), Bytes: max(a.High.Bytes, r.High.Bytes)}
			kept = kept[:len(kept)-1]
		}
		kept = append(kept, r)
	}
	s.readings = kept
}

// curveOf returns one measure of a series, on its process's own clock.
func curveOf(readings []reading, end int64, measure func(snapshot.Amount) int64) *curve {
	points := make([]point, len(readings))
	for i, r := range readings {
		points[i] = point{float64(r.clock), r.time, r.frees, measure(r.Low), measure(r.High), measure(r.Last)}
	}
	return newCurve(points, float64(end))
}

// heldAt returns what a site held at its last reading that is not after a clock.
func (s *series) heldAt(clock int64) snapshot.Amount {
	if i := sort.Search(len(s.readings), func(i int) bool { return s.readings[i].clock > clock }); i > 0 {
		return s.readings[i-1].Last
	}
	return snapshot.Amount{}
}

func (s *series) commonSize() (common uint64) {
	var most int64
	for _, blocks := range s.sizes {
		if count := blocks.allocated.Objects; count >= most {
			common, most = blocks.size, count
		}
	}
	return common
}

// withoutTemporaries corrects a gain that may include the temporaries of the last step, where those have sizes of their own.
func (s *series) withoutTemporaries(g growth) snapshot.Amount {
	var kept snapshot.Amount
	hasTemporaries := false
	for _, blocks := range s.sizes {
		made, most := blocks.allocated.Objects, max(blocks.most, blocks.held.Objects)
		switch {
		case made == 0:
		case made >= stepsAmongWork*max(most, 1) && most*int64(g.steps) <= 2*made:
			hasTemporaries = true
		case 2*s.held.Objects >= g.gain.Objects:
			kept.Add(blocks.held)
		case 10*most >= 9*made:
			kept.Add(blocks.allocated)
		default:
			kept.Add(snapshot.Amount{Objects: most, Bytes: blocks.allocated.Bytes / made * most})
		}
	}
	if g.isBuffer || !hasTemporaries || 2*kept.Objects < g.gain.Objects || kept.Bytes > g.gain.Bytes {
		return g.gain
	}
	return kept
}

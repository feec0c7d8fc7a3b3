package findings

import (
	"slices"
	"sort"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// loop is one line's calls of a model, or of generate(). Each call begins a step. The layers and tokens inside it do not.
type loop struct {
	callers []stacks.Frame
	steps   int64 // that have begun
	// marks says when they did, in order.
	marks  []mark
	active stretch
	// inside has the sites in the calls.
	inside []*series
}

// mark is the number of steps that had begun at a tick.
type mark struct{ clock, steps int64 }

// beat is the allocations of one site in one layer. Most beats come once in each call of a model.
type beat struct {
	*series
	count    int64
	accounts []int
}

// findLoops chooses, for each loop, the accounts whose allocations count its steps.
func (reader *siteReader) findLoops(accounts []snapshot.Sample) {
	type line struct {
		process *event.Process
		callers stacks.Key
	}
	loops, byLayer, beats := map[line]*loop{}, map[siteInLayer]*beat{}, map[*loop][]*beat{}
	for i := range accounts {
		s := reader.accounts[i].series
		if s == nil || s.scope.Outermost&(stacks.InModel|stacks.InGeneration) == 0 {
			continue
		}
		at := line{s.process, s.scope.Key()}
		if loops[at] == nil {
			loops[at] = &loop{callers: s.scope.Callers().Frames()}
		}
		if s.loop == nil {
			s.loop, loops[at].inside = loops[at], append(loops[at].inside, s)
		}
		// What generate() allocates outside its loop over tokens is not in a model.
		if s.space != event.DeviceSpace || s.shown.Category == stacks.Workspace || s.scope.Outermost == stacks.InGeneration && s.isInModel() {
			continue
		}
		key := siteInLayer{s, accounts[i].Labels.Get(event.ModuleLabel)}
		if byLayer[key] == nil {
			byLayer[key] = &beat{series: s}
			beats[s.loop] = append(beats[s.loop], byLayer[key])
		}
		b := byLayer[key]
		b.count, b.accounts = b.count+accounts[i].Allocated.Objects, append(b.accounts, i)
	}
	for l, all := range beats {
		for _, i := range firstOfEachCall(all).accounts {
			reader.accounts[i].counts = l
		}
	}
}

func (s *series) isInModel() bool { return s.scope.Within&stacks.InModel != 0 }

// firstOfEachCall returns the earliest beat that comes once in each call. The last call may not have reached most of them.
func firstOfEachCall(beats []*beat) *beat {
	var counts []int64
	for _, b := range beats {
		counts = append(counts, b.count)
	}
	slices.Sort(counts)
	calls := lowerMedian(counts)
	if beats[0].scope.Outermost == stacks.InGeneration {
		// Here many beats come with each token. A few come in the first call only.
		calls = counts[len(counts)/8]
	}
	return beats[slices.IndexFunc(beats, func(b *beat) bool { return b.count == calls || b.count == calls+1 })]
}

// markShare bounds the marks of a long run. They are at least this share of the steps apart.
const markShare = 2000

// advance notes that more steps have begun. It does nothing if there is no loop.
func (l *loop) advance(in *life, steps int64) {
	if l == nil {
		return
	}
	if l.steps == 0 {
		in.loops, l.active.from = append(in.loops, l), in.before
	}
	l.steps += steps
	if n := len(l.marks); n > 0 && l.marks[n-1].clock == in.Allocations || n > 1 && (l.marks[n-1].steps-l.marks[n-2].steps)*markShare < l.steps {
		l.marks = l.marks[:n-1]
	}
	l.marks = append(l.marks, mark{in.Allocations, l.steps})
}

// stepAt returns how many steps had begun at a tick.
func (l *loop) stepAt(clock int64) int64 {
	if i := sort.Search(len(l.marks), func(i int) bool { return l.marks[i].clock > clock }); i > 0 {
		return l.marks[i-1].steps
	}
	return 0
}

// maxLoops bounds the work of matching, where each step calls the model from new code. The longest loops are kept.
const maxLoops = 64

// matchLoops gives each site outside a model the loop that was running nearest to it in the source.
func (l *life) matchLoops() {
	for _, s := range l.series {
		s.findSawtooth()
		if s.loop != nil && s.loop.steps == 0 {
			s.loop = nil
		} else if s.loop != nil {
			s.loop.active.to = max(s.loop.active.to, s.active.to)
		}
	}
	slices.SortStableFunc(l.loops, func(a, b *loop) int { return int(b.steps - a.steps) })
	for _, s := range l.series {
		if s.loop != nil || len(l.loops) == 0 {
			continue
		}
		var best nearness
		callers := s.scope.Callers().Frames()
		for _, other := range l.loops[:min(len(l.loops), maxLoops)] {
			near := nearnessOf(callers, other.callers)
			if near.inTime = s.allocated.Objects == other.steps || s.allocated.Objects == other.steps-1; s.runsIn(other) && (s.loop == nil || near.isAbove(best)) {
				s.loop, best = other, near
			}
		}
	}
}

// runsIn reports whether at least half of a site's active time lies in a loop. The last step goes on after its call of the model.
func (s *series) runsIn(l *loop) bool {
	during := stretch{l.active.from, l.active.to + l.active.length()/l.steps}
	return l.steps > 1 && 2*during.overlap(s.active) >= max(s.active.length(), 1)
}

// nearness is how many outer frames two stacks share, and how far apart their lines are in the next.
type nearness struct {
	shared, lines int
	// inTime says that the site allocates once in each of the loop's steps, which says more than the distance of the lines.
	inTime bool
}

func (a nearness) isAbove(b nearness) bool {
	if a.shared == b.shared && a.inTime != b.inTime {
		return a.inTime
	}
	return a.shared > b.shared || a.shared == b.shared && a.lines < b.lines
}

func nearnessOf(a, b []stacks.Frame) (n nearness) {
	for ; n.shared < min(len(a), len(b)); n.shared++ {
		if x, y := a[len(a)-1-n.shared], b[len(b)-1-n.shared]; x != y {
			n.lines = max(x.Line-y.Line, y.Line-x.Line)
			break
		}
	}
	return n
}

// steps returns how many steps the program made while a site was allocating. Without a loop, that is how often the typical
// site that was busy at the same time allocated.
func (s *series) steps() int64 {
	if s.loop != nil {
		return s.loop.stepAt(s.active.to) - max(s.loop.stepAt(s.active.from), 1) + 1
	}
	if s.typicalSteps > 0 {
		return s.typicalSteps
	}
	counts := []int64{s.allocated.Objects}
	for _, other := range s.life.peers {
		shared := other.active.overlap(s.active)
		if other != s && !other.isState && other.loop == nil && shared > 0 && 2*shared >= s.active.length() {
			counts = append(counts, int64(float64(other.allocated.Objects)*float64(shared)/float64(other.active.length())+0.5))
		}
	}
	s.typicalSteps = max(lowerMedian(counts), 1)
	return s.typicalSteps
}

// callsAModel reports whether a recording can have a loop, which spares other programs the search for one.
func callsAModel(r *recording.Recording) bool {
	return slices.ContainsFunc(r.Accounts, func(a snapshot.Sample) bool {
		return stacks.Synthetic(a.Origin) == nil && r.Stacks.ScopeOf(r.Stacks.Stack(a.Stack)).Outermost != 0
	})
}

// TooFewSteps says so if no process called a model often enough for a leak to show. Otherwise it returns nothing.
func TooFewSteps(all []*recording.Recording) string {
	steps, most := map[*event.Process]int64{}, int64(0)
	for _, r := range all {
		if !callsAModel(r) {
			continue
		}
		for i, a := range readSites(r).accounts {
			// TensorFlow and JAX call a model only to compile it.
			if a.counts != nil && a.allocator != allocators.BFC {
				steps[a.process] += r.Accounts[i].Allocated.Objects
				most = max(most, steps[a.process])
			}
		}
	}
	if most == 0 || most >= stepsToDoubt {
		return ""
	}
	return "A leak cannot show in " + quantity.Count(most, "step") + " of the model. To rule one out, run at least 10."
}

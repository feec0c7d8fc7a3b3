package findings

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// trouble is the sites whose memory builds up because of one bug.
type trouble struct {
	verdict
	isLate bool // its memory waits to be freed, and does not leak
	// members has the largest first.
	members []member
}

type member struct {
	*series
	// growth has the most that waited as its gain, if the memory is freed late.
	growth   growth
	lateness sawtooth
}

// ofStacks finds what grows, what is freed late, and what is merely held. The limit is that of Find.
func ofStacks(r *recording.Recording, j *query.Job, t *timeline, limit int) []Finding {
	troubles, count := make([][]Finding, len(t.processes)), 0
	var held []*series
	for i, p := range t.processes {
		troubles[i] = t.lives[p].troubles(r, j)
		count += len(troubles[i])
		for _, s := range t.lives[p].series {
			if s.isMerelyHeld() {
				held = append(held, s)
			}
		}
	}
	small := sumSmallHeld(held, limit)
	all := make([]Finding, 0, count+min(len(held), limit)+len(small))
	for i, p := range t.processes {
		all = append(all, troubles[i]...)
		for _, s := range t.lives[p].series {
			if s.isMerelyHeld() {
				all = append(all, s.heldAtExit())
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Finding) int { return cmp.Compare(a.born, b.born) })
	return append(all, small...)
}

func (s *series) isMerelyHeld() bool {
	return !s.isReported && s.held.Objects > 0 && s.space != event.ObjectSpace
}

// troubles returns a finding for each bug of a process, and marks the sites of those as reported.
func (l *life) troubles(r *recording.Recording, j *query.Job) (all []Finding) {
	var troubles []*trouble
	var quiet []*series
	for _, s := range l.series {
		if found := s.trouble(r); found != nil {
			troubles = append(troubles, found)
		} else {
			quiet = append(quiet, s)
		}
	}
	for _, found := range oneForEachBug(append(troubles, spread(quiet)...)) {
		if f, ok := found.finding(r, j); ok {
			all = append(all, f)
			for _, m := range found.members {
				m.isReported = true
			}
		}
	}
	return all
}

// trouble judges one site alone. It returns nil if nothing is wrong.
func (s *series) trouble(r *recording.Recording) *trouble {
	g := s.growth()
	// What was freed before a request failed was not freed by a final clean-up.
	if s.life.failed && r.OOM.Time >= g.until && 2*s.atFailure < g.gain.Bytes {
		g.verdict = level
	}
	saw, isLate := s.lateFrees()
	// A walk that saw no more than one step's blocks saw what holds the latest result, and not what keeps the old ones.
	if (isLate || g.verdict != level && !g.isBuffer) && s.seen.container() == "" && !s.seen.isInGraph() && s.seen.referencedShare+s.seen.garbageShare == 0 {
		s.seen.path = ""
	}
	if isLate && (g.verdict != growing || g.gain.Bytes <= 2*saw.largest.Bytes || s.isGarbage()) {
		g.gain = saw.largest
		return &trouble{verdict: growing, isLate: true, members: []member{{s, g, saw}}}
	}
	if g.verdict == level {
		return nil
	}
	return &trouble{verdict: g.verdict, members: []member{{series: s, growth: g}}}
}

func (s *series) growth() (g growth) {
	if s.loop != nil {
		g = s.growthBetweenSteps()
	}
	// A site outside the model may have a quicker loop of its own.
	if s.loop == nil || g.verdict == level && s.scope.Outermost == 0 && !s.isState && s.loop.steps < stepsToLeak && s.allocated.Objects >= stepsForQuarters*s.loop.steps {
		if g = s.growthInWork(); g.verdict != level && s.loop == nil {
			steps := s.steps()
			g.verdict, g.steps = min(g.verdict, s.life.verdictAfter(steps)), int(steps)
			if !g.isBuffer {
				g.steps = int(min(steps, g.gain.Objects))
			}
		}
	}
	if g.verdict == level || slices.ContainsFunc(excuses, func(applies func(*series, growth) bool) bool { return applies(s, g) }) {
		return growth{}
	}
	g.gain = s.withoutTemporaries(g)
	return g
}

// oneForEachBug joins the troubles that have one holder. Those without a holder join by the user's line.
func oneForEachBug(all []*trouble) (joined []*trouble) {
	holderOf := map[place]string{}
	for _, t := range all {
		t.sort()
		if holder := t.members[0].seen.variable(); holder != "" && holderOf[t.line()] == "" {
			holderOf[t.line()] = holder
		}
	}
	for _, group := range gather(all, func(t *trouble) place {
		p := t.members[0].place()
		if p.holder = cmp.Or(t.members[0].seen.variable(), holderOf[t.line()]); p.holder == "" {
			p = t.line()
		}
		if t.isLate {
			p.holder += " freed late"
		}
		return p
	}) {
		group[0].take(group[1:]...)
		joined = append(joined, group[0])
	}
	// A graph that is kept also keeps its inputs, which other lines make.
	for _, graph := range slices.Clone(joined) {
		if graph.members[0].seen.path == "" && graph.members[0].isInModel() {
			var inputs []*trouble
			joined = slices.DeleteFunc(joined, func(t *trouble) bool {
				isInput := t.isInputOf(graph)
				if isInput {
					inputs = append(inputs, t)
				}
				return isInput
			})
			graph.take(inputs...)
		}
	}
	return joined
}

func (t *trouble) take(others ...*trouble) {
	for _, other := range others {
		t.verdict, t.members = max(t.verdict, other.verdict), append(t.members, other.members...)
		other.verdict, other.members = level, other.members[:1:1]
	}
	t.sort()
}

func (t *trouble) sort() {
	slices.SortStableFunc(t.members, func(a, b member) int { return cmp.Compare(b.growth.gain.Bytes, a.growth.gain.Bytes) })
}

func (t *trouble) isInputOf(graph *trouble) bool {
	m, largest := t.members[0], graph.members[0]
	return t != graph && graph.verdict != level && (len(graph.members) > 1 || largest.growth.gain.Objects >= 2*largest.steps()) && t.isLate == graph.isLate && m.seen.path == "" &&
		m.place() == largest.place() && m.loop != nil && m.loop.active.overlap(largest.active) > 0
}

// line returns the innermost line of the user's that is outside any model, or else the whole stack.
func (t *trouble) line() place {
	s := t.members[0]
	p := s.place()
	if s.language != stacks.Native {
		for _, f := range s.scope.Callers().All() {
			if f.Line > 0 && !s.language.IsInstalled(f.File) {
				p.line = *f
				return p
			}
		}
	}
	p.stack = s.stack
	return p
}

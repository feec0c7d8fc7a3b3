package findings

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// place is where in a process memory is counted, with something that its sites have in common.
type place struct {
	process *event.Process
	device  *event.Device
	space   event.Space
	class   event.Class
	holder  string
	line    stacks.Frame
	stack   *stacks.Stack
}

func (s *series) place() place {
	return place{process: s.process, device: s.device, space: s.space, class: s.class}
}

// spreadings lists the ways to gather sites of which none grows alone, the most telling first.
var spreadings = []struct {
	// placeOf fills in what the sites share. It reports whether the site can be gathered in this way.
	placeOf func(s *series, p *place) bool
	// limit returns the strongest verdict that the sum of the sites can get.
	limit func(sum *series, members []*series, g growth) verdict
}{
	{
		func(s *series, p *place) bool { p.holder = s.seen.container(); return p.holder != "" },
		func(sum *series, _ []*series, g growth) verdict {
			return allowedIf(!g.isAlone || sum.isManyOfOneSize())
		},
	},
	{
		func(s *series, p *place) bool {
			p.line = s.stack.OwnFrame().InAnyCell()
			return s.seen.path == "" && p.line.Line > 0
		},
		func(sum *series, members []*series, g growth) verdict {
			return allowedIf(sum.isManyOfOneSize() || !g.isAlone && sum.isInALoop(members))
		},
	},
	{
		func(s *series, _ *place) bool { return s.seen.path == "" || s.seen.container() != "" },
		func(sum *series, members []*series, g growth) verdict {
			if !g.isAlone && !sum.isInALoop(members) && len(sum.sizes) == 1 {
				return uncertain
			}
			return allowedIf(!g.isAlone && sum.isInALoop(members) && len(members) >= 2*stepsToLeak)
		},
	},
}

func allowedIf(condition bool) verdict {
	if condition {
		return growing
	}
	return level
}

// spread finds growth that is divided among many stacks, such as those of a notebook's cells or of generated code.
func spread(sites []*series) (found []*trouble) {
	for _, way := range spreadings {
		candidates := make([]*series, 0, len(sites))
		for _, s := range sites {
			if s.keeps().Objects > 0 && !s.isState && s.shown.Category != stacks.Workspace && s.space != event.ObjectSpace && way.placeOf(s, &place{}) {
				candidates = append(candidates, s)
			}
		}
		taken := map[*series]bool{}
		for _, members := range gather(candidates, func(s *series) place { p := s.place(); way.placeOf(s, &p); return p }) {
			if members = withoutLastStep(members); len(members) < stepsToLeak {
				continue
			}
			steps := callersOf(members)
			if steps < stepsToLeak {
				continue
			}
			sum := sumOf(members)
			g := sum.growthInWork()
			if g.verdict = min(g.verdict, way.limit(sum, members, g)); growsWithCells(sum, members) {
				g = growth{verdict: growing, from: sum.readings[0].time, until: sum.readings[len(sum.readings)-1].time}
			}
			if g.verdict == level {
				continue
			}
			t := &trouble{verdict: g.verdict, members: make([]member, 0, len(members))}
			g.steps = max(steps, g.steps)
			if cells := len(cellsOf(members)); cells >= stepsToLeak {
				g.steps, g.inCells = cells, true
			}
			for _, s := range members {
				g.gain = s.keeps()
				t.members, taken[s] = append(t.members, member{series: s, growth: g}), true
			}
			found = append(found, t)
		}
		sites = slices.DeleteFunc(sites, func(s *series) bool { return taken[s] })
	}
	return found
}

// gather returns the groups in the order of their first items.
func gather[T any](all []T, placeOf func(T) place) (groups [][]T) {
	positions := map[place]int{}
	for _, item := range all {
		p := placeOf(item)
		i, known := positions[p]
		if !known {
			i, positions[p], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	return groups
}

// callersOf counts the ways in which the user's code reached some sites. All that one call of a library does counts once.
func callersOf(sites []*series) int {
	callers := map[stacks.Key]bool{}
	for _, s := range sites {
		callers[s.scope.Users()] = true
	}
	return len(callers)
}

// untilCleanUp leaves out the readings in which a site was emptied at the very end.
func (s *series) untilCleanUp() []reading {
	final := int64((1 - finalShare) * float64(s.life.Allocations))
	for i, r := range s.readings {
		if i > 0 && s.active.to < final && r.clock >= final && r.Last.Objects == 0 {
			return s.readings[:i]
		}
	}
	return s.readings
}

// keeps returns what a site has left before any clean-up, if that is at least half of what it ever allocated.
func (s *series) keeps() snapshot.Amount {
	readings := s.untilCleanUp()
	left := readings[len(readings)-1].Last
	if 2*left.Objects < s.allocated.Objects {
		return snapshot.Amount{}
	}
	return left
}

// withoutLastStep leaves out the sites that were only the last step's temporaries, unless a clean-up has freed most sites.
func withoutLastStep(sites []*series) []*series {
	if left := slices.DeleteFunc(slices.Clone(sites), func(s *series) bool { return s.held.Objects == 0 }); 2*len(left) >= len(sites) {
		return left
	}
	return sites
}

// sumOf returns a series whose floor is the sum of the sites' floors.
func sumOf(sites []*series) *series {
	sum := &series{site: sites[0].site, life: sites[0].life, active: sites[0].active}
	type rise struct {
		*reading
		by snapshot.Amount
	}
	rises := make([]rise, 0, len(sites))
	var floor []snapshot.Amount
	for _, s := range sites {
		readings := s.untilCleanUp()
		floor = floorOf(floor[:0], readings)
		var before snapshot.Amount
		for i := range readings {
			if by := floor[i].Minus(before); by.Objects > 0 {
				rises = append(rises, rise{&readings[i], by})
			}
			before = floor[i]
		}
		sum.sizes.entry(s.commonSize()).allocated.Add(before)
		sum.active = stretch{min(sum.active.from, s.active.from), max(sum.active.to, s.active.to)}
	}
	slices.SortStableFunc(rises, func(a, b rise) int { return cmp.Compare(a.clock, b.clock) })
	for i, next := range rises {
		low := snapshot.Amount{}
		if n := len(sum.readings); n > 0 {
			low = sum.readings[n-1].Last
		}
		if sum.allocated.Add(next.by); i+1 == len(rises) || rises[i+1].clock > next.clock {
			r := *next.reading
			r.Low, r.High, r.Last, r.Burst = low, sum.allocated, sum.allocated, snapshot.Amount{}
			sum.readings = append(sum.readings, r)
		}
	}
	sum.held = sum.allocated
	return sum
}

// floorOf fills an empty list with the floor of the readings, in blocks and in bytes. It is that of a curve.
func floorOf(floor []snapshot.Amount, readings []reading) []snapshot.Amount {
	for i := range readings {
		floor = append(floor, readings[i].Last)
	}
	for i := len(floor) - 2; i >= 0; i-- {
		floor[i] = least(floor[i], least(readings[i+1].Low, floor[i+1]))
	}
	return floor
}

// Code without a loop makes a few tensors of many sizes.
func (s *series) isManyOfOneSize() bool {
	common := s.sizes.entry(s.commonSize()).allocated.Objects
	return common >= stepsForQuarters && 4*common >= 3*s.allocated.Objects
}

// isInALoop reports whether one stack's temporaries came and went as often as the members were added.
func (s *series) isInALoop(members []*series) bool {
	callers := int64(callersOf(members))
	return slices.ContainsFunc(s.beside(), func(other *series) bool { return other.keeps().Objects == 0 && other.steps() >= callers })
}

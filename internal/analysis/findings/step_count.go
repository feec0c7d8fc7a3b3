package findings

import (
	"cmp"
	"math"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// stepCount follows the steps of each process through a recording's ticks.
type stepCount struct {
	processes []*stepper
	// These are by account. counts has the process whose steps the account's allocations count, or nil.
	tracks []*track
	counts []*stepper
}

// stepper is one process that may have steps.
type stepper struct {
	Steps
	tracks []*track
	// steps is how many have begun, and total is how many there will be.
	steps, total int64
	// isGuess says that no model tells the steps, so they must be shown by stacks that allocate in time with each other.
	isGuess bool
	spans   []span
	open    []*span
}

// track is one site on one device.
type track struct {
	in       *stepper
	position int
	account  *snapshot.Sample
	accounts []int
	// size is that of each block, or 0 if they differ.
	size int64
	// made is how many blocks it has allocated so far.
	made, total, freed, perStep int64
	leastLead, mostLead         int64
	level, floor                snapshot.Amount
	rises                       map[int]snapshot.Amount
}

// lead is how far a track's allocations are ahead of the steps. For one that allocates in each step, that stays within one step's worth.
func (t *track) lead() int64 { return t.made - t.perStep*t.in.steps }

// A process keeps at most maxStarts steps, and fewer if steps times stacks would be more than maxFloors.
const maxStarts, maxFloors = 500, 5_000_000

func countSteps(r *recording.Recording) *stepCount {
	sites := readSites(r)
	c := newStepCount(r, sites)
	for _, p := range c.processes {
		beat := p.modelsBeat(r, sites)
		if p.isGuess = beat == nil; p.isGuess {
			beat = p.commonBeat(r)
		}
		for _, i := range beat {
			c.counts[i], p.total = p, p.total+r.Accounts[i].Allocated.Objects
		}
		for _, t := range p.tracks {
			t.perStep = (t.total + p.total/2) / max(p.total, 1)
		}
	}
	c.findSpans(r)
	c.processes = slices.DeleteFunc(c.processes, func(p *stepper) bool { return len(p.spans) < 2 || p.isGuess && !p.keepsTime() })
	return c
}

func newStepCount(r *recording.Recording, sites *siteReader) *stepCount {
	type key struct {
		*series
		*event.Device
	}
	c := &stepCount{tracks: make([]*track, len(r.Accounts)), counts: make([]*stepper, len(r.Accounts))}
	processes, tracks := map[*event.Process]*stepper{}, map[key]*track{}
	for i := range r.Accounts {
		a, k := &r.Accounts[i], key{sites.accounts[i].series, r.Accounts[i].Device}
		if k.series == nil {
			continue
		}
		p := processes[a.Process]
		if p == nil {
			p = &stepper{Steps: Steps{Process: a.Process}}
			processes[a.Process], c.processes = p, append(c.processes, p)
		}
		t := tracks[k]
		if t == nil {
			t = &track{in: p, position: len(p.tracks), account: a, size: int64(a.Size), leastLead: math.MaxInt64, mostLead: math.MinInt64}
			tracks[k], p.tracks = t, append(p.tracks, t)
		}
		if a.Allocated.Bytes != a.Allocated.Objects*t.size {
			t.size = 0
		}
		c.tracks[i], t.accounts = t, append(t.accounts, i)
		t.total, t.freed = t.total+a.Allocated.Objects, t.freed+a.Allocated.Objects-a.InUse.Objects-r.Ended[uint32(i)].Objects
	}
	return c
}

// modelsBeat returns the accounts that count the steps of the loop that allocates most, or nil if there is no such loop.
func (p *stepper) modelsBeat(r *recording.Recording, sites *siteReader) (beat []int) {
	beats, work, steps := map[*loop][]int{}, map[*loop]int64{}, map[*loop]int64{}
	var loops []*loop
	for _, t := range p.tracks {
		for _, i := range t.accounts {
			a, made := &sites.accounts[i], r.Accounts[i].Allocated.Objects
			// TensorFlow and JAX call a model only to compile it.
			if work[a.loop] += made; a.counts != nil && a.allocator != allocators.BFC {
				beats[a.counts], steps[a.counts], loops = append(beats[a.counts], i), steps[a.counts]+made, append(loops, a.counts)
			}
		}
	}
	if loops = slices.DeleteFunc(loops, func(l *loop) bool { return steps[l] < stepsToDoubt }); len(loops) == 0 {
		return nil
	}
	return beats[slices.MaxFunc(loops, func(a, b *loop) int { return cmp.Compare(work[a], work[b]) })]
}

func (p *stepper) repeated() []*track {
	return slices.DeleteFunc(slices.Clone(p.tracks), func(t *track) bool { return t.total < stepsToLeak })
}

// commonBeat returns the accounts of the earliest site that allocates as often as the typical one. It returns nil if nothing
// is freed again and again, since there are no temporaries to leave out then.
func (p *stepper) commonBeat(r *recording.Recording) []int {
	all := p.repeated()
	if !slices.ContainsFunc(all, func(t *track) bool { return t.freed >= stepsToLeak-1 }) {
		return nil
	}
	// One line can make all of a step's blocks, each with its own size.
	if first := r.Accounts[all[0].accounts[0]]; len(all) == 1 {
		return slices.DeleteFunc(slices.Clone(all[0].accounts), func(i int) bool { return r.Accounts[i].Size != first.Size })
	}
	var totals []int64
	for _, t := range all {
		totals = append(totals, t.total)
	}
	slices.Sort(totals)
	typical := lowerMedian(totals)
	return all[slices.IndexFunc(all, func(t *track) bool { return t.total == typical || t.total == typical+1 })].accounts
}

// isRegular reports whether a track allocates equally often in each step.
func (t *track) isRegular() bool {
	return t.perStep > 0 && t.mostLead >= t.leastLead && t.mostLead-t.leastLead <= t.perStep
}

// keepsTime reports whether at least half of the sites that repeat are regular, and more is than the beat itself.
func (p *stepper) keepsTime() bool {
	var regular int
	var perStep int64
	for _, t := range p.repeated() {
		if t.isRegular() {
			regular, perStep = regular+1, perStep+t.perStep
		}
	}
	return perStep >= 2 && 2*regular >= len(p.repeated())
}

func (c *stepCount) count(tick *snapshot.Tick) {
	for _, change := range tick.Changes {
		if p := c.counts[change.Account]; p != nil {
			p.steps += change.Allocated.Objects
		}
		if t := c.tracks[change.Account]; t != nil {
			t.made += change.Allocated.Objects
		}
	}
}

func (c *stepCount) noteLeads(tick *snapshot.Tick) {
	for _, change := range tick.Changes {
		if t := c.tracks[change.Account]; t != nil && change.Allocated.Objects > 0 {
			t.leastLead, t.mostLead = min(t.leastLead, t.lead()), max(t.mostLead, t.lead())
		}
	}
}

func (c *stepCount) rewind() {
	for _, p := range c.processes {
		p.steps = 0
		for _, t := range p.tracks {
			t.made = 0
		}
	}
}

// findSpans leaves out the last step, which may not be whole.
func (c *stepCount) findSpans(r *recording.Recording) {
	number, before := 0, make([]int64, len(c.processes))
	for tick := range r.Ticks(recording.WithoutRanges) {
		// A burst of allocations shows as the difference between the leads before and after it.
		c.noteLeads(tick)
		c.count(tick)
		c.noteLeads(tick)
		for i, p := range c.processes {
			if p.steps == before[i] {
				continue
			}
			if len(p.spans) > 0 && p.spans[len(p.spans)-1].last < 0 {
				p.spans[len(p.spans)-1].last = number
			}
			s := span{Start: Start{tick.Time, before[i] + 1}, first: number, last: -1}
			if p.steps > s.Step {
				s.last = number
			}
			p.spans, before[i] = append(p.spans, s), p.steps
		}
		number++
	}
	for _, p := range c.processes {
		whole := slices.DeleteFunc(p.spans, func(s span) bool { return s.last < 0 })
		most := max(min(maxStarts, maxFloors/len(p.tracks)), 2)
		p.spans = nil
		for chunk := range slices.Chunk(whole, len(whole)/most+1) {
			p.spans = append(p.spans, chunk[0])
		}
	}
}

package findings

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// HostCause is a line or a Python variable whose host memory grows. All its figures are estimates.
type HostCause struct {
	// Stack is nil for Python's small objects, and Holder is empty for a line. An autograd graph has both.
	Stack  *stacks.Stack
	Holder string
	// Amount is what it held when the growth ended.
	snapshot.Amount
	// Share is its growth, divided by that of resident memory.
	Share float64
	// IsGraph says that the holder keeps an autograd graph.
	IsGraph bool
}

const (
	// leastHostShare is about the error of sampling.
	leastHostShare = 0.02
	maxHostCauses  = 10
	// endShare is the part of a period, at each of its ends, in which the least amount is taken. That leaves temporaries out.
	endShare = 10
)

// ends is the least of an amount at the start and at the end of a period.
type ends struct{ early, late int64 }

func (e ends) gain() int64 { return e.late - e.early }

// hostPeriod is when resident memory grew.
type hostPeriod struct{ from, until time.Duration }

// note takes an amount that was held from one time to another.
func (p hostPeriod) note(e *ends, amount int64, from, to time.Duration) {
	margin := (p.until - p.from) / endShare
	if from <= p.from+margin && to > p.from {
		e.early = min(e.early, amount)
	}
	if from <= p.until && to > p.until-margin {
		e.late = min(e.late, amount)
	}
}

func (p hostPeriod) gainOf(points []point) int64 {
	e := ends{math.MaxInt64, math.MaxInt64}
	for i, at := range points {
		next := time.Duration(math.MaxInt64)
		if i+1 < len(points) {
			next = points[i+1].time
		}
		p.note(&e, at.last, at.time, next)
	}
	return e.gain()
}

// hostLine is the samples of the stacks that a user would fix in one place.
type hostLine struct {
	HostCause
	ends
	since   time.Duration // its last change
	largest int64         // the bytes of the account whose stack stands for it
	isGraph bool
}

// explainHost returns the causes of a process's growth, the largest first, and the share of the growth that all samples and containers explain.
func explainHost(r *recording.Recording, l *life, g growth) (causes []HostCause, explained float64) {
	period := hostPeriod{g.from, g.until}
	residentGain := float64(max(period.gainOf(l.resident), 1))
	causes = growingContainers(r.HostMemory.Inventories, l.Process, period, residentGain)
	graph := slices.IndexFunc(causes, func(c HostCause) bool { return c.IsGraph })
	for _, line := range hostLines(r, l.Process, period, graph >= 0) {
		if line.Share = float64(line.gain()) / residentGain; line.isGraph {
			c := &causes[graph]
			c.Stack, c.Amount, c.Share = line.Stack, line.Amount, line.Share
		} else {
			causes = append(causes, line.HostCause)
		}
	}
	// Lines that shrink count too, or the noise of the others would add up.
	for _, c := range causes {
		explained += c.Share
	}
	causes = slices.DeleteFunc(causes, func(c HostCause) bool { return c.Share < leastHostShare })
	slices.SortStableFunc(causes, func(a, b HostCause) int { return cmp.Compare(b.Share, a.Share) })
	var growing float64
	for _, c := range causes {
		growing += c.Share
	}
	for i := range causes {
		// Memory that is allocated but never written does not become resident, and a line may reuse what another frees.
		causes[i].Share /= max(growing, 1)
	}
	return causes[:min(len(causes), maxHostCauses)], min(max(explained, 0), 1)
}

var autogradLibrary = regexp.MustCompile(`/libtorch_(cpu|python)\.so`)

// isGraphMemory reports whether an account has the small blocks that PyTorch makes for the nodes of a graph.
func isGraphMemory(r *recording.Recording, a *snapshot.Sample) bool {
	const largestPart = 4 << 10
	return a.Allocated.Bytes <= largestPart*a.Allocated.Objects &&
		slices.ContainsFunc(r.Stacks.Whole(a.Stack).Locations, func(l *stacks.Location) bool { return l.File != nil && autogradLibrary.MatchString(l.File.Path) })
}

// hostLines follows the samples of a process until the end of a period. With joinsGraphs, the parts of autograd graphs are one line.
func hostLines(r *recording.Recording, p *event.Process, period hostPeriod, joinsGraphs bool) (all []*hostLine) {
	accounts := snapshot.Emptied(r.HostMemory.Accounts)
	lineOf, byPlace := make([]*hostLine, len(accounts)), map[stacks.Key]*hostLine{}
	shown := func(account int) *stacks.Stack { return r.Stacks.As(r.Stacks.Stack(accounts[account].Stack), "") }
	for i := range accounts {
		if accounts[i].Process != p {
			continue
		}
		var place stacks.Key
		isGraph := joinsGraphs && isGraphMemory(r, &r.HostMemory.Accounts[i])
		if !isGraph {
			place = shown(i).Place()
		}
		if byPlace[place] == nil {
			byPlace[place] = &hostLine{ends: ends{math.MaxInt64, math.MaxInt64}, isGraph: isGraph}
			all = append(all, byPlace[place])
		}
		lineOf[i] = byPlace[place]
	}
	for tick := range r.Ticks(recording.WithoutRanges) {
		if tick.Time > period.until {
			break
		}
		tick.ApplyToHost(accounts)
		for _, c := range tick.HostChanges {
			if line := lineOf[c.Account]; line != nil {
				if line.since < tick.Time {
					period.note(&line.ends, line.Bytes, line.since, tick.Time)
				}
				line.since = tick.Time
				line.Add(c.InUse)
			}
		}
	}
	for i, line := range lineOf {
		if line != nil && (line.Stack == nil || accounts[i].InUse.Bytes > line.largest) {
			line.Stack, line.largest = shown(i), accounts[i].InUse.Bytes
		}
	}
	for _, line := range all {
		period.note(&line.ends, line.Bytes, line.since, math.MaxInt64)
	}
	return all
}

package report

import (
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/dustin/go-humanize"

	"github.com/vramprof/vramprof/internal/findings"
	"github.com/vramprof/vramprof/internal/quantity"
	"github.com/vramprof/vramprof/internal/snapshot"
	"github.com/vramprof/vramprof/internal/stacks"
	"github.com/vramprof/vramprof/internal/summary"
	"github.com/vramprof/vramprof/internal/symbols"
)

// Outcome is the exit status of a check.
type Outcome int

// The outcomes.
const (
	Holds Outcome = iota
	Broken
	CannotTell
)

// Gate is what a run must keep to.
type Gate struct {
	NoLeaks, NoUnfreed bool
	MaxPeak            *int64
	// Ignore leaves out the stacks that have a matching function or file.
	Ignore []*regexp.Regexp
}

func (g *Gate) ignores(stack *stacks.Stack) bool {
	return stack != nil && slices.ContainsFunc(g.Ignore, func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(stack.Frames(), func(f symbols.Frame) bool {
			return pattern.MatchString(f.Function) || f.File != "" && pattern.MatchString(f.File)
		})
	})
}

type checker struct {
	*Report
	Gate
	w              io.Writer
	broken, unsure bool
}

// Check writes what breaks the gate.
func (r *Report) Check(w io.Writer, gate Gate) Outcome {
	c := &checker{Report: r, Gate: gate, w: w}
	for _, ending := range r.endings() {
		fmt.Fprintf(w, "note: %s\n", ending)
	}
	if gate.NoLeaks {
		c.leaks()
	}
	if gate.NoUnfreed {
		c.unfreed()
	}
	if gate.MaxPeak != nil {
		c.peaks()
	}
	warnings := r.Warnings()
	for _, warning := range warnings {
		fmt.Fprintf(w, "cannot tell: %s\n", summary.Printable(warning))
	}
	switch {
	// With a gap, what looks broken may not be.
	case len(warnings) > 0:
		return CannotTell
	case c.broken:
		return Broken
	case c.unsure:
		return CannotTell
	default:
		return Holds
	}
}

func (c *checker) leaks() {
	all := slices.DeleteFunc(c.Findings(), func(f findings.Finding) bool {
		return !f.IsGrowth() && !f.Evidence.Uncertain || c.ignores(f.Stack)
	})
	findings.ByUrgency(all)
	for i := range all {
		heading := "cannot tell"
		if c.unsure = true; all[i].IsGrowth() {
			heading, c.broken = "broken", true
		}
		summary.WriteFinding(c.w, heading+": ", &all[i], summary.Long)
	}
	if len(all) == 0 && len(c.Warnings()) == 0 {
		fmt.Fprintln(c.w, "holds: nothing keeps growing")
	}
}

func (c *checker) counted(accounts []snapshot.Sample) []snapshot.Sample {
	return snapshot.Only(snapshot.View(accounts, snapshot.Used), func(s *snapshot.Sample) bool {
		return s.IsUsed() && s.InUse.Objects > 0 && !c.ignores(c.Stacks.Stack(s.Stack))
	})
}

func total(samples []snapshot.Sample) (sum snapshot.Amount) {
	for _, s := range samples {
		sum.Add(s.InUse)
	}
	return sum
}

func (c *checker) unfreed() {
	if c.Status.Attached && c.Status.Running > 0 {
		c.unsure = true
		fmt.Fprintln(c.w, "cannot tell: vramprof detached before the exit")
		return
	}
	left := c.counted(c.Held())
	if len(left) == 0 {
		fmt.Fprintln(c.w, "holds: nothing was left at exit")
		return
	}
	c.broken = true
	fmt.Fprintf(c.w, "broken: %s in %s was left at exit\n", quantity.Bytes(total(left).Bytes), quantity.Count(total(left).Objects, "block"))
	summary.WriteHolders(c.w, left, c.Stacks, summary.Long)
}

func (c *checker) peaks() {
	atPeak := c.counted(c.AtPeak(snapshot.Used))
	for _, d := range c.UsedDevices() {
		samples := snapshot.Only(atPeak, func(s *snapshot.Sample) bool { return s.Device == d.Device })
		bytes, verdict, relation, doubt := total(samples).Bytes, "holds", "within", ""
		if bytes > *c.MaxPeak {
			verdict, relation, c.broken = "broken", "above", true
		} else if c.Status.Attached {
			verdict, doubt, c.unsure = "cannot tell", ", but that leaves out memory from before the attach", true
		}
		fmt.Fprintf(c.w, "%s: device %s peaked at %s (%s bytes), %s the limit of %s bytes%s\n",
			verdict, d.Label(), quantity.Bytes(bytes), humanize.Comma(bytes), relation, humanize.Comma(*c.MaxPeak), doubt)
		if bytes > *c.MaxPeak {
			summary.WriteHolders(c.w, samples, c.Stacks, summary.Short)
		}
	}
}

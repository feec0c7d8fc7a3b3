package findings

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Peak explains the highest peak of a run, for one process and device.
type Peak struct {
	Process *event.Process
	Device  *event.Device
	// What says in whole sentences when the peak came, and what is notable about it. It may be empty.
	What string
	// Stack is the allocation that made the peak, if that is known.
	Stack  *stacks.Stack
	Advice []Advice
}

// ExplainPeak returns nil if a job had no GPU memory.
func ExplainPeak(j *query.Job) *Peak {
	type place struct {
		*event.Process
		*event.Device
	}
	groups := query.GroupBy(j.SumsAt(query.Peak).In(event.DeviceSpace), func(e *query.Entry) place { return place{e.Process, e.Device} })
	i := slices.IndexFunc(groups, func(g query.Group[place]) bool { return g.Bytes() > 0 })
	if i < 0 {
		return nil
	}
	p := &Peak{Process: groups[i].Key.Process, Device: groups[i].Key.Device}
	// After lost events, blocks that were freed may still count, so the peak may be one that never was.
	if groups[i].Used.Bytes == 0 || j.Status.Lost > 0 {
		return p
	}
	own := j.RecordingOf(p.Process)
	u := newFootprint(own, p.Process, p.Device, own.At(query.Peak))
	var when []string
	if u.last = makerOfPeak(j, p.Process, p.Device); u.last != nil {
		p.Stack, when = u.last.Path, []string{"The peak came " + u.phase() + "."}
	}
	p.What, p.Advice = strings.Join(append(when, u.notes()...), " "), u.peakAdvice()
	return p
}

// makerOfPeak returns nil if another process reached the device's peak, or if the recording does not tell.
func makerOfPeak(j *query.Job, p *event.Process, d *event.Device) *query.Entry {
	for _, device := range j.Devices {
		if n := device.Peaks[snapshot.Used].Maker.Number(); device.Device == d && n >= 0 {
			if a := j.Accounts[n]; a.Process == p && a.State() == snapshot.StateUsed {
				return &query.Entry{Sample: a, Path: j.Stacks.Of(a.Origin)}
			}
		}
	}
	return nil
}

// phases has the time of a step at which a stack of each category runs.
var phases = map[string]string{
	stacks.Parameters: "while the model was loaded", stacks.Optimizer: "in the optimizer's step", stacks.Gradients: "in a backward pass",
	stacks.Activations: "in a forward pass", stacks.KVCache: "in a forward pass",
}

// phase says what the program was doing at the last allocation, and in which line of the user's.
func (u *footprint) phase() string {
	s, what := u.last.Path, phases[u.last.Path.Category]
	frames := s.Frames()
	backward := slices.IndexFunc(frames, func(f stacks.Frame) bool { return f.Function == stacks.BackwardPass })
	switch {
	case jitted(u.last) != "" && !u.shows(u.last, inEagerJAX):
		what = "in the jitted function " + jitted(u.last)
	case u.shows(u.last, inGenerate):
		what = "in generate()"
	case backward >= 0:
		what = phases[stacks.Gradients]
	case s.Category == stacks.Optimizer && slices.ContainsFunc(frames, func(f stacks.Frame) bool { return strings.HasSuffix(f.Function, "__init__") }):
		what = "while the optimizer was created"
	case what == "" && s.ModelCallers() != nil:
		what = phases[stacks.Activations]
	case what == "" && u.madeAs(stacks.Parameters):
		what = phases[stacks.Parameters]
	}
	call := userCall(s, backward)
	switch {
	case what != "" && call != "":
		return what + ", at " + call
	case what != "":
		return what
	case call != "":
		return "at " + call
	}
	return "in " + cmp.Or(s.Op, strings.Join(s.Lines(1, " at "), ""), "an unknown function")
}

// userCall returns the innermost line of the user's scripts, or "". It skips some frames, as those of the forward op of a backward pass.
func userCall(s *stacks.Stack, skipped int) string {
	for _, l := range s.Locations {
		for _, f := range l.Frames {
			if skipped--; skipped < 0 && l.Language != stacks.Native && !l.Language.IsInstalled(f.File) {
				return fmt.Sprintf("%s:%d", filepath.Base(f.File), f.Line)
			}
		}
	}
	return ""
}

// madeAs reports whether the blocks from the stack of the last allocation turned out to be of a category.
func (u *footprint) madeAs(category string) bool {
	return slices.ContainsFunc(u.in(category), func(e query.Entry) bool { return e.Stack == u.last.Stack })
}

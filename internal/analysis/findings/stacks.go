package findings

import (
	"fmt"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// site is an allocation site: a stack as the user sees it, in one process, device and space.
type site struct {
	process *event.Process
	device  *event.Device // nil for pinned memory
	space   event.Space
	class   event.Class
	stack   *stacks.Stack // not its Key, which is the same for all calls in a function that has no line numbers
}

// history is what a site's series come to.
type history struct {
	site
	life      *life
	born      time.Duration
	growth    growth
	sawtooth  sawtooth
	held      snapshot.Amount
	atFailure int64            // bytes
	sizes     map[uint64]int64 // objects allocated
}

func ofStacks(r *recording.Recording, t *timeline) []Finding {
	var histories []*history
	bySite := map[site]*history{}
	historyOf := func(s *snapshot.Sample) *history {
		if stacks.Synthetic(s.Origin) != nil {
			return nil
		}
		h := site{s.Process, s.Device, s.Space, s.Class, r.Stacks.Stack(s.Stack)}
		if s.Space == event.PinnedSpace {
			h.device = nil
		}
		if bySite[h] == nil {
			bySite[h] = &history{site: h, life: t.lifeOf(s.Process, 0), born: r.Duration, sizes: map[uint64]int64{}}
			histories = append(histories, bySite[h])
		}
		return bySite[h]
	}
	for _, s := range r.Held() {
		if h := historyOf(&s); h != nil {
			h.held.Add(s.InUse)
			h.sizes[s.Size] += s.Allocated.Objects
		}
	}
	for _, s := range t.series {
		if h := historyOf(s.Sample); h != nil {
			h.add(s)
		}
	}

	if o := r.OOM; o != nil {
		for _, s := range r.At(&o.Moment) {
			if h := historyOf(&s); h != nil {
				h.atFailure += s.InUse.Bytes
			}
		}
	}

	var all []Finding
	pastLimit := r.Status.Warnings.Has(warnings.LimitReached)
	for _, h := range histories {
		// What was freed before a request failed was not freed by a final clean-up.
		if o := r.OOM; o != nil && o.Process == h.process && o.Time >= h.growth.until && 2*h.atFailure < h.growth.gain.Bytes {
			h.growth.verdict = level
		}
		// A lost free looks just like a leak, and so can many stacks that count as one.
		if r.Status.Lost > 0 || pastLimit || h.life.mayReplace(h.growth) {
			h.growth.verdict = min(h.growth.verdict, uncertain)
		}
		if f, ok := h.finding(r.Status.Lost > 0, pastLimit); ok {
			all = append(all, f)
		}
	}
	return all
}

func (h *history) add(s *series) {
	s.findSawtooth()
	h.born = min(h.born, s.readings[0].time)
	h.sawtooth = sawtooth{max(h.sawtooth.teeth, s.sawtooth.teeth), h.sawtooth.largest, max(h.sawtooth.period, s.sawtooth.period)}
	h.sawtooth.largest.Add(s.sawtooth.largest)
	switch g := s.growth(h.stack.Category == stacks.Parameters || h.stack.Category == stacks.Optimizer); {
	case g.verdict > h.growth.verdict:
		h.growth = g
	case g.verdict == h.growth.verdict:
		h.growth.gain.Add(g.gain)
	}
}

func (h *history) commonSize() uint64 {
	var common uint64
	for size, count := range h.sizes {
		if best := h.sizes[common]; count > best || count == best && size > common {
			common = size
		}
	}
	return common
}

func (h *history) finding(lostEvents, pastLimit bool) (Finding, bool) {
	f := Finding{Process: h.process, Device: h.device, Stack: h.stack}
	f.Evidence = Evidence{CommonSize: h.commonSize(), Pinned: h.space == event.PinnedSpace, AgeSeconds: max(h.life.Ended-h.born, 0).Seconds()}
	f.atFailure = min(h.atFailure, max(h.growth.gain.Bytes, h.sawtooth.largest.Bytes))
	switch {
	case h.space == event.ObjectSpace:
		return h.objectLeak(f), h.growth.verdict == growing
	case h.growth.verdict == growing:
		return h.leak(f), true
	// Gradients build up in each backward pass, and are dropped together.
	case h.sawtooth.teeth > 0 && h.stack.Category != stacks.Gradients:
		return h.freedLate(f), true
	case h.growth.verdict == uncertain && lostEvents:
		return h.doubt(f, "but events were lost, and a lost free looks the same.", "Run again with --lossless."), true
	case h.growth.verdict == uncertain && pastLimit:
		return h.doubt(f, "but the run went past one of vramprof's limits, which can look the same.", "Profile a smaller part of it."), true
	case h.growth.verdict == uncertain && h.life.mayReplace(h.growth):
		return h.doubt(f, "but it may only be taking the place of memory from before the attach, which was being freed.", "Stay attached for longer."), true
	case h.growth.verdict == uncertain && h.growth.steps >= stepsAlone:
		return h.doubt(f, "but too briefly or too unevenly to call it a leak.", "Run it for longer."), true
	case h.growth.verdict == uncertain:
		return h.doubt(f, fmt.Sprintf("but %s are too few to call it a leak.", quantity.Count(int64(h.growth.steps+1), "step")),
			"Run it for longer."), true
	default:
		f.Kind, f.Bytes, f.Evidence.Objects = HeldAtExit, h.held.Bytes, h.held.Objects
		f.What = fmt.Sprintf("%s in %s was still held at the end, and had stopped growing.", h.describe(h.held.Bytes), quantity.Count(h.held.Objects, "block"))
		f.Advice = oldAdvice("Weights, workspaces and caches look like this, so it is not a leak.")
		return f, h.held.Objects > 0
	}
}

func (h *history) describe(bytes int64) string {
	if h.space == event.PinnedSpace {
		return quantity.Bytes(bytes) + " of pinned host memory"
	}
	return quantity.Bytes(bytes)
}

// pace fills in how fast something grew, and returns that in words.
func pace(e *Evidence, g growth) string {
	took := g.until - g.from
	e.Objects, e.Steps, e.Seconds = g.gain.Objects, g.steps, took.Seconds()
	if took < resolution || g.gain.Bytes == 0 {
		return ""
	}
	e.BytesPerSecond = float64(g.gain.Bytes) / took.Seconds()
	return fmt.Sprintf(", at %s for %s", quantity.Rate(e.BytesPerSecond), quantity.Duration(took))
}

func (h *history) language() stacks.Language {
	if i := slices.IndexFunc(h.stack.Locations, func(l *stacks.Location) bool { return l.Language != stacks.Native }); i >= 0 {
		return h.stack.Locations[i].Language
	}
	return stacks.Native
}

var leakAdvice = map[stacks.Language]string{
	stacks.Native: "Look for the missing free, or for a container that keeps these blocks.",
	stacks.Python: "Look for a list, dictionary or closure that keeps these arrays, or for a result that is stored with its graph; " +
		"store .item() or .detach() instead.",
	stacks.Julia: "Look for a container that keeps these arrays. If there is none, the garbage collector has not run yet: try GC.gc(false) in the loop.",
}

func (h *history) leak(f Finding) Finding {
	gain := h.growth.gain
	f.Kind, f.Bytes, f.Advice = Leak, gain.Bytes, oldAdvice(leakAdvice[h.language()])
	f.What = fmt.Sprintf("Memory from this stack keeps growing: by %s in %s%s.",
		h.describe(gain.Bytes), quantity.Count(gain.Objects, "block"), pace(&f.Evidence, h.growth))
	if gain.Objects <= 1 {
		f.What = fmt.Sprintf("A buffer from this stack keeps being replaced by a larger one: it has grown by %s%s.",
			h.describe(gain.Bytes), pace(&f.Evidence, h.growth))
	} else if f.Evidence.CommonSize*uint64(gain.Objects) == uint64(gain.Bytes) {
		f.What += fmt.Sprintf(" Each is %s.", quantity.Bytes(int64(f.Evidence.CommonSize)))
	}
	if h.space == event.PinnedSpace {
		f.Advice = oldAdvice("Look for a container that keeps these buffers, or for a missing free. Reuse one buffer if you can.")
	}
	if h.held.Bytes < gain.Bytes/2 {
		f.What += " It was freed only as the program ended."
	}
	return f
}

func (h *history) objectLeak(f Finding) Finding {
	noun := h.class.Noun()
	pace(&f.Evidence, h.growth)
	f.Kind, f.Evidence.Object = ObjectLeak, h.class.String()
	f.What = fmt.Sprintf("This stack keeps creating %ss: %d more are alive. Each takes GPU memory that no call shows.", noun, h.growth.gain.Objects)
	f.Advice = oldAdvice("Create one and reuse it, or destroy each after use.")
	return f
}

var collectAdvice = map[stacks.Language]string{
	stacks.Native: "This is not a leak. Free each block as soon as it is no longer needed.",
	stacks.Python: "This is not a leak. If reference cycles keep the arrays until the collector runs, break them or call gc.collect() more often.",
	stacks.Julia:  "This is not a leak: the memory waits for the garbage collector. Collect more often with GC.gc(false), or free arrays with CUDA.unsafe_free!.",
}

func (h *history) freedLate(f Finding) Finding {
	saw := h.sawtooth
	f.Kind, f.Bytes, f.Advice = FreedLate, saw.largest.Bytes, oldAdvice(collectAdvice[h.language()])
	f.Evidence.Objects, f.Evidence.Bursts, f.Evidence.Seconds = saw.largest.Objects, saw.teeth, saw.period.Seconds()
	f.What = fmt.Sprintf("Memory from this stack builds up and is then freed at once: up to %s in %s, %d times.",
		h.describe(saw.largest.Bytes), quantity.Count(saw.largest.Objects, "block"), saw.teeth)
	if saw.period >= timedTooth {
		f.What += fmt.Sprintf(" That takes about %s each time.", quantity.Duration(saw.period))
	}
	return f
}

func (h *history) doubt(f Finding, reason, advice string) Finding {
	pace(&f.Evidence, h.growth)
	f.Kind, f.Bytes, f.Advice = HeldAtExit, max(h.held.Bytes, h.growth.gain.Bytes), oldAdvice(advice)
	f.Evidence.Objects, f.Evidence.Uncertain = max(h.held.Objects, h.growth.gain.Objects), true
	f.What = fmt.Sprintf("%s in %s was still growing at the end, %s", h.describe(f.Bytes), quantity.Count(f.Evidence.Objects, "block"), reason)
	return f
}

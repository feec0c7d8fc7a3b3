package findings

import (
	"fmt"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// buildUp is a trouble with its sums, for its words and its advice.
type buildUp struct {
	// member is the largest.
	member
	total   growth
	held    snapshot.Amount
	stacks  int
	holders []query.Holder
	// graphBytes is the growth that autograd graphs hold.
	graphBytes int64
	// isUnread says that the process is a Python program whose heap was never read.
	isUnread        bool
	lost, pastLimit bool
}

func (s *series) finding() Finding {
	f := Finding{Process: s.process, Device: s.device, Stack: s.shown, born: s.readings[0].time}
	f.Evidence = Evidence{CommonSize: s.commonSize(), Pinned: s.space == event.PinnedSpace, AgeSeconds: max(s.life.Ended-f.born, 0).Seconds()}
	return f
}

// heldFigures is heldAtExit without the words.
func (s *series) heldFigures() Finding {
	f := s.finding()
	f.Kind, f.Bytes, f.Evidence.Objects = HeldAtExit, s.held.Bytes, s.held.Objects
	return f
}

func (s *series) heldAtExit() Finding {
	f := s.heldFigures()
	f.What = fmt.Sprintf("%s in %s was still held at the end, and had stopped growing. Weights, workspaces and caches look like this, so it is not a leak.",
		s.describe(s.held.Bytes), quantity.Count(s.held.Objects, "block"))
	return f
}

// garbageShare is the share of a process's peak below which Python's garbage is not worth a finding. It is freed in the end.
const garbageShare = 50

// finding reports whether the trouble is worth one.
func (t *trouble) finding(r *recording.Recording, j *query.Job) (Finding, bool) {
	f := t.members[0].finding()
	b := buildUp{member: t.members[0], total: t.members[0].growth, stacks: len(t.members), lost: r.Status.Lost > 0}
	b.pastLimit, b.total.gain = r.Status.Warnings.Has(warnings.LimitReached), snapshot.Amount{}
	sites := make([]query.Site, 0, len(t.members))
	for _, m := range t.members {
		b.total.gain.Add(m.growth.gain)
		b.held.Add(m.held)
		if m.seen.isInGraph() {
			b.graphBytes += m.growth.gain.Bytes
		}
		f.atFailure += min(m.atFailure, m.growth.gain.Bytes)
		sites = append(sites, query.Site{Process: m.process, Device: m.device, Stack: m.shown})
	}
	f.Members = t.membersWith(func(m member) snapshot.Amount { return m.growth.gain })
	f.setHolders(j.HoldersOfAll(sites, query.Fullest))
	b.holders, b.isUnread = f.Holders, b.isPythonsTensor() && !hasCensus(r, b.process)
	// A lost free looks just like a leak, and so can many stacks that count as one.
	isSure := t.verdict == growing && !b.lost && !b.pastLimit && !b.life.mayReplace(b.total)
	switch {
	case b.space == event.ObjectSpace:
		return b.objectLeak(f), isSure
	case t.isLate:
		return b.freedLate(f), b.language != stacks.Python || garbageShare*b.total.gain.Bytes >= peakOf(r, b.device)
	case isSure:
		return b.leak(f), true
	case b.held.Bytes > b.total.gain.Bytes:
		f.Members = t.membersWith(func(m member) snapshot.Amount { return m.held })
		return b.doubt(f, b.held), true
	default:
		return b.doubt(f, b.total.gain), true
	}
}

// membersWith returns nil for a trouble of one stack.
func (t *trouble) membersWith(amountOf func(member) snapshot.Amount) (all []Member) {
	if len(t.members) == 1 {
		return nil
	}
	all = make([]Member, 0, len(t.members))
	for _, m := range t.members {
		all = append(all, Member{m.shown, amountOf(m).Bytes, amountOf(m).Objects})
	}
	return all
}

func hasCensus(r *recording.Recording, p *event.Process) bool {
	for _, c := range r.Censuses {
		if c.Process == p {
			return true
		}
	}
	return false
}

func peakOf(r *recording.Recording, device *event.Device) int64 {
	for _, d := range r.Devices {
		if d.Device == device {
			return d.Peaks[snapshot.Used].Bytes
		}
	}
	return 0
}

func (s *series) describe(bytes int64) string {
	if s.space == event.PinnedSpace {
		return quantity.Bytes(bytes) + " of pinned host memory"
	}
	return quantity.Bytes(bytes)
}

// pace fills in how fast something grew, and returns that in words.
func pace(e *Evidence, g growth) string {
	took := g.until - g.from
	e.Objects, e.Steps, e.Seconds, e.Period = g.gain.Objects, g.steps, took.Seconds(), [2]time.Duration{g.from, g.until}
	if took < resolution || g.gain.Bytes == 0 {
		return ""
	}
	e.BytesPerSecond = float64(g.gain.Bytes) / took.Seconds()
	return fmt.Sprintf(", at %s for %s", quantity.Rate(e.BytesPerSecond), quantity.Duration(took))
}

// longestSubject keeps a finding's first sentence short. A longer path is shown among the holders only.
const longestSubject = 60

// subject names the memory by its holder, or else by its stack.
func (b *buildUp) subject() string {
	switch {
	case b.holder() != "":
		return "The memory that " + b.holder() + " holds"
	case b.stacks > 1:
		return fmt.Sprintf("Memory from this stack and %s", quantity.Count(int64(b.stacks-1), "other"))
	default:
		return "Memory from this stack"
	}
}

// holder returns a short name for what holds the memory, or "".
func (b *buildUp) holder() string {
	name := plainName(b.seen.owner())
	if len(name) > longestSubject || b.isGarbage() {
		return ""
	}
	return name
}

const mayBeGarbage = " Its holder is not known, so it may also be garbage that was never collected."

func (b *buildUp) leak(f Finding) Finding {
	gain, rate := b.total.gain, pace(&f.Evidence, b.total)
	if b.total.inCells {
		rate = ", over " + quantity.Count(int64(b.total.steps), "cell")
	} else if b.loop != nil && b.total.steps > 0 {
		steps := int64(b.total.steps)
		// Blocks that are kept only now and then are fewer than the steps in which they were.
		if steps == b.growth.gain.Objects && steps == b.allocated.Objects {
			steps = max(steps, b.steps())
		}
		rate = ", over " + quantity.Count(steps, "step")
	}
	f.Kind, f.Bytes, f.Advice, f.isBuffer = Leak, gain.Bytes, advise(leakRemedies, b), b.total.isBuffer
	f.What = fmt.Sprintf("%s keeps growing: by %s in %s%s.", b.subject(), b.describe(gain.Bytes), quantity.Count(gain.Objects, "block"), rate)
	if b.total.isBuffer || gain.Objects <= 1 {
		f.What = fmt.Sprintf("A buffer from this stack keeps being replaced by a larger one: it has grown by %s%s.", b.describe(gain.Bytes), rate)
	} else if each := gain.Bytes / gain.Objects; each*gain.Objects == gain.Bytes && b.sizes.has(uint64(each)) {
		f.Evidence.CommonSize = uint64(each)
		f.What += fmt.Sprintf(" Each is %s.", quantity.Bytes(each))
	}
	if b.held.Bytes < gain.Bytes/2 && f.atFailure == 0 {
		f.What += " It was freed only after the last step."
	}
	if b.seen.path.Root() == holders.Garbage {
		f.What += " Its holder became garbage only as the program ended."
	}
	if b.isUnread {
		f.What += mayBeGarbage
	}
	return f
}

func (b *buildUp) objectLeak(f Finding) Finding {
	pace(&f.Evidence, b.total)
	f.Kind, f.Evidence.Object, f.Advice = ObjectLeak, b.class.String(), advise(objectRemedies, b)
	f.What = fmt.Sprintf("This stack keeps creating %ss: %d more are alive. Each takes GPU memory that no call shows.", b.class.Noun(), b.total.gain.Objects)
	return f
}

func (b *buildUp) freedLate(f Finding) Finding {
	saw, most := b.lateness, b.total.gain
	f.Kind, f.Bytes, f.Advice = FreedLate, most.Bytes, advise(lateRemedies, waiting{b.language, b.isGarbage(), most.Bytes})
	f.Evidence.Objects, f.Evidence.Bursts, f.Evidence.Seconds = most.Objects, saw.teeth, saw.period.Seconds()
	amount := fmt.Sprintf("up to %s in %s", b.describe(most.Bytes), quantity.Count(most.Objects, "block"))
	if b.isGarbage() {
		f.What = fmt.Sprintf("Garbage builds up: %s that only reference cycles keep alive, until Python's collector runs.", amount)
		return f
	}
	f.What = fmt.Sprintf("%s builds up and is then freed at once: %s, %s.", b.subject(), amount, quantity.Count(int64(saw.teeth), "time"))
	if saw.period >= 100*time.Millisecond {
		f.What += fmt.Sprintf(" That takes about %s each time.", quantity.Duration(saw.period))
	}
	return f
}

func (b *buildUp) doubt(f Finding, amount snapshot.Amount) Finding {
	pace(&f.Evidence, b.total)
	f.Kind, f.Bytes, f.Advice = HeldAtExit, amount.Bytes, advise(doubtRemedies, b)
	f.Evidence.Objects, f.Evidence.Uncertain = amount.Objects, true
	var reason string
	switch {
	case b.lost:
		reason = "events were lost, and a lost free looks the same"
	case b.pastLimit:
		reason = "the run went past one of vramprof's limits, which can look the same"
	case b.life.mayReplace(b.total):
		reason = "it may only be taking the place of memory from before the attach, which was being freed"
	case b.total.steps >= stepsToLeak:
		reason = "too briefly or too unevenly to call it a leak"
	default:
		reason = quantity.Count(int64(b.total.steps), "step") + " are too few to call it a leak"
	}
	f.What = fmt.Sprintf("%s in %s was still growing at the end, but %s.", b.describe(f.Bytes), quantity.Count(f.Evidence.Objects, "block"), reason)
	return f
}

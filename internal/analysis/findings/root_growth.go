package findings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// garbage is what a walk found unreachable. Without a walk, it is what the collector was seen to free earlier in the run.
func (q *diagnosis) garbage() suspect {
	if q.hasHolders || slices.ContainsFunc(q.left, func(e query.Entry) bool { return isGarbage(&e) }) {
		s := q.suspectOf(RootGarbage, q.claim(isGarbage))
		s.what = fmt.Sprintf("Only reference cycles hold %s, and Python's collector has not freed it yet.", quantity.Bytes(s.bytes))
		s.advice = advise(lateRemedies, waiting{stacks.Python, true, s.bytes})
		return s
	}
	s, found := q.ofGrowth(RootGarbage, func(f *Finding) bool { return f.Kind == FreedLate })
	if found != nil {
		s.what = fmt.Sprintf("%s had built up from a stack whose memory is freed late, many blocks at once.", quantity.Bytes(s.bytes))
	}
	return s
}

// leak is what grew from step to step.
func (q *diagnosis) leak() suspect {
	s, found := q.ofGrowth(RootLeak, func(f *Finding) bool { return f.Kind == Leak })
	if found != nil {
		s.what = fmt.Sprintf("%s grew step after step, to %s.", s.grower(), quantity.Bytes(s.bytes))
		if q.lacksHolders() {
			s.what += mayBeGarbage
		}
	}
	return s
}

// driverLeak is growth that no allocation explains, as of graphs or modules.
func (q *diagnosis) driverLeak() suspect {
	for i := range q.others {
		if f := &q.others[i]; q.isBeside(f) && f.inDriver > 0 {
			s := suspect{root: RootLeak, bytes: min(f.inDriver, orZero(q.split.Context)), what: f.What, advice: f.Advice}
			if f.Stack != nil {
				s.Origin = Origin{Process: f.Process, Stack: f.Stack}
			}
			return s
		}
	}
	return suspect{}
}

func (s *suspect) grower() string {
	if name := s.holderName(""); name != "" {
		return "The memory that " + name + " holds"
	}
	return "The memory from this line"
}

// shortLeak is a leak that filled the card in too few steps for the rules of growth.
func (q *diagnosis) shortLeak() suspect {
	blocks, passes := q.claimPasses(2)
	s := q.suspectOf(RootLeak, blocks)
	s.what = fmt.Sprintf("%s is %s, from %d earlier passes of the model.", s.grower(), quantity.Bytes(s.bytes), passes)
	s.advice = advise(keptPassRemedies, &s)
	return s
}

var keptPassRemedies = remedies(remedy[*suspect]{
	code: "keep_less_of_each_step",
	text: func(s *suspect) string {
		return fmt.Sprintf("Do not keep each step's tensors in %s. Keep a number from .item(), or a copy from .detach().cpu().", s.holderName("a variable"))
	},
	saves: func(s *suspect) int64 { return s.bytes },
})

// ofGrowth claims the blocks of the other findings that pass a test. It also returns the finding that has the most, which gives the advice.
func (q *diagnosis) ofGrowth(root RootCause, test func(*Finding) bool) (s suspect, largest *Finding) {
	var blocks query.View
	for i := range q.others {
		f := &q.others[i]
		if !q.isBeside(f) || f.atFailure <= 0 || f.Stack == nil || !test(f) {
			continue
		}
		own := q.suspectOf(root, q.claimOf(f))
		if blocks = append(blocks, own.Blocks...); own.bytes > s.bytes {
			s, largest = own, f
			s.Stack, s.advice = f.Stack, f.Advice
		}
	}
	s.bytes, s.Allocated, s.Blocks = usedIn(blocks), usedIn(blocks), blocks
	return s, largest
}

// claimOf takes a finding's blocks, first those under its holders.
func (q *diagnosis) claimOf(f *Finding) (taken query.View) {
	own := map[stacks.Key]bool{f.Stack.KeyOfFrames(): true}
	for _, m := range f.Members {
		own[m.Stack.KeyOfFrames()] = true
	}
	budget := f.atFailure
	take := func(test func(*query.Entry) bool) {
		taken = append(taken, q.claimBytes(func(e *query.Entry) int64 {
			if budget > 0 && test(e) {
				return spend(&budget, e)
			}
			return 0
		})...)
	}
	for _, h := range f.Holders {
		take(func(e *query.Entry) bool {
			return own[e.Path.KeyOfFrames()] && strings.HasPrefix(pathOf(e).String(), h.Path)
		})
	}
	// The garbage among them has been claimed, and the rest are then those of the running step.
	if len(f.Holders) == 0 || !strings.HasPrefix(f.Holders[0].Path, string(holders.Garbage)) {
		take(func(e *query.Entry) bool { return own[e.Path.KeyOfFrames()] })
	}
	return taken
}

// largeContext is more than a context and its code take by themselves.
const largeContext = 2 << 30

// doubtfulGrowth returns a question if memory that may be a leak, but is too early to judge, has most of a step or of the card.
func (q *diagnosis) doubtfulGrowth() *openQuestion {
	growing := q.keptOfRequest()
	for i := range q.others {
		if f := &q.others[i]; q.isBeside(f) && f.Evidence.Uncertain {
			growing = max(growing, f.atFailure)
		}
	}
	if context := orZero(q.split.Context); context > max(q.Capacity/2, largeContext) && context > q.request() {
		return &openQuestion{fmt.Sprintf("The context and the driver had %s, which no allocation explains.", quantity.Bytes(context)), advise(shortRunRemedies, q)}
	}
	if step := usedBytes(q.left, func(e *query.Entry) bool { return !isModelState(e) }) + q.request(); 2*growing <= step || !q.isLarge(growing) {
		return nil
	}
	question := &openQuestion{
		fmt.Sprintf("%s was still growing, but it is too early to tell a leak from the needs of one step.", quantity.Bytes(growing)),
		advise(shortRunRemedies, q),
	}
	if q.lacksHolders() {
		question.advice = append([]Advice{readHolders}, question.advice...)
	}
	return question
}

// keptOfRequest returns the bytes of the earlier requests of the same op, if none was freed and they may be a leak that the rules
// of growth have missed. It is for code without layers, whose passes cannot be counted.
func (q *diagnosis) keptOfRequest() int64 {
	var own snapshot.Sample
	var otherFrees int64
	for _, a := range q.accounts {
		if q.opOf(a.Origin) == q.opOf(q.Origin) {
			own.Allocated.Add(a.Allocated)
			own.InUse.Add(a.InUse)
		} else if q.recording.Stacks.Of(a.Origin).Place() != q.asked.Place() {
			otherFrees = max(otherFrees, a.Allocated.Objects-a.InUse.Objects)
		}
	}
	// Other work between them is a sign of steps. In Python, they may also be garbage.
	n := own.InUse.Objects
	if isOpen := n <= manyPasses && otherFrees >= n || q.lacksHolders(); !isOpen || n < 2 || q.asked.Category != stacks.Other || own.Allocated != own.InUse {
		return 0
	}
	return own.InUse.Bytes
}

var shortRunRemedies = remedies(remedy[*diagnosis]{
	code: "run_with_smaller_steps", text: says[*diagnosis]("Run it with smaller inputs, so that it lasts for more steps. A leak then shows as one."),
})

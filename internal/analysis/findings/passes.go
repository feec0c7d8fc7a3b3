package findings

import (
	"maps"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// A card can fill in so few steps that no curve shows it. But each op of a layer allocates once
// in a pass, so the number of its blocks says how many passes are alive.

// modelCall is a place from which a model is called, with all the frames that lead there.
type modelCall struct {
	callers []stacks.Frame
	ops     map[layerOp]*snapshot.Sample
	// backward has, by layer, how many backward passes have gone through this call.
	backward map[string]int64
}

// layerOp is one op of one layer, over all its sizes.
type layerOp struct {
	stack *stacks.Stack
	// native tells apart the ops of one line.
	native uint64
	module string
}

// opOf leaves out the frames of the interpreter, which change as Python specializes the code, and those of the allocator.
func (q *diagnosis) opOf(o event.Origin) layerOp {
	native, known := q.natives[o.Stack]
	if !known {
		own := q.Allocator.Descriptor()
		for _, l := range q.recording.Stacks.Whole(o.Stack).Locations {
			if l.File != nil && !l.File.IsPython && (own.HiddenFiles == nil || !own.HiddenFiles.MatchString(l.File.Path)) &&
				(own.HiddenFunctions == nil || !own.HiddenFunctions.MatchString(l.Frames[len(l.Frames)-1].Function)) {
				native = native*31 + l.Address
			}
		}
		q.natives[o.Stack] = native
	}
	return layerOp{q.recording.Stacks.Stack(o.Stack), native, o.Labels.Get(event.ModuleLabel)}
}

func (q *diagnosis) addOp(ops map[layerOp]*snapshot.Sample, a *snapshot.Sample) {
	op := q.opOf(a.Origin)
	if ops[op] == nil {
		ops[op] = &snapshot.Sample{Origin: a.Origin}
	}
	ops[op].Allocated.Add(a.Allocated)
	ops[op].InUse.Add(a.InUse)
}

// maxCalls bounds the work for a program that calls its models from very many places.
const maxCalls = 256

func (q *diagnosis) findCalls() {
	q.calls, q.natives = map[*stacks.Stack]*modelCall{}, map[event.StackID]uint64{}
	var all []*modelCall
	callOf := func(s *stacks.Stack) *modelCall {
		c, known := q.calls[s]
		if known || s.Category == stacks.Gradients {
			return c
		}
		if frames := s.ModelCallers(); frames != nil {
			if i := slices.IndexFunc(all, func(c *modelCall) bool { return slices.Equal(c.callers, frames) }); i >= 0 {
				c = all[i]
			} else if len(all) < maxCalls {
				c = &modelCall{callers: frames, ops: map[layerOp]*snapshot.Sample{}, backward: map[string]int64{}}
				all = append(all, c)
			}
		}
		q.calls[s] = c
		return c
	}
	callOf(q.asked)
	backward := map[layerOp]*snapshot.Sample{}
	for i := range q.accounts {
		a := &q.accounts[i]
		if s := q.recording.Stacks.Of(a.Origin); s.Category == stacks.Gradients {
			q.addOp(backward, a)
		} else if c := callOf(s); c != nil && s.Category == stacks.Activations {
			q.addOp(c.ops, a)
		}
	}
	for _, c := range all {
		c.countBackward(backward)
	}
}

// countBackward relies on the stack of a backward pass having the frames of its forward call.
func (c *modelCall) countBackward(ops map[layerOp]*snapshot.Sample) {
	counts, isOwn := map[string][]int64{}, map[*stacks.Stack]bool{}
	for op, sum := range ops {
		if _, known := isOwn[op.stack]; !known {
			frames := op.stack.Frames()
			isOwn[op.stack] = !slices.ContainsFunc(c.callers, func(f stacks.Frame) bool { return f.Line > 0 && !slices.Contains(frames, f) })
		}
		if isOwn[op.stack] {
			counts[op.module] = append(counts[op.module], sum.Allocated.Objects)
		}
	}
	for module, all := range counts {
		c.backward[module] = lowerMedian(all)
	}
}

func lowerMedian(all []int64) int64 {
	if slices.Sort(all); len(all) == 0 {
		return 0
	}
	return all[(len(all)-1)/2]
}

// passes is how often the model was called.
func (c *modelCall) passes() int64 {
	var counts []int64
	for op := range maps.Values(c.ops) {
		counts = append(counts, op.Allocated.Objects)
	}
	return lowerMedian(counts)
}

func (q *diagnosis) callOf(e *query.Entry) *modelCall {
	return q.calls[q.recording.Stacks.Of(e.Origin)]
}

// outlivesCall reports whether a block's holder is a variable that is still there after the model has returned.
func (c *modelCall) outlivesCall(e *query.Entry) bool {
	root := pathOf(e).Root()
	function := runningRoot.FindStringSubmatch(string(root))
	return c != nil && hasVariable(root) && (function == nil || slices.ContainsFunc(c.callers, func(f stacks.Frame) bool { return f.Function == function[1] }))
}

// manyPasses is a number of passes from which the rules for growth decide. Those can tell the steps of a run from a loop inside one step.
const manyPasses = 8

// finishedPasses returns, for each op, how many of its blocks are certainly of passes that have ended.
func (q *diagnosis) finishedPasses() map[layerOp]int64 {
	kept, finished := map[layerOp]int64{}, map[layerOp]int64{}
	calls := map[layerOp]*modelCall{}
	for i := range q.left {
		e := &q.left[i]
		if c, op := q.callOf(e), q.opOf(e.Origin); c != nil && c.ops[op] != nil && e.Path.Category == stacks.Activations &&
			(!q.hasHolders || c.outlivesCall(e)) {
			kept[op], calls[op] = kept[op]+e.InUse.Objects, c
		}
	}
	passes, alike := map[*modelCall]int64{}, q.layersAlike()
	for op, c := range calls {
		if _, known := passes[c]; !known {
			passes[c] = c.passes()
		}
		sum, isRunning := c.ops[op], c == q.calls[q.asked]
		// The latest pass may still be needed, unless the next has begun.
		latest := int64(1)
		if isRunning && (q.hasHolders || len(c.backward) > 0) {
			latest = 0
		}
		var n int64
		switch ended := c.backward[op.module]; {
		case len(c.backward) > 0:
			if ended > 0 && sum.Allocated.Objects >= ended {
				n = min(sum.InUse.Objects-max(sum.Allocated.Objects-ended, latest), kept[op])
			}
		case kept[op] > min(manyPasses, passes[c]+1) || op.module == "" && alike:
		case !q.hasHolders:
			if sum.Allocated == sum.InUse && op.module != "" && kept[op] > 2 {
				n = kept[op] - latest
			}
		// The input of a running layer is also held outside it, but then that op has not been reached again.
		case kept[op] > 1 || isRunning && (sum.InUse.Objects > 1 || op == q.opOf(q.Origin)):
			n = kept[op] - latest
		}
		finished[op] = n
	}
	return finished
}

// layersAlike reports whether several layers may have the same label, because they are called one by one from a plain list.
func (q *diagnosis) layersAlike() bool {
	return slices.ContainsFunc(q.left, func(e query.Entry) bool {
		return e.Path.Category == stacks.Parameters && e.Labels.Get(event.ModuleLabel) == "" && e.InUse.Objects > 1
	})
}

// claimPasses takes the blocks of the ops that have at least so many finished passes alive. It also returns the usual number of those.
func (q *diagnosis) claimPasses(least int64) (taken query.View, passes int64) {
	finished := q.finishedPasses()
	maps.DeleteFunc(finished, func(_ layerOp, n int64) bool { return n < least })
	passes = lowerMedian(slices.Collect(maps.Values(finished)))
	return q.claimBytes(func(e *query.Entry) int64 {
		op := q.opOf(e.Origin)
		if finished[op] == 0 || q.hasHolders && !q.callOf(e).outlivesCall(e) {
			return 0
		}
		n := min(finished[op], e.InUse.Objects)
		finished[op] -= n
		return e.InUse.Bytes / e.InUse.Objects * n
	}), passes
}

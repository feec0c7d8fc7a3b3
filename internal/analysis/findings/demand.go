package findings

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// demand is memory that a program needs as it is written. The rows of savings.go say how it could need less.
type demand struct {
	*footprint
	// The other fields are only for a failure. room is what the process could have had in use.
	hasFailed bool
	room      int64
	state     stateNeed
}

func (f *failure) demand(n *stateNeed) *demand {
	d := &demand{footprint: newFootprint(f.job, f.Process, f.Device, f.job.HoldersAt(query.OOM).View), hasFailed: true, state: *n}
	d.room = f.split.Used + f.split.Cached + orZero(f.split.Free)
	request := snapshot.Amount{Objects: 1, Bytes: int64(min(f.Size, 1<<50))}
	d.last = &query.Entry{Sample: snapshot.Sample{Process: f.Process, Origin: f.Origin, Size: f.Size, InUse: request}, Path: f.job.Stacks.Of(f.Origin)}
	d.blocks = append(d.blocks, *d.last)
	return d
}

// dataSet returns the uploads. In a run that fits, only those count that are known to be a data set.
func (d *demand) dataSet() query.View {
	return d.uploads().Where(func(e *query.Entry) bool { return d.hasFailed || d.shows(e, inDataSet) })
}

// foreachBytes returns the temporaries of a whole multi-tensor step. That is PyTorch's default, so it is expected until another step is seen.
func (d *demand) foreachBytes() int64 {
	seen := usedIn(d.foreachTemporaries())
	if d.hasFailed && d.ever().has(inOptimizer) && !d.ever().has(inLeanStep|inSGD|inLeanOptimizer) {
		return max(seen, d.state.gradients)
	}
	return seen
}

func (d *demand) stateBytes() int64 {
	return d.state.weights + d.state.gradients + d.state.optimizer + d.foreachBytes()
}

func (d *demand) foreachSaving() int64 {
	return d.foreachBytes() - leanStepTensors*max(largestBlock(d.foreachTemporaries()), largestBlock(d.in(stacks.Gradients)))
}

func (d *demand) fullPrecisionShare() float64 {
	weights := d.in(stacks.Parameters)
	full, _ := precisionOf(weights)
	return float64(full) / float64(max(usedIn(weights), 1))
}

// isMost reports whether some categories have at least half of the step's memory.
func (d *demand) isMost(categories ...string) bool {
	bytes := usedIn(d.in(categories...))
	return bytes > 0 && 2*bytes >= d.stepBytes()
}

func (d *demand) hasLargeAttention() bool {
	bytes := usedIn(d.attention())
	return bytes > 0 && 4*bytes >= d.stepBytes()
}

// isBatchTheCost reports whether most of the step is known to grow with the batch.
func (d *demand) isBatchTheCost() bool {
	if d.last.Path.Category == stacks.Optimizer {
		return false
	}
	// A temporary buffer also has the gradients, which are as large as the weights beside it.
	buffer := usedIn(d.temporaryBuffers())
	if d.shows(d.last, inXLA) && d.shows(d.last, inKerasStep) {
		buffer = d.last.InUse.Bytes // TensorFlow does not tell which of XLA's blocks it is
	}
	if buffer > 0 {
		return buffer >= 2*(d.bytes()-buffer)
	}
	return d.isMost(stacks.Activations, stacks.KVCache, stacks.Temporaries) && len(d.in(stacks.Activations, stacks.KVCache)) > 0
}

// hasOneSample goes by the tensors of three or more dimensions. Many others have the batch folded into their first dimension.
func (d *demand) hasOneSample() bool {
	var all, single int64
	for _, e := range d.in(stacks.Activations, stacks.KVCache) {
		if shape := e.Labels.Get(event.ShapeLabel); strings.Count(shape, "x") >= 2 {
			if all += e.InUse.Bytes; strings.HasPrefix(shape, "1x") {
				single += e.InUse.Bytes
			}
		}
	}
	return single > 0 && notableShare*single >= all
}

func (d *demand) trains() bool {
	return d.state.gradients+d.state.optimizer > 0 || d.last.Path.Category == stacks.Gradients || d.isSavedForBackward()
}

func (d *demand) isSavedForBackward() bool {
	return slices.ContainsFunc(d.blocks, func(e query.Entry) bool {
		return e.Holding != nil && strings.Contains(string(e.Holding.Path), "{saved for backward}")
	})
}

func (d *demand) isTorchTraining() bool { return d.last.Allocator == allocators.PyTorch && d.trains() }

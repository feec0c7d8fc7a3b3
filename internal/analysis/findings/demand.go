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

func (d *demand) hasWholeDataSet() bool {
	return len(d.dataSet()) > 0 && 2*usedIn(d.dataSet()) >= d.bytes()
}

func (d *demand) isKnownDataSet() bool {
	return d.hasWholeDataSet() && d.shows(&d.dataSet()[0], inDataSet)
}

// foreachSaving is for the whole step, of which a failure has seen only a part.
func (d *demand) foreachSaving() int64 {
	seen := d.foreachTemporaries()
	return max(usedIn(seen), d.state.temporaries) - leanStepTensors*max(largestBlock(seen), largestBlock(d.in(stacks.Gradients)))
}

// fitsInHalfPrecision expects a multi-tensor step until another is seen, because that is PyTorch's default.
func (d *demand) fitsInHalfPrecision() bool {
	needed := d.state.bytes()
	if d.state.temporaries == 0 && d.ever().has(inOptimizer) && !d.ever().has(inLeanStep|inSGD|inLeanOptimizer) {
		needed += d.state.gradients
	}
	return float64(needed)*(1-d.fullPrecisionShare()/2) <= float64(d.room)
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
	return slices.ContainsFunc(d.blocks, func(e query.Entry) bool { return isSaved(&e) })
}

func (d *demand) isTorchTraining() bool { return d.last.Allocator == allocators.PyTorch && d.trains() }

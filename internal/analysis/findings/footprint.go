package findings

import (
	"slices"
	"strings"
	"sync"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// footprint is what one process had in use on one device, at its peak or at a failure.
type footprint struct {
	job     *query.Job
	process *event.Process
	device  *event.Device
	clues   clueReader
	// blocks includes a request that failed, as if it had succeeded.
	blocks query.View
	// last is the allocation that reached the peak or failed, with the category of its stack. It is nil if that is not known.
	last *query.Entry
	// ever has the clues of all stacks that the process has used.
	ever func() clues
}

func newFootprint(j *query.Job, p *event.Process, d *event.Device, v query.View) *footprint {
	u := &footprint{job: j, process: p, device: d, clues: clueReader{j.Stacks, map[*stacks.Location]clues{}}}
	u.blocks = u.own(v).Blocks()
	u.ever = sync.OnceValue(func() (all clues) {
		for i := range j.Accounts {
			if a := &j.Accounts[i]; a.Process == p && a.State() == snapshot.StateUsed {
				all |= u.clues.of(a.Stack)
			}
		}
		return all
	})
	return u
}

func (u *footprint) own(v query.View) query.View {
	return v.Where(func(e *query.Entry) bool { return e.OnDevice() && e.Device == u.device && e.Process == u.process })
}

func (u *footprint) shows(e *query.Entry, clue clues) bool {
	return e != nil && u.clues.of(e.Stack).has(clue)
}

func (u *footprint) bytes() int64 { return usedIn(u.blocks) }

func (u *footprint) in(categories ...string) query.View {
	return u.blocks.Where(func(e *query.Entry) bool { return slices.Contains(categories, e.Path.Category) })
}

func usedIn(v query.View) int64 { return v.Totals().Used.Bytes }

func largestBlock(v query.View) (largest int64) {
	for i := range v {
		largest = max(largest, v[i].InUse.Bytes/v[i].InUse.Objects)
	}
	return largest
}

// stepBytes is what the model's own state leaves unexplained.
func (u *footprint) stepBytes() int64 {
	return usedIn(u.in(stacks.Activations, stacks.KVCache, stacks.Temporaries, stacks.Other))
}

// foreachTemporaries returns those of the multi-tensor step of a PyTorch optimizer. Only SGD makes its state in that function too.
func (u *footprint) foreachTemporaries() query.View {
	return u.blocks.Where(func(e *query.Entry) bool {
		return u.shows(e, inForeach) && (e.Path.Category == stacks.Temporaries || !u.shows(e, inSGD))
	})
}

// leanStepTensors is how many temporaries of one parameter's size Adam has at once with foreach=False.
const leanStepTensors = 2

// attention returns the blocks of an attention that computes its whole matrix of scores.
func (u *footprint) attention() query.View {
	return u.in(stacks.Activations, stacks.Temporaries).Where(func(e *query.Entry) bool {
		sizes := strings.Split(e.Labels.Get(event.ShapeLabel), "x")
		isSquare := len(sizes) >= 3 && sizes[len(sizes)-1] == sizes[len(sizes)-2]
		return !u.shows(e, inFusedAttention) && (u.shows(e, inEagerAttention) || isSquare && u.shows(e, inSoftmax))
	})
}

// temporaryBuffers returns those of the functions that XLA has compiled.
func (u *footprint) temporaryBuffers() query.View {
	return u.blocks.Where(func(e *query.Entry) bool { return strings.HasSuffix(e.Path.Op, stacks.TemporaryOp("")) })
}

// uploads returns the data that was copied from the host in a few large blocks, by lines that do not run for every batch.
func (u *footprint) uploads() query.View {
	const few = 4
	whole := u.bytes()
	return u.in(stacks.Other).Where(func(e *query.Entry) bool {
		return u.shows(e, inUpload) && e.InUse.Bytes/e.InUse.Objects >= whole/(2*few) && (u.shows(e, inDataSet) || u.timesAllocated(e) <= few)
	})
}

// timesAllocated counts the blocks of an entry's stack in the whole run.
func (u *footprint) timesAllocated(e *query.Entry) (count int64) {
	for i := range u.job.Accounts {
		if a := &u.job.Accounts[i]; a.Process == u.process && a.Stack == e.Stack && !a.Arena {
			count += a.Allocated.Objects
		}
	}
	return count
}

// precisionOf returns the bytes that are known to be of full and of half precision.
func precisionOf(v query.View) (full, half int64) {
	for i := range v {
		switch v[i].Labels.Get(event.DTypeLabel) {
		case "float32":
			full += v[i].InUse.Bytes
		case "float16", "bfloat16":
			half += v[i].InUse.Bytes
		}
	}
	return full, half
}

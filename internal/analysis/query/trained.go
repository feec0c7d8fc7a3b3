package query

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// TrainedParameters returns the bytes of a process's parameters that get a gradient, and of all its parameters.
// They are from the last whole walk that shows training, and are 0 if there was none.
func (j *Job) TrainedParameters(p *event.Process) (trained, all int64) {
	showsTraining := func(s snapshot.Share) bool {
		return s.Optimizer != "" || s.Category == stacks.Optimizer || s.Category == stacks.Gradients
	}
	for _, c := range slices.Backward(j.RecordingOf(p).evidence().censuses[p]) {
		if !c.isWhole || !slices.ContainsFunc(c.Shares, showsTraining) {
			continue
		}
		for _, s := range c.Shares {
			if s.Category != stacks.Parameters {
				continue
			}
			if all += s.Bytes; s.Trainable {
				trained += s.Bytes
			}
		}
		break
	}
	return trained, all
}

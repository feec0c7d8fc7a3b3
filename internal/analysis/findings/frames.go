package findings

import (
	"cmp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

func loadsCheckpoint(f stacks.Frame) bool {
	return f.Function == "load" && strings.HasSuffix(f.File, "/torch/serialization.py")
}

func isTrainersEvaluation(f stacks.Frame) bool {
	return strings.HasSuffix(f.Function, "evaluation_loop") && strings.HasSuffix(f.File, "/transformers/trainer.py")
}

func startsThread(f stacks.Frame) bool {
	return f.Function == "start_thread" || f.Function == "Thread._bootstrap_inner" || f.Function == "_bootstrap_inner"
}

// XLA and TensorFlow start on every visible GPU. PyTorch fills a pool of events for each at its first copy between two.
func startsAllGPUs(f stacks.Frame) bool {
	return strings.HasPrefix(f.Function, "stream_executor::") || strings.HasSuffix(f.Function, "::copy_device_to_device")
}

func hasFrame(w stacks.Whole, test func(stacks.Frame) bool) bool {
	return slices.ContainsFunc(w.Locations, func(l *stacks.Location) bool { return slices.ContainsFunc(l.Frames, test) })
}

// frameworkIn returns the name of the innermost framework in a stack that has an allocator, or "".
func frameworkIn(w stacks.Whole, allocator allocators.ID) string {
	for _, l := range w.Locations {
		for _, framework := range allocator.Descriptor().Frameworks {
			if l.File != nil && framework.Files.MatchString(l.File.Path) ||
				len(l.Frames) > 0 && strings.Contains(l.Frames[0].File, "-packages/"+strings.ToLower(framework.Name)+"/") {
				return framework.Name
			}
		}
	}
	return ""
}

// frameworkOf names an allocator's owner. TensorFlow and JAX have the same allocator, so the stack decides.
func frameworkOf(w stacks.Whole, allocator allocators.ID) string {
	return cmp.Or(frameworkIn(w, allocator), allocator.Owners())
}

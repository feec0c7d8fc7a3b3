package findings

import (
	"cmp"
	"fmt"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// hitOwnLimit reports whether an allocator gave up without asking CUDA, so that
// more room on the card would not have helped. TensorFlow takes its limit from
// what is free when it starts, and then leaves only its headroom. Only
// recordings that have the free memory at a failure also tell of refused arenas.
func hitOwnLimit(o *snapshot.OOM) bool {
	if o.Allocator == allocators.CUDA || o.ArenaSize > 0 || o.Free == nil {
		return false
	}
	return !o.Allocator.Descriptor().FillsDevice || *o.Free > max(o.Capacity/nearlyFull, mostHeadroom)
}

// mostHeadroom is more than TensorFlow leaves free for its libraries by default, which is about 1.5 GiB on a small card.
const mostHeadroom = 2 << 30

// limitRule says how the limit of one framework is set.
type limitRule struct {
	// settings are the names under which the limit may be in allocators.Settings.
	settings []string
	// otherwise is the advice if none of them is set.
	otherwise string
}

var limitRules = map[string]limitRule{
	"PyTorch": {
		[]string{"per_process_memory_fraction"},
		"Look for a call of torch.cuda.set_per_process_memory_fraction(), which may be in a library, and raise its limit or remove it.",
	},
	allocators.JAX: {
		[]string{"XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION"},
		"By default, JAX uses at most 75% of the card. Set XLA_PYTHON_CLIENT_MEM_FRACTION=0.95 to give it more.",
	},
	allocators.TensorFlow: {
		nil,
		"Raise the memory_limit of the logical device, if the program sets one. Otherwise start it again: the limit is what was free at its start.",
	},
	"CuPy": {[]string{"CUPY_GPU_MEMORY_LIMIT"}, "Look for a call of set_limit() on CuPy's memory pool, and raise its limit or remove it."},
}

var limitRemedies = remedies(remedy[*failure]{code: "raise_limit", text: func(f *failure) string {
	rule := limitRules[f.frameworkName()]
	for _, name := range rule.settings {
		if value := f.recording.Settings[f.Process][name]; value != "" {
			return fmt.Sprintf("The process runs with %s set to %s. Raise that limit.", name, value)
		}
	}
	return cmp.Or(rule.otherwise, "Raise the limit in the allocator's settings.")
}})

// ownLimit is the free memory that an allocator did not allow itself.
func (f *failure) ownLimit() suspect {
	if !hitOwnLimit(f.OOM) {
		return suspect{}
	}
	what := fmt.Sprintf("%s had taken %s and would take no more, although %s was free.",
		f.frameworkName(), quantity.Bytes(f.split.Used+f.split.Cached), quantity.Bytes(*f.Free))
	return suspect{root: RootLimit, bytes: *f.Free, what: what, advice: advise(limitRemedies, f)}
}

func (f *failure) frameworkName() string {
	return frameworkOf(f.recording.Stacks.Whole(f.Stack), f.Allocator)
}

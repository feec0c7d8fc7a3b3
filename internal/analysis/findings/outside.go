package findings

import (
	"fmt"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

// outsideShare is by how much of itself memory that is read from outside must
// grow. Allocators and caches on the host grow slowly for a long time, and CUDA
// loads each kernel's code at its first use, which can take much of a short run.
const outsideShare = 10

// leastHostGrowth is more than the shim's shared memory, which becomes resident
// page by page, and is much more than a tenth of a small process.
const leastHostGrowth = 16 << 20

// ofHost finds growth of resident memory in processes whose GPU memory does not grow.
func ofHost(t *timeline, known []Finding) []Finding {
	var all []Finding
	for _, p := range t.processes {
		g, base := t.lives[p].residentGrowth()
		if g.verdict != growing || g.gain.Bytes < leastHostGrowth || g.gain.Bytes*outsideShare < base {
			continue
		}
		var pinned int64
		var onDevice bool
		for _, f := range known {
			if f.Process == p && f.IsGrowth() && f.Device != nil {
				onDevice = true
			} else if f.Process == p && f.Kind == Leak {
				pinned += f.Bytes
			}
		}
		if onDevice {
			continue
		}
		f := Finding{Kind: HostGrowth, Bytes: g.gain.Bytes, Process: p}
		f.What = fmt.Sprintf("This is not a GPU leak: resident host memory grew by %s%s, while GPU memory did not.",
			quantity.Bytes(g.gain.Bytes), pace(&f.Evidence, g))
		if f.Evidence.Pinned = 2*pinned >= g.gain.Bytes; f.Evidence.Pinned {
			BySize(known)
			f.Stack = known[slices.IndexFunc(known, func(k Finding) bool { return k.Process == p && k.Kind == Leak })].Stack
		}
		f.Advice = advise(hostRemedies, &f)
		all = append(all, f)
	}
	return all
}

var hostRemedies = remedies(
	remedy[*Finding]{
		code: "reuse_pinned_buffer",
		when: func(f *Finding) bool { return f.Evidence.Pinned },
		text: says[*Finding]("Pinned memory from this stack is the cause: free those buffers, or reuse one."),
	},
	remedy[*Finding]{
		code: "profile_host_memory",
		when: func(f *Finding) bool { return !f.Evidence.Pinned },
		text: says[*Finding]("Pinned memory is not the cause, so use a profiler for host memory."),
	},
)

// invalidCodes are CUDA's ways to say that it does not know what was to be freed.
var invalidCodes = []uint32{1, 17, 400, 713}

func ofRefusals(r *recording.Recording) []Finding {
	var all []Finding
	for _, refusal := range r.Refusals {
		if slices.Contains(invalidCodes, refusal.Code) {
			all = append(all, Finding{
				Kind: InvalidFree, Process: refusal.Process, Stack: r.Stacks.Stack(refusal.Stack), Evidence: Evidence{Count: refusal.Count},
				What:   fmt.Sprintf("CUDA refused %s from this stack as invalid (error %d).", quantity.Count(refusal.Count, "free"), refusal.Code),
				Advice: advise(refusalRemedies, refusal),
			})
		}
	}
	return all
}

var refusalRemedies = remedies(remedy[snapshot.Failure]{
	code: "check_freed_pointer",
	text: says[snapshot.Failure]("Look for a pointer that is freed twice, a pointer into the middle of a block, or a free function that does not match the allocation."),
})

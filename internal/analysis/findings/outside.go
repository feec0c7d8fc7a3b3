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

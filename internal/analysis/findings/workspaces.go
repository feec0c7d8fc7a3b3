package findings

import (
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// fewWorkspaces is how many a program with one stream can have: for cuBLAS and cuBLASLt, in the forward and the backward thread.
const fewWorkspaces = 4

// streamWorkspaces returns PyTorch's workspaces for cuBLAS, if there are more than one stream needs.
func (u *footprint) streamWorkspaces() query.View {
	all := u.in(stacks.Workspace).Where(func(e *query.Entry) bool { return e.Allocator == allocators.PyTorch && u.shows(e, inCUDABlas) })
	if all.Totals().Used.Objects <= fewWorkspaces {
		return nil
	}
	return all
}

var workspaceRemedies = remedies(remedy[*footprint]{
	code: "one_stream", when: func(u *footprint) bool { return len(u.streamWorkspaces()) > 0 },
	text: says[*footprint]("Use one stream again and again, and not a new one each time."),
	saves: func(u *footprint) int64 {
		all := u.streamWorkspaces()
		return usedIn(all) - largestBlock(all)
	},
})

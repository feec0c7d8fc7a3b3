package findings

import (
	"fmt"

	"github.com/vramprof/vramprof/internal/base/quantity"
)

// otherProcesses is the part of the card that other processes had for certain. Managed memory is left out, because it makes way.
func (f *failure) otherProcesses() suspect {
	s := suspect{root: RootOtherProcess, bytes: max(f.split.OthersForCertain-f.split.OthersManaged, 0)}
	s.what = fmt.Sprintf("Other processes had %s.", quantity.Bytes(s.bytes))
	s.advice = advise(neighborRemedies, f)
	return s
}

var neighborRemedies = remedies(remedy[*failure]{
	code: "choose_another_gpu",
	text: says[*failure]("Choose another GPU with CUDA_VISIBLE_DEVICES, or stop the other process."),
})

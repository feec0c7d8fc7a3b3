package findings

import (
	"slices"

	"github.com/vramprof/vramprof/internal/model/stacks"
)

// isMistake is false where no choice of a device would avoid the context.
func (v *visit) isMistake() bool { return v.loadedBy == nil && !v.isEverywhere && !v.isByDesign }

// setDevice names the call that chooses a device, in the language of the stack.
func (v *visit) setDevice() string {
	if slices.ContainsFunc(v.stack.Locations, func(l *stacks.Location) bool { return l.Language == stacks.Python }) {
		return "torch.cuda.set_device() or cudaSetDevice()"
	}
	return "cudaSetDevice()"
}

var visitRemedies = remedies(
	remedy[*visit]{
		code: "map_location",
		when: func(v *visit) bool { return v.loadedBy != nil },
		text: says[*visit](`Pass map_location="cpu" to torch.load(). By default it puts each tensor on the GPU that it was saved from.`),
	},
	remedy[*visit]{
		code: "set_device_in_thread",
		when: func(v *visit) bool { return v.isMistake() && v.inThread },
		text: func(v *visit) string {
			return "Call " + v.setDevice() + " at the start of this thread. Each new thread starts on the first GPU."
		},
	},
	remedy[*visit]{
		code: "set_device_first",
		when: func(v *visit) bool { return v.isMistake() && !v.inThread && v.isFirst },
		text: func(v *visit) string {
			return "Choose the process's own GPU with " + v.setDevice() + " before this line runs."
		},
	},
	remedy[*visit]{
		code: "use_own_device",
		when: func(v *visit) bool { return v.isMistake() && !v.inThread && !v.isFirst },
		text: func(v *visit) string {
			return "Make this line use the process's own GPU: pass that device to it, or make it the default with " + v.setDevice() + "."
		},
	},
	remedy[*visit]{
		code: "hide_other_gpus",
		text: says[*visit]("Set CUDA_VISIBLE_DEVICES for each process to only the GPUs that it works on."),
	},
)

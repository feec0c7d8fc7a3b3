package decode

import (
	"cmp"
	"slices"

	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/gpu"
)

// knowsListedPIDs reports whether NVML's PIDs are those of our namespace. In a container, an older driver lists
// the host's, and some other process may have the same number there. Only a traced process can show which it is.
func (d *Decoder) knowsListedPIDs() bool {
	var isShown bool
	for _, p := range d.processes {
		if p.listedAs != p.identity.PID {
			return false
		}
		isShown = isShown || p.matched
	}
	return isShown || gpu.HasHostPIDs()
}

// untraced returns the largest of the processes that NVML lists beside the traced ones.
func (d *Decoder) untraced(others map[uint32]uint64, names map[uint32]string) (all []event.Untraced) {
	if len(others) > 0 && !d.knowsListedPIDs() {
		names = nil
	}
	for pid, bytes := range others {
		if bytes > 0 {
			all = append(all, event.Untraced{PID: pid, Name: names[pid], Bytes: int64(bytes)})
		}
	}
	slices.SortFunc(all, func(a, b event.Untraced) int { return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.PID, b.PID)) })
	return all[:min(len(all), event.MaxUntraced)]
}

package gpu

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/model/event"
)

// View is the GPUs that one process sees.
type View struct {
	// Devices is indexed by CUDA ordinal. An entry is nil if its GPU is not known.
	Devices []*event.Device
	// Problem says why a GPU is not known. Fix, if not empty, says what to do about it.
	Problem, Fix string
}

// Visible applies CUDA's rules to a process's environment.
func (v *Inventory) Visible(env []string) View {
	switch {
	case v.Problem != "":
		return View{Problem: v.Problem}
	case env == nil && len(v.Devices) > 1:
		return View{Problem: "the process's CUDA_VISIBLE_DEVICES cannot be read"}
	}
	view := View{Devices: v.Devices, Problem: "NVML does not list it"}
	// By default CUDA puts the fastest GPU first, by a measure of its own, and keeps the
	// bus order for GPUs of the same speed.
	order, _ := environ.Lookup(env, "CUDA_DEVICE_ORDER")
	mixed := slices.ContainsFunc(v.Devices, func(d *event.Device) bool { return d.Name != v.Devices[0].Name })
	if mixed && order != "PCI_BUS_ID" || len(v.Instances) > 0 && len(v.Devices) > 1 {
		view.Devices = make([]*event.Device, len(v.Devices))
		view.Problem = "CUDA's order of these GPUs is not known"
		view.Fix = "list them by UUID in CUDA_VISIBLE_DEVICES, or set CUDA_DEVICE_ORDER=PCI_BUS_ID"
	}
	if list, set := environ.Lookup(env, "CUDA_VISIBLE_DEVICES"); set {
		view.Devices = v.choose(view.Devices, list)
	}
	return view
}

// Usable returns those of Memories that a process with an environment may use.
func (v *Inventory) Usable(env []string) []*event.Device {
	if devices := v.Visible(env).Devices; len(devices) > 0 && !slices.Contains(devices, nil) {
		return v.memoriesOf(devices)
	}
	return v.Memories()
}

// leadingNumber is all that CUDA reads of an index: "1gpu" means 1.
var leadingNumber = regexp.MustCompile(`^[-+]?\d+`)

// choose reads the list up to its first invalid entry.
func (v *Inventory) choose(ordered []*event.Device, list string) []*event.Device {
	var chosen []*event.Device
	for entry := range strings.SplitSeq(list, ",") {
		entry = strings.TrimSpace(entry)
		if i, err := strconv.Atoi(leadingNumber.FindString(entry)); err == nil && i >= 0 && i < len(ordered) {
			chosen = append(chosen, ordered[i])
		} else if device := v.byPrefix(entry); device != nil {
			chosen = append(chosen, device)
		} else {
			break
		}
	}
	return chosen
}

// byPrefix returns the one GPU that a UUID, or the start of one, names.
func (v *Inventory) byPrefix(prefix string) *event.Device {
	// The older form of an instance's name is MIG-<GPU's UUID>/<instance>/<instance>.
	if parent, _, isOld := strings.Cut(strings.TrimPrefix(prefix, "MIG-"), "/"); isOld {
		prefix = parent
	}
	if !strings.HasPrefix(prefix, "GPU-") && !strings.HasPrefix(prefix, "MIG-") {
		return nil
	}
	var matches []*event.Device
	for _, device := range slices.Concat(v.Devices, v.Instances) {
		if strings.HasPrefix(device.OwnUUID(), prefix) {
			matches = append(matches, device)
		}
	}
	if len(matches) != 1 {
		return nil
	}
	return matches[0]
}

// ByUUID returns the GPU with the 16 bytes that CUDA gave, as two words, or nil.
func (v *Inventory) ByUUID(low, high uint64) *event.Device {
	b := binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, low), high)
	text := fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
	return cmp.Or(v.byPrefix("GPU-"+text), v.byPrefix("MIG-"+text))
}

package gpu

import (
	"fmt"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/model/event"
)

const (
	firstUUID    = "GPU-00010203-0405-0607-0809-0a0b0c0d0e0f"
	instanceUUID = "MIG-ff000000-0000-0000-0000-0000000000ee"
)

func machine(names ...string) *Inventory {
	v := &Inventory{}
	for i, name := range names {
		v.Devices = append(v.Devices, &event.Device{Index: i, Name: name, UUID: fmt.Sprintf("GPU-a%d-full", i)})
	}
	v.Devices[0].UUID = firstUUID
	return v
}

func withInstance(v *Inventory) *Inventory {
	parent := v.Devices[len(v.Devices)-1]
	v.Instances = []*event.Device{{Index: parent.Index, UUID: parent.UUID, MIGUUID: instanceUUID}}
	return v
}

// indices writes nvidia-smi's index for each ordinal, or "?".
func indices(devices ...*event.Device) string {
	var b strings.Builder
	for _, d := range devices {
		if d == nil {
			b.WriteString("?")
		} else {
			fmt.Fprint(&b, d.Index)
		}
	}
	return b.String()
}

func TestVisible(t *testing.T) {
	const list, busOrder = "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=PCI_BUS_ID"
	same, mixed := machine("H100", "H100", "H100"), machine("T4", "H100", "T4")
	for _, c := range []struct {
		gpus *Inventory
		env  []string
		want string
	}{
		{same, []string{}, "012"},
		{same, []string{"X" + list + "1"}, "012"},
		{same, []string{list}, ""},
		{same, []string{list + "2,0"}, "20"},
		{same, []string{list + "2, 1"}, "21"},
		{same, []string{list + "0,2,-1,1"}, "02"},
		{same, []string{list + "1,3,0"}, "1"},
		{same, []string{list + "1gpu2,2ampere"}, "12"},
		{same, []string{list + "NoDevFiles"}, ""},
		{same, []string{list + "GPU-a2," + firstUUID}, "20"},
		{same, []string{list + "GPU-a1,GPU-a,GPU-a2"}, "1"},
		{same, nil, ""},
		{machine("H100"), nil, "0"},
		{mixed, []string{}, "???"},
		{mixed, []string{list + "1"}, "?"},
		{mixed, []string{list + "1", busOrder}, "1"},
		{mixed, []string{list + "GPU-a2"}, "2"},
		{withInstance(machine("A100")), []string{}, "0"},
		{withInstance(machine("A100", "A100")), []string{busOrder}, "??"},
		{withInstance(machine("A100", "A100")), []string{list + instanceUUID}, "1"},
		{withInstance(machine("A100", "A100")), []string{list + "MIG-GPU-a1-full/3/0"}, "1"},
		{&Inventory{Problem: "no NVML"}, []string{list + "0"}, ""},
	} {
		if view := c.gpus.Visible(c.env); indices(view.Devices...) != c.want {
			t.Errorf("%q on %d GPUs: got %q, want %q", c.env, len(c.gpus.Devices), indices(view.Devices...), c.want)
		}
	}
}

func TestByUUID(t *testing.T) {
	v := withInstance(machine("A100", "A100"))
	got := indices(v.ByUUID(0x0706050403020100, 0x0f0e0d0c0b0a0908), v.ByUUID(0xff, 0xee<<56), v.ByUUID(1, 2))
	if got != "01?" {
		t.Errorf("a GPU, an instance and neither are %q", got)
	}
}

func FuzzVisible(f *testing.F) {
	for _, list := range []string{"1,0", " 1gpu,-1,0", "GPU-a1", instanceUUID, "MIG-" + firstUUID + "/1/0"} {
		f.Add(list, "PCI_BUS_ID")
	}
	machines := []*Inventory{machine("A", "A"), machine("A", "B"), withInstance(machine("A", "A"))}
	f.Fuzz(func(t *testing.T, list, order string) {
		for _, v := range machines {
			view := v.Visible([]string{"CUDA_VISIBLE_DEVICES=" + list, "CUDA_DEVICE_ORDER=" + order})
			if len(view.Devices) > strings.Count(list, ",")+1 || view.Problem == "" {
				t.Errorf("got %+v", view)
			}
		}
	})
}

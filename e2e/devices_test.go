package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// simulatedUUID returns the UUID that the simulator gives to a device.
func simulatedUUID(index int) string {
	return strings.ReplaceAll(fmt.Sprintf("GPU-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxx%02d", index), "x", string(rune('a'+index)))
}

func anyDevice(a *account) { a.Device = "" }

func TestDeviceLabels(t *testing.T) {
	const visible = "CUDA_VISIBLE_DEVICES="
	cases := map[string]struct{ env, args []string }{
		"all":                 {},
		"indices":             {env: []string{visible + "2,0"}},
		"uuids":               {env: []string{visible + simulatedUUID(1) + ",GPU-cccc"}},
		"invalid_entry":       {env: []string{visible + "1,7,0"}},
		"set_by_program":      {args: []string{"each_device", "2,1"}},
		"replaced_by_program": {env: []string{visible + "1"}, args: []string{"each_device", "2"}},
		"changed_too_late":    {env: []string{visible + "2,1"}, args: []string{"changes_devices_late"}},
		"mixed_in_bus_order":  {env: []string{"CUDASIM_MIXED=1", "CUDA_DEVICE_ORDER=PCI_BUS_ID", visible + "2,0"}},
		"mixed_by_uuid":       {env: []string{"CUDASIM_MIXED=1", visible + simulatedUUID(0) + "," + simulatedUUID(2)}},
		"mixed_and_asked":     {env: []string{"CUDASIM_MIXED=1"}, args: []string{"asks_for_uuids"}},
	}
	eachCase(t, keys(cases), func(t *testing.T, j *job, name string) {
		needSimulator(t)
		c := cases[name]
		if c.args == nil {
			c.args = []string{"each_device"}
		}
		j.setenv("CUDASIM_DEVICES", "3")
		j.env = append(j.env, c.env...)
		for _, s := range j.run(append([]string{program("edges")}, c.args...)...).wantExact().heap.samples() {
			if index, _ := strconv.Atoi(s.label("device")); s.label("gpu_uuid") != simulatedUUID(index) {
				t.Errorf("device %s has the UUID %q", s.label("device"), s.label("gpu_uuid"))
			}
		}
	})
}

func TestRanksThatEachSeeDeviceZero(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		r := j.run("sh", "-c", `for rank in 0 1; do CUDA_VISIBLE_DEVICES=$rank "$0" each_device & done; wait`, program("edges"))
		if len(r.wantExact().ledger()) != 2 {
			t.Errorf("the ranks are not apart: %v", r.ledger())
		}
		r.wantInReport(`edges +0 \(Simulated GPU\)`, `edges +1 \(Simulated GPU\)`)
	})
}

// CUDA puts the fastest GPU first, by a measure that it does not publish.
func TestMixedGPUsAreNeverMislabelled(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		j.setenv("CUDASIM_MIXED", "1")
		r := j.run(program("edges"), "each_device")
		r.wantCounts(anyDevice)
		want := j.expected()
		for a, c := range r.ledger() {
			if a.Device == "unknown" {
				r.wantStderr("CUDA_DEVICE_ORDER=PCI_BUS_ID")
			} else if c != want[a] {
				t.Errorf("%v has %+v, want %+v", a, c, want[a])
			}
		}
	})
}

func TestWithoutNVML(t *testing.T) {
	cases := map[string]func(*job){
		"failing": func(j *job) { j.setenv("CUDASIM_NVML_ERROR", "9") },
		"absent": func(j *job) {
			j.copy(library("libcuda.so.1"), "libcuda.so.1")
			j.copy(library("libcudart.so.12"), "libcudart.so.12")
			// It hides one that the machine may have.
			j.write("libnvidia-ml.so.1", "")
			j.setenv("LD_LIBRARY_PATH", j.dir)
		},
	}
	eachCase(t, keys(cases), func(t *testing.T, j *job, name string) {
		needSimulator(t)
		cases[name](j)
		r := j.run(program("edges"), "each_device").wantExact(anyDevice)
		for _, s := range r.heap.samples() {
			if s.label("device") != "unknown" || s.label("gpu_uuid") != "" {
				t.Errorf("a sample has the labels %v", s.Label)
			}
		}
		r.wantStderr("device is unknown: .*(NVML|libnvidia-ml)")
		r.wantInReport(`unknown \(its CUDA device 0\)`, `unknown \(its CUDA device 1\)`)
	})
}

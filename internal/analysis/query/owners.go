package query

import (
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/event"
)

// Owners counts the processes and the devices that have memory in a view.
func (v View) Owners() (processes, devices int) {
	p, d := map[*event.Process]bool{}, map[*event.Device]bool{}
	for i := range v {
		if e := &v[i]; e.InUse.Bytes > 0 || e.InUse.Objects > 0 {
			if p[e.Process] = true; e.OnDevice() {
				d[e.Device] = true
			}
		}
	}
	return len(p), len(d)
}

// AsOneOwner returns a view in which no sum keeps processes or devices apart.
func (v View) AsOneOwner() View {
	v = slices.Clone(v)
	for i := range v {
		v[i].Process, v[i].Device = v[0].Process, v[0].Device
	}
	return v
}

// Summed returns the words that must follow a sum of the view, if it has several processes or devices.
func (v View) Summed() string { return summedOver(v.Owners()) }

func summedOver(processes, devices int) string {
	var over []string
	if processes > 1 {
		over = append(over, quantity.Count(int64(processes), "process"))
	}
	if devices > 1 {
		over = append(over, quantity.Count(int64(devices), "device"))
	}
	if over == nil {
		return ""
	}
	return ", summed over " + strings.Join(over, " and ")
}

package jsonreport

import (
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// maxRows bounds each list of holders or layers. The profiles have the rest.
const maxRows = 1000

// moments has something for each moment that a job has.
type moments[T any] struct {
	End  T `json:"end"`
	Peak T `json:"peak"`
	OOM  T `json:"oom,omitzero"`
}

func eachMoment[T any](r *report.Report, of func(query.Moment) T) *moments[T] {
	all := &moments[T]{End: of(query.End), Peak: of(query.Peak)}
	if r.HasFile(query.OOMProfile) {
		all.OOM = of(query.OOM)
	}
	return all
}

type holdersJSON = moments[*HolderList]

// HolderList is the holders of one moment.
type HolderList struct {
	Paths []HolderRow `json:"paths"`
	Notes []string    `json:"notes"`
}

// HolderRow is a holder with its process and device.
type HolderRow struct {
	query.Holder
	Owner
}

type layerJSON struct {
	query.LayerSum
	Owner
}

// Owner is the process and device of a row.
type Owner struct {
	Host   string `json:"host,omitempty"`
	PID    uint32 `json:"pid"`
	Device string `json:"device"`
}

func holdersOf(r *report.Report) *holdersJSON {
	if !r.HasFile(query.HoldersProfile) {
		return nil
	}
	return eachMoment(r, func(m query.Moment) *HolderList {
		held := r.HoldersAt(m)
		return ListOf(held.Paths(), held.Notes)
	})
}

// ListOf returns the first of some holders, with the notes on them.
func ListOf(all []query.Holder, notes warnings.List) *HolderList {
	list := &HolderList{[]HolderRow{}, []string{}}
	for _, h := range all[:min(len(all), maxRows)] {
		list.Paths = append(list.Paths, HolderRow{h, Owner{h.Process.Host, h.Process.PID, h.Device.Label()}})
	}
	for _, note := range notes {
		list.Notes = append(list.Notes, note.Text())
	}
	return list
}

func layersOf(r *report.Report) *moments[[]layerJSON] {
	all := eachMoment(r, func(m query.Moment) []layerJSON {
		layers, list := r.InUseAt(m).ByLayer(), []layerJSON{}
		for _, l := range layers[:min(len(layers), maxRows)] {
			list = append(list, layerJSON{l, Owner{l.Process.Host, l.Process.PID, l.Device.Label()}})
		}
		return list
	})
	if len(all.End)+len(all.Peak)+len(all.OOM) == 0 {
		return nil
	}
	return all
}

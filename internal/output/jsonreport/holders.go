package jsonreport

import (
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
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

type holdersJSON = moments[*holderList]

type holderList struct {
	Paths []holderJSON `json:"paths"`
	Notes []string     `json:"notes"`
}

type holderJSON struct {
	query.Holder
	ownerJSON
}

type layerJSON struct {
	query.LayerSum
	ownerJSON
}

type ownerJSON struct {
	Host   string `json:"host,omitempty"`
	PID    uint32 `json:"pid"`
	Device string `json:"device"`
}

func holdersOf(r *report.Report) *holdersJSON {
	if !r.HasFile(query.HoldersProfile) {
		return nil
	}
	return eachMoment(r, func(m query.Moment) *holderList {
		held, list := r.HoldersAt(m), &holderList{[]holderJSON{}, []string{}}
		paths := held.Paths()
		for _, h := range paths[:min(len(paths), maxRows)] {
			list.Paths = append(list.Paths, holderJSON{h, ownerJSON{h.Process.Host, h.Process.PID, h.Device.Label()}})
		}
		for _, note := range held.Notes {
			list.Notes = append(list.Notes, note.Text())
		}
		return list
	})
}

func layersOf(r *report.Report) *moments[[]layerJSON] {
	all := eachMoment(r, func(m query.Moment) []layerJSON {
		layers, list := r.At(m).ByLayer(), []layerJSON{}
		for _, l := range layers[:min(len(layers), maxRows)] {
			list = append(list, layerJSON{l, ownerJSON{l.Process.Host, l.Process.PID, l.Device.Label()}})
		}
		return list
	})
	if len(all.End)+len(all.Peak)+len(all.OOM) == 0 {
		return nil
	}
	return all
}

package jsonreport

import (
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

type settingsJSON struct {
	Host   string              `json:"host"`
	PID    uint32              `json:"pid"`
	Values allocators.Settings `json:"values"`
}

func settingsOf(r *report.Report) (all []settingsJSON) {
	listed := map[*event.Process]bool{}
	for i := range r.Accounts {
		if p := r.Accounts[i].Process; r.Settings[p] != nil && !listed[p] {
			listed[p], all = true, append(all, settingsJSON{p.Host, p.PID, r.Settings[p]})
		}
	}
	return all
}

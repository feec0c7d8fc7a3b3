package jsonreport

import (
	"github.com/vramprof/vramprof/internal/analysis/query"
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

// pinnedJSON is the pinned host memory of a process at its end.
type pinnedJSON struct {
	Host   string `json:"host"`
	PID    uint32 `json:"pid"`
	Used   int64  `json:"used"`
	Cached int64  `json:"cached"`
}

func pinnedOf(r *report.Report) (all []pinnedJSON) {
	for _, g := range query.GroupBy(r.SumsAt(query.End).In(event.PinnedSpace), func(e *query.Entry) *event.Process { return e.Process }) {
		all = append(all, pinnedJSON{g.Key.Host, g.Key.PID, g.Used.Bytes, g.Cached})
	}
	return all
}

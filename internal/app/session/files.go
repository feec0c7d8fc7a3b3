package session

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/app/outdir"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
	"github.com/vramprof/vramprof/profile"
)

// writeFinal writes the profiles of the last state, and the page. The report is made from the recording, so it
// matches what `vramprof report` prints later.
func writeFinal(out Output, last, recorded *query.Job) (Result, error) {
	all, err := profilesOf(last, func() *query.Job { return recorded })
	written := make(chan error)
	go func() { written <- all.write(out) }()

	r := report.New(recorded)
	var data bytes.Buffer
	pageErr := page.Write(&data, r)
	result := Result{summary.Brief(r), summary.BestProfile(r)}
	if err = errors.Join(err, <-written); pageErr == nil {
		out.Write(outdir.Page, data.Bytes())
	}
	return result, cmp.Or(err, pageErr)
}

// profiles has profiles by the name of their file. One that is nil is to be removed.
type profiles map[string]*profile.Packed

// profilesOf returns all profiles of a job. That of holders needs the timeline, which tells what is left of the
// blocks that an earlier walk saw. It is left out if withTimeline returns nil.
func profilesOf(j *query.Job, withTimeline func() *query.Job) (all profiles, err error) {
	all = profiles{}
	for _, p := range query.Profiles {
		switch {
		case !j.HasFile(p):
			all[p.File()] = nil
		case p.By != query.ByHolder:
			view, _ := j.Select(j.Selection(p))
			all[p.File()] = view.Packed(time.Now(), j.Warnings())
		default:
			if recorded := withTimeline(); recorded != nil {
				all[p.File()], err = recorded.ExportPacked(recorded.Selection(p))
			}
		}
	}
	return all, err
}

// write does not use the profiles' job, so it may run while that answers other questions.
func (all profiles) write(out Output) (err error) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var data bytes.Buffer
		if all[name] != nil {
			err = errors.Join(err, all[name].Write(&data))
		}
		out.Write(name, data.Bytes())
	}
	return err
}

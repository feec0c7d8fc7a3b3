package session

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/app/outdir"
	"github.com/vramprof/vramprof/internal/output/page"
	"github.com/vramprof/vramprof/internal/output/summary"
)

// writeFinal writes the profiles of the last state, and the page. The report is made from the recording, so it
// matches what `vramprof report` prints later.
func writeFinal(out Output, last, recorded *query.Job) (Result, error) {
	all := profilesOf(last, func() *query.Job { return recorded })
	written := make(chan error)
	go func() { written <- all.write(out) }()

	r := report.New(recorded)
	var data bytes.Buffer
	pageErr := page.Write(&data, r)
	result := Result{summary.Brief(r), summary.BestProfile(r)}
	err := <-written
	if pageErr == nil {
		out.Write(outdir.Page, data.Bytes())
	}
	return result, cmp.Or(err, pageErr)
}

// profiles has a function that encodes each profile, by the name of its file. It is nil for a file that is to be removed.
type profiles map[string]func(io.Writer) error

// profilesOf returns all profiles of a job. That of holders needs the timeline, which tells what is left of the
// blocks that an earlier walk saw. It is left out if withTimeline returns nil.
func profilesOf(j *query.Job, withTimeline func() *query.Job) profiles {
	all := profiles{}
	for _, p := range query.Profiles {
		switch {
		case !j.HasFile(p):
			all[p.File()] = nil
		case p.By != query.ByHolder:
			view, _ := j.Select(j.Selection(p))
			at, warnings := time.Now(), j.Warnings()
			all[p.File()] = func(w io.Writer) error { return view.Packed(at, warnings).Write(w) }
		default:
			if recorded := withTimeline(); recorded != nil {
				all[p.File()] = holdersOf(recorded)
			}
		}
	}
	return all
}

func holdersOf(j *query.Job) func(io.Writer) error {
	holders, err := j.ExportPacked(j.Selection(query.HoldersProfile))
	if err != nil {
		return func(io.Writer) error { return err }
	}
	return holders.Write
}

// write does not use the profiles' job, so it may run while that answers other questions.
func (all profiles) write(out Output) (err error) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var data bytes.Buffer
		if all[name] != nil {
			err = errors.Join(err, all[name](&data))
		}
		delete(all, name) // which frees its view
		out.Write(name, data.Bytes())
	}
	return err
}

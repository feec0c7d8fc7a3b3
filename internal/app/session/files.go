package session

import (
	"bytes"
	"cmp"
	"errors"
	"io"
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
	err := writeProfiles(out, last, func() *query.Job { return recorded })
	r := report.New(recorded)
	var data bytes.Buffer
	if pageErr := page.Write(&data, r); pageErr != nil {
		err = cmp.Or(err, pageErr)
	} else {
		out.Write(outdir.Page, data.Bytes())
	}
	return Result{summary.Brief(r), summary.BestProfile(r)}, err
}

// writeProfiles writes all profiles of a job, and removes those that it does not have. The profile of holders needs
// the timeline, which tells what is left of the blocks that an earlier walk saw. It stays as it is if withTimeline returns nil.
func writeProfiles(out Output, j *query.Job, withTimeline func() *query.Job) (err error) {
	for _, profile := range query.Profiles {
		var data bytes.Buffer
		switch {
		case !j.HasFile(profile):
		case profile.By == query.ByHolder:
			recorded := withTimeline()
			if recorded == nil {
				continue
			}
			err = errors.Join(err, writeHolders(&data, recorded))
		default:
			view, _ := j.Select(j.Selection(profile))
			err = errors.Join(err, view.Packed(time.Now(), j.Warnings()).Write(&data))
		}
		out.Write(profile.File(), data.Bytes())
	}
	return err
}

func writeHolders(w io.Writer, j *query.Job) error {
	holders, err := j.ExportPacked(j.Selection(query.HoldersProfile))
	if err != nil {
		return err
	}
	return holders.Write(w)
}

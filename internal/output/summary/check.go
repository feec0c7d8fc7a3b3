package summary

import (
	"fmt"
	"io"

	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/text"
)

// WriteCheck writes the reasons for the outcome of a check.
func WriteCheck(w io.Writer, r *report.Report, results []report.Result) {
	writeEndings(w, r, "note: ")
	for _, result := range results {
		if result.Finding != nil {
			writeFinding(w, result.Outcome.String()+": ", result.Finding, long)
			continue
		}
		fmt.Fprintf(w, "%v: %s\n", result.Outcome, text.Printable(result.Message))
		writePlaces(w, result.Blocks, long.stacks)
	}
}

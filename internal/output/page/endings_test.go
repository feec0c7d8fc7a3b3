package page

import (
	"testing"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
)

func TestEndingIsAboveTheFindings(t *testing.T) {
	crashed := job(t, "").recording()
	crashed.Exit = &recording.Exit{Status: 139, Signal: 11, CoreDumped: true}
	p := open(t, report.New(query.Merge(crashed)))
	p.wantText("#endings:has(+ #findings)", "The command crashed with SIGSEGV (segmentation fault) and dumped core.")
}

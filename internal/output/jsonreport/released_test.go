package jsonreport_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/output/jsonreport"
)

// Each folder of testdata/recordings is the output of an earlier vramprof, and
// never changes. Its profiles were written as the run went, not from run.vram.
func TestReleasedRecordingsOpenWhole(t *testing.T) {
	dirs, _ := filepath.Glob("../../../testdata/recordings/format-*")
	if len(dirs) == 0 {
		t.Fatal("no recording is kept")
	}
	for _, dir := range dirs {
		r, err := report.Open([]string{dir})
		if err != nil {
			t.Fatal(err)
		}
		for file, s := range map[string]query.Selection{
			"heap.pb.gz":    {At: query.End},
			"peak.pb.gz":    {At: query.Peak},
			"oom.pb.gz":     {At: query.OOM},
			"pinned.pb.gz":  {At: query.End, Space: event.PinnedSpace},
			"objects.pb.gz": {At: query.End, Space: event.ObjectSpace},
		} {
			data, err := os.ReadFile(filepath.Join(dir, file))
			if err != nil {
				t.Fatal(err)
			}
			want, err := pprof.ParseData(data)
			if err != nil || len(want.Sample) == 0 {
				t.Fatalf("%s has nothing: %v", file, err)
			}
			got, err := r.Export(s)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(byLeaf(want), byLeaf(got)); diff != "" {
				t.Errorf("%s of %s (-then +now):\n%s", file, dir, diff)
			}
		}

		var text bytes.Buffer
		var parsed struct{ Findings []struct{ Kind string } }
		if err := jsonreport.Write(&text, r); err != nil || json.Unmarshal(text.Bytes(), &parsed) != nil {
			t.Fatal(err, &text)
		}
		kinds := map[string]bool{}
		for _, f := range parsed.Findings {
			kinds[f.Kind] = true
		}
		if !kinds["leak"] || !kinds["oom"] || !kinds["held_at_exit"] {
			t.Errorf("%s has the findings %v", dir, kinds)
		}
	}
}

type leaf struct {
	pid, device, state, function string
	line                         int64
}

func byLeaf(p *pprof.Profile) map[leaf][4]int64 {
	sums := map[leaf][4]int64{}
	for _, s := range p.Sample {
		line := s.Location[0].Line[0]
		key := leaf{s.Label["pid"][0], s.Label["device"][0], append(s.Label["state"], "")[0], line.Function.Name, line.Line}
		sum := sums[key]
		for i := range sum {
			sum[i] += s.Value[i]
		}
		sums[key] = sum
	}
	return sums
}

package findings_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/recording"
)

// scenario is a row of the verdict table.
type scenario struct {
	name string
	// want lists the findings as verdictOf words them, in order, with ", " between.
	want string
	run  func(p *program)
}

var lengths = []time.Duration{2 * time.Second, time.Minute, time.Hour, 7 * 24 * time.Hour}

// verdictOf is empty for memory that is merely held.
func verdictOf(f *findings.Finding) string {
	words := []string{string(f.Kind), f.Evidence.Cause, f.Evidence.Object}
	switch {
	case f.Evidence.Uncertain:
		words[0] = "uncertain"
	case f.Kind == findings.HeldAtExit:
		return ""
	}
	if f.Evidence.Pinned {
		words = append(words, "pinned")
	}
	if f.Stack != nil {
		words = append(words, "at", f.Stack.Frames()[0].Function)
	}
	if f.Process.Name != "main" {
		words = append(words, "in", f.Process.Name)
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

func (s *scenario) wantIn(t *testing.T, r *recording.Recording, run string) {
	t.Helper()
	var got, messages []string
	for _, f := range findings.Find(r, findings.All) {
		if verdict := verdictOf(&f); verdict != "" {
			got, messages = append(got, verdict), append(messages, f.What)
		}
	}
	if slices.Sort(got); strings.Join(got, ", ") != s.want {
		t.Errorf("over %s: got %q, want %q: %s", run, got, s.want, messages)
	}
}

// check runs each scenario at each length, with other random numbers each time.
func check(t *testing.T, table []scenario) {
	t.Parallel()
	for _, s := range table {
		t.Run(s.name, func(t *testing.T) {
			for seed, length := range lengths {
				s.wantIn(t, record(t, length, uint64(seed), s.run), length.String())
			}
		})
	}
}

func TestEvidenceOfALeak(t *testing.T) {
	all := findings.Find(record(t, 100*time.Second, 0, func(p *program) {
		p.train(100, 1, func(int) { p.alloc("keep", mib) })
	}), findings.All)

	if len(all) != 1 {
		t.Fatalf("got %+v, want one finding", all)
	}
	f, e := all[0], all[0].Evidence
	if f.Bytes != 100*mib || e.Objects != 100 || e.CommonSize != mib {
		t.Errorf("got %d bytes and %+v, want 100 blocks of 1 MiB", f.Bytes, e)
	}
	if e.BytesPerSecond < 0.95*mib || e.BytesPerSecond > 1.05*mib || e.AgeSeconds < 99 || e.AgeSeconds > 100 {
		t.Errorf("got %+v, want 1 MiB a second for 100 seconds", e)
	}
}

func TestWeightsAreHeldAtExit(t *testing.T) {
	all := findings.Find(record(t, time.Minute, 0, func(p *program) {
		p.allocMany("weights", 50, mib)
		p.train(100, 1, nothing)
	}), findings.All)

	if len(all) != 1 || all[0].Kind != findings.HeldAtExit || all[0].Bytes != 50*mib || all[0].Evidence.Objects != 50 {
		t.Errorf("got %+v, want 50 blocks of 1 MiB held at exit", all)
	}
}

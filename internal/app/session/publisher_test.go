package session

import (
	"slices"
	"testing"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

type memoryOutput map[string][]byte

func (m memoryOutput) Write(name string, data []byte) { m[name] = data }
func (memoryOutput) WriteDraft([]byte)                {}
func (memoryOutput) Folder() string                   { return "/out" }
func (memoryOutput) Fault() error                     { return nil }

// pprof prints comments as they are, and they hold names that a program chose.
func TestCommentsArePrintable(t *testing.T) {
	files := memoryOutput{}
	p := newTree(new(engine).newPipeline(), files, nil)
	status := snapshot.Status{SawCall: true, Warnings: warnings.List{warnings.MissedCalls.New("%s", "a\x1b"), warnings.Other.New("%s", "b\xff")}}
	if _, err := p.writeFinal(state{pipeline: p.pipeline, snapshot: &snapshot.Snapshot{}, status: status, final: true}); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"heap.pb.gz", "peak.pb.gz", "objects.pb.gz"} {
		heap, err := pprof.ParseData(files[name])
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		if want := []string{"incomplete: a\uFFFD", "b\uFFFD"}; !slices.Equal(heap.Comments, want) {
			t.Errorf("%s has %q, want %q", name, heap.Comments, want)
		}
	}
}

package session

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/app/outdir"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/event"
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
	last, recorded, err := p.conclude(state{pipeline: p.pipeline, snapshot: &snapshot.Snapshot{}, status: status, final: true})
	if _, writeErr := writeFinal(files, last, recorded); err != nil || writeErr != nil {
		t.Fatal(err, writeErr)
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

// drafts is an output that counts the updates of the recording.
type drafts struct {
	memoryOutput
	count int
}

func (d *drafts) WriteDraft([]byte) { d.count++ }

func TestProfilesAreWrittenAgainOnlyAfterAChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &drafts{memoryOutput: memoryOutput{}}
		p := newTree(new(engine).newPipeline(), out, nil)
		process, device := &event.Process{PID: 1}, &event.Device{}
		stack := p.table.Intern(nil, nil, nil, true, "")
		allocate := func(address uint64) {
			p.apply(&event.Event{Op: event.Alloc, Process: process, Origin: event.Origin{Device: device, Stack: stack}, Address: address, Size: 100})
		}
		// idle returns the heap profile if it is written in the next seconds, while other programs' memory changes.
		idle := func() *pprof.Profile {
			clear(out.memoryOutput)
			for i := range uint64(4) {
				time.Sleep(updateInterval)
				p.setClock()
				p.apply(&event.Event{Op: event.Resident, Process: process, Size: i})
				p.apply(&event.Event{Op: event.Occupy, Origin: event.Origin{Device: device}, Size: i, Total: 1000})
				delete(out.memoryOutput, outdir.Recording)
				before := out.count
				p.publish(p.update())
				if synctest.Wait(); out.count == before && out.memoryOutput[outdir.Recording] == nil {
					t.Error("the recording was not updated")
				}
			}
			heap, _ := pprof.ParseData(out.memoryOutput["heap.pb.gz"])
			return heap
		}
		for blocks := range uint64(2) {
			allocate(1000 * (blocks + 1))
			if heap := idle(); heap == nil || heap.Sample[0].Value[2] != int64(blocks+1) {
				t.Errorf("after %d allocations, the profile is %v", blocks+1, heap)
			}
			if heap := idle(); heap != nil {
				t.Errorf("an idle program got another profile: %v", heap)
			}
		}
		p.Warn(source.AnyProcess, warnings.MissedCalls.New("a gap"))
		if heap := idle(); heap == nil || !slices.Contains(heap.Comments, "incomplete: a gap") {
			t.Errorf("after a warning, the profile is %v", heap)
		}
	})
}

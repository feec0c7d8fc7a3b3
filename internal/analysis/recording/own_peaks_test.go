package recording_test

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

func wantOwnPeaks(t *testing.T, got *recording.Recording, want *snapshot.Snapshot, count int) {
	t.Helper()
	diff := cmp.Diff(want.ProcessPeaks, got.ProcessPeaks) + cmp.Diff(want.AtProcessPeaks, got.AtProcessPeaks)
	if diff != "" || len(got.ProcessPeaks) != count {
		t.Fatalf("got %d peaks, want %d; -analyzer +file:\n%s", len(got.ProcessPeaks), count, diff)
	}
}

func TestOwnPeaksAreInFilesDraftsAndCopies(t *testing.T) {
	s := newStudio(t, 2)
	ranks := []*event.Process{s.process, {PID: 8, Host: "node"}}
	for step, count := range []int{0, 2, 2, 2} {
		frozen, then := s.writer.Freeze(), s.analyzer.Snapshot()
		s.process = ranks[step%2]
		s.alloc(1<<20, uint64(100+step), 0)
		s.alloc(2<<20, 50, 1)
		s.free(2 << 20)
		draft, err := s.writer.Draft(recording.Update{Ticks: append(s.ticks, s.analyzer.Peek()), Snapshot: s.analyzer.Snapshot(), Stacks: s.stacks})
		if err != nil {
			t.Fatal(err)
		}
		r, err := recording.Read(io.MultiReader(bytes.NewReader(s.file.Bytes()), bytes.NewReader(draft)))
		if err != nil {
			t.Fatal(err)
		}
		wantOwnPeaks(t, r, s.analyzer.Snapshot(), count)
		s.pass(time.Second)
		wantOwnPeaks(t, s.read(), s.analyzer.Snapshot(), count)
		wantOwnPeaks(t, frozen(), then, len(then.ProcessPeaks))
	}
}

func TestAnOwnPeakIsWrittenOnlyWhenItChanges(t *testing.T) {
	s := newStudio(t, 1)
	for _, s.process = range []*event.Process{s.process, {PID: 8, Host: "node"}} {
		s.alloc(1<<20, 1000, 0)
		s.free(1 << 20)
	}
	s.pass(time.Second)
	s.alloc(1<<20, 10, 0)
	s.pass(time.Second)
	last := append(recording.Pack(nil)[:12:12], s.file.Bytes()[s.pieces[0]:]...)
	if plain := recording.Unpack(last); !bytes.Contains(plain, []byte("ticks")) || bytes.Contains(plain, []byte("own_peaks")) {
		t.Errorf("the second chunk is %q", plain)
	}
	wantOwnPeaks(t, s.read(), s.analyzer.Snapshot(), 2)

	withdrawn := s.analyzer.Snapshot()
	withdrawn.ProcessPeaks, withdrawn.AtProcessPeaks[0] = withdrawn.ProcessPeaks[1:], snapshot.Amount{}
	if _, err := s.writer.Encode(recording.Update{Snapshot: withdrawn, Stacks: s.stacks}); err != nil {
		t.Fatal(err)
	}
	wantOwnPeaks(t, s.writer.Freeze()(), withdrawn, 1)
}

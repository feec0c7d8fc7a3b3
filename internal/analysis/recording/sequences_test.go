package recording_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/model/snapshot"
)

func TestTheLastPieceHasTheSequenceAndTheWatermarks(t *testing.T) {
	s := newStudio(t, 3)
	s.alloc(9<<20, 1000, 0)
	s.alloc(2<<20, 3000, 1)
	s.pass(time.Second)
	if r := s.read(); len(r.Sequences) > 0 || len(r.Watermarks) > 0 {
		t.Errorf("before its end, the file has %+v and %v", r.Sequences, r.Watermarks)
	}
	s.free(2 << 20)
	s.alloc(5<<20, 500, 2)
	s.alloc(1<<20, 1000, 0)
	s.write(true)

	r := s.read()
	want := []snapshot.Sequence{{Process: s.process, Moves: []snapshot.Move{
		{Account: 0, Size: 1000, Address: 9 << 20},
		{Account: 1, Size: 3000, Address: 2 << 20},
		{Account: 1, Size: 3000, Address: 2 << 20, IsFree: true},
		{Account: 2, Size: 500, Address: 5 << 20},
		{Account: 0, Size: 1000, Address: 1 << 20},
	}}}
	if diff := cmp.Diff(want, r.Sequences); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	// Each is the highest total of the process just after one of the account's allocations.
	if diff := cmp.Diff([]int64{1000 + 500 + 1000, 1000 + 3000, 1000 + 500}, r.Watermarks); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestALongSequenceIsReadAsCut(t *testing.T) {
	const steps = 10_000
	s := newStudio(t, 2)
	for range steps {
		s.alloc(1<<20, 1000, 0)
		s.free(1 << 20)
	}
	s.alloc(1<<20, 7000, 1)
	s.write(true)

	r := s.read()
	if got := r.Sequences[0]; !got.IsCut || len(got.Moves) >= 2*steps {
		t.Errorf("it has %d moves, and IsCut is %v", len(got.Moves), got.IsCut)
	}
	if diff := cmp.Diff([]int64{1000, 7000}, r.Watermarks); diff != "" {
		t.Errorf("the watermarks must go on after the cut (-want +got):\n%s", diff)
	}
}

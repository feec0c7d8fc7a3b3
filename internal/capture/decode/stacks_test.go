package decode

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/space"
)

func TestADigestStandsForItsStack(t *testing.T) {
	var last event.StackID
	var abbreviated []uint64
	d := New(func(e *event.Event) { last = e.Stack }, &symbolizer.Table{}, func() *gpu.Inventory { return &gpu.Inventory{} })
	d.Start(source.Process{PID: 1, Python: &cpython.Process{}, Abbreviate: func(digest uint64) { abbreviated = append(abbreviated, digest) }})
	// All of it is generated code, so stacks differ by their depth.
	d.Remap(1, &space.Space{Mappings: []space.Mapping{{Start: 1, End: 100}}}, false)
	stackOf := func(digest uint64, depth int) event.StackID {
		c := call("cuMemAlloc_v2", values{calls.Address: 1, calls.Size: 1})
		c.Digest, c.Abbreviated = digest, depth == 0
		for range depth {
			c.Stack = binary.LittleEndian.AppendUint64(c.Stack, 50)
		}
		d.Call(&c)
		return last
	}

	first, second := stackOf(7, 1), stackOf(8, 2)
	if first == second || stackOf(7, 0) != first || stackOf(8, 0) != second || stackOf(7, 1) != first {
		t.Error("a digest does not give its own stack")
	}
	if stackOf(7, 2) != second || stackOf(7, 0) != first {
		t.Error("a whole stack was taken for another with its digest")
	}
	if !slices.Equal(abbreviated, []uint64{7, 8}) {
		t.Errorf("the source was told of %v", abbreviated)
	}
	unknown := stackOf(9, 0)
	if unknown == first || unknown == second {
		t.Error("an unknown digest was given a known stack")
	}
	d.Remap(1, &space.Space{}, true)
	if stackOf(7, 0) != unknown {
		t.Error("a digest kept its meaning after its code was unmapped")
	}
}

package decode

import (
	"testing"

	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
)

const torchFloat32 = 6

func floats(sizes ...uint64) *wire.Shape {
	s := &wire.Shape{Known: true, DType: torchFloat32, Rank: uint8(len(sizes))}
	copy(s.Sizes[:], sizes)
	return s
}

func TestShapeMustAgreeWithSize(t *testing.T) {
	for _, c := range []struct {
		shape     *wire.Shape
		allocator allocators.ID
		size      uint64
		want      bool
	}{
		{floats(), allocators.PyTorch, 512, true},
		{floats(10, 100), allocators.PyTorch, 4096, true},
		{floats(10, 100), allocators.PyTorch, 3584, false},
		{floats(10, 100), allocators.PyTorch, 1 << 20, false},
		{floats(10, 100), allocators.CUDA, 4000, true},
		{floats(10, 100), allocators.CUDA, 4096, false},
		{floats(0), allocators.PyTorch, 512, false},
		{floats(1<<62+1, 128), allocators.PyTorch, 512, false},
		{&wire.Shape{Known: true, DType: 200}, allocators.PyTorch, 512, false},
		{&wire.Shape{}, allocators.PyTorch, 512, false},
	} {
		if got := fills(c.shape, &event.Event{Size: c.size, Origin: event.Origin{Allocator: c.allocator}}); got != c.want {
			t.Errorf("%+v in %d bytes of %s: got %v", c.shape, c.size, c.allocator.Name(), got)
		}
	}
}

func TestShapesThatNeverRepeatShareLabels(t *testing.T) {
	p := newProcess(&Decoder{}, source.Process{})
	text := func(stack event.StackID, sizes ...uint64) string {
		return p.labelsWithShape(site{stack: stack}, floats(sizes...)).Get(event.ShapeLabel)
	}
	distinct := map[string]bool{}
	for length := range uint64(10_000) {
		distinct[text(1, 4, length+1, 512)] = true
	}
	if len(distinct) != maxShapes+1 || !distinct["4x1x512"] || !distinct["4x*x512"] {
		t.Errorf("the shapes are %v", distinct)
	}
	for want, got := range map[string]string{
		"4x7x512": text(1, 4, 7, 512), "*x*x512": text(1, 8, 99, 512), "5x6": text(1, 5, 6), "4x99x512": text(2, 4, 99, 512),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestForwardLogIsBounded(t *testing.T) {
	a := newProcess(&Decoder{}, source.Process{}).autograd
	// One thread lives on and makes two nodes for each allocation. The others make one and end.
	const rounds = 2 * maxForwardSpans
	for i := range uint32(rounds) {
		a.note(&wire.Labels{Thread: 1, NodesMade: 2 * uint64(i+1)}, site{stack: event.StackID(i)}, false)
		if i%4 == 0 {
			a.note(&wire.Labels{Thread: 2 + i, NodesMade: 1}, site{}, false)
		}
	}
	spans := 0
	for _, log := range a.logs {
		spans += len(log.spans)
	}
	if spans > maxForwardSpans || len(a.logs) > spans {
		t.Errorf("there are %d spans in %d logs", spans, len(a.logs))
	}
	for node, want := range map[uint64][2]site{
		5:            {noSite, noSite},
		2*rounds - 2: {{stack: rounds - 2}, {stack: rounds - 1}},
		2*rounds - 1: {{stack: rounds - 1}, {stack: rounds - 1}},
		2 * rounds:   {noSite, noSite},
	} {
		if before, after := a.logs[1].around(node); [2]site{before, after} != want {
			t.Errorf("node %d is between %v and %v, want %v", node, before, after, want)
		}
	}
}

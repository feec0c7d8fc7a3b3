package page

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const (
	llamaLayers, llamaSteps = 3, 11
	logitsBytes, layerBytes = 500 * mib, 300 * mib
	contextBytes            = 256 * mib
)

// heap is the tensors of a made-up Python program.
type heap struct {
	*studio
	live map[uint64]tensor
	next uint64
}

type tensor struct {
	holders.Holding
	origin event.Origin
	size   uint64
}

func (h *heap) heldBy(shape string, parts ...string) (held holders.Holding) {
	for _, part := range parts {
		held.Path = held.Path.Join(part + h.suffix)
	}
	held.DType, held.Shape, held.FreedBy = "float32", shape, 1<<len(parts)-1
	return held
}

// make takes a layer's path and class, if the tensor is made in one.
func (h *heap) make(stack event.StackID, size uint64, held holders.Holding, layer ...string) uint64 {
	o := event.Origin{Stack: stack, Allocator: allocators.CUDA}
	if layer != nil {
		o.Labels = o.Labels.With(event.ModuleLabel, layer[0]+h.suffix).With(event.ModuleClassLabel, layer[1]+h.suffix)
	}
	h.next += gib
	h.live[h.next] = tensor{held, o, size}
	h.alloc(h.next, size, o)
	return h.next
}

func (h *heap) drop(addresses ...uint64) {
	for _, address := range addresses {
		delete(h.live, address)
		h.free(address)
	}
}

func (h *heap) walk(occasion holders.Occasion) {
	accounts, c := h.analyzer.Snapshot().Accounts, snapshot.Census{Process: h.process, Time: h.now, Occasion: occasion}
	for _, address := range slices.Sorted(maps.Keys(h.live)) {
		t := h.live[address]
		i := slices.IndexFunc(accounts, func(a snapshot.Sample) bool {
			return a.Stack == t.origin.Stack && a.Labels == t.origin.Labels && a.Size == t.size
		})
		c.Shares = append(c.Shares, snapshot.Share{Account: uint32(i), Amount: snapshot.Amount{Objects: 1, Bytes: int64(t.size)}, Holding: t.Holding})
	}
	h.censuses = append(h.censuses, c)
}

// llama is a model that keeps each step's logits until the card is full. A step takes a second, and
// has a tick after each layer. NVML gives its first figure only in the second step. The run ends with a teardown.
func llama(t testing.TB, suffix string) *studio {
	s := newStudio(t, suffix)
	h := &heap{studio: s, live: map[uint64]tensor{}}
	const torch = "/site-packages/torch/nn/modules/"
	call := []*stacks.Location{s.python("Module._call_impl", "", 1), s.python("Module._wrapped_call_impl", "", 2)}
	for _, l := range call {
		l.Frames[0].File = torch + "module.py"
	}
	inModel := func(function, file string, line int) event.StackID {
		forward := s.python("Llama.forward", "/site-packages/llama.py", 50)
		return s.stack("step", 9, slices.Concat([]*stacks.Location{s.python(function, file, line)}, call, []*stacks.Location{forward}, call)...)
	}
	linear, silu, head := inModel("Linear.forward", torch+"linear.py", 105), inModel("silu", "/site-packages/activations.py", 10), inModel("Head.forward", torch+"head.py", 7)
	load, batch := s.stack("load", 5), s.stack("read", 11)

	s.apply(event.Event{Op: event.Occupy, Total: capacity, Size: stranger})
	s.apply(event.Event{Op: event.AddObject, Handle: 1, Origin: event.Origin{Stack: load, Class: event.Context}})
	s.apply(event.Event{Op: event.AddObject, Handle: 2, Origin: event.Origin{Stack: load, Class: event.Graph}})
	s.pass(time.Second)
	for layer := range llamaLayers {
		weight := h.heldBy("5120x5120", "model", ".layers", "[*]", ".weight")
		weight.Category, weight.Module, weight.ModuleClass = stacks.Parameters, fmt.Sprint("layers.", layer, ".mlp", suffix), "MLP"+suffix
		h.make(load, 100*mib, weight)
	}
	s.pass(time.Second)
	for step := 0; ; step++ {
		saved := h.heldBy("8x1024", "out", ".grad_fn")
		graph := []uint64{h.make(batch, 10*mib, h.heldBy("2x1024", "x"))}
		for layer := range llamaLayers {
			path := fmt.Sprint("layers.", layer)
			graph = append(graph, h.make(linear, layerBytes, saved, path+".mlp", "MLP"), h.make(silu, 20*mib, saved, path+".act", "SiLU"))
			s.pass(200 * time.Millisecond)
		}
		if step == 1 {
			s.apply(event.Event{Op: event.Measure, Size: h.used() + contextBytes})
		}
		h.make(head, logitsBytes, h.heldBy("4x1024x32000", "history", "[*]"), "lm_head", "Head")
		if s.pass(200 * time.Millisecond); step == llamaSteps {
			s.apply(event.Event{Op: event.Fail, Size: logitsBytes, Code: event.OutOfMemory, Origin: event.Origin{Stack: s.stack("loss", 12)}})
			h.walk(holders.AtFailure)
			h.drop(graph...)
			break
		}
		h.drop(graph...)
		s.pass(200 * time.Millisecond)
	}
	s.pass(time.Second)
	h.walk(holders.AtExit)
	s.apply(event.Event{Op: event.Exit})
	return s
}

func (h *heap) used() (bytes uint64) {
	for _, t := range h.live {
		bytes += t.size
	}
	return bytes
}

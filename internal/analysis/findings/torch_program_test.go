package findings_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// script acts like a PyTorch program on a card of 8 GiB. It stops at the first request that does not fit.
type script struct {
	*program
	live         []*tensor
	used, others int
	noHolders    bool
}

type tensor struct {
	holders.Holding
	origin  event.Origin
	address uint64
	size    int
}

// cardIsFull unwinds a script, as the framework's exception would.
type cardIsFull struct{}

const (
	contextBytes = 256 * mib
	inModule     = "Module._call_impl@torch/nn/modules/module.py"
	inBackward   = "torch::autograd::Engine::thread_main@torch/lib/libtorch_cpu.so"
)

// at makes an origin from frames such as "train" or "Linear.forward@torch/nn/modules/linear.py", the innermost first.
func (s *script) at(module string, frames ...string) event.Origin {
	key := strings.Join(frames, " ")
	if _, known := s.stackIDs[key]; !known {
		var locations []*stacks.Location
		for _, frame := range frames {
			if _, known := s.stackIDs[frame]; !known {
				s.stackIDs[frame] = event.StackID(s.stacks.Len())
				function, file, isInstalled := strings.Cut(frame, "@")
				if file = "/env/site-packages/" + file; !isInstalled {
					file = "/app/main.py"
				}
				s.stacks.Add(stacks.Whole{Locations: []*stacks.Location{{
					Language: stacks.Python, Frames: []stacks.Frame{{Function: function, File: file, Line: s.stacks.Len() + 1}},
				}}})
			}
			locations = append(locations, s.stacks.Whole(s.stackIDs[frame]).Locations[0])
		}
		s.stackIDs[key] = event.StackID(s.stacks.Len())
		s.stacks.Add(stacks.Whole{Locations: locations})
	}
	origin := event.Origin{Stack: s.stackIDs[key]}
	if module != "" {
		origin.Labels = origin.Labels.With(event.ModuleLabel, module).With(event.ModuleClassLabel, "Linear")
	}
	return origin
}

func heldBy(parts ...string) (h holders.Holding) {
	for _, part := range parts {
		h.Path = h.Path.Join(part)
	}
	h.FreedBy = 1<<len(parts) - 1
	return h
}

func (s *script) tensor(origin event.Origin, size int, h holders.Holding) *tensor {
	if free := 8*gib - contextBytes - s.others - s.used; size > free {
		s.measure(contextBytes + s.used)
		s.occupy(s.others)
		s.emit(event.Event{Op: event.Fail, Origin: origin, Size: uint64(size), Code: event.OutOfMemory})
		panic(cardIsFull{})
	}
	t := &tensor{h, origin, s.next, size}
	s.next, s.used, s.live = s.next+uint64(size), s.used+size, append(s.live, t)
	s.emit(event.Event{Op: event.Alloc, Origin: origin, Address: t.address, Size: uint64(size)})
	return t
}

func (s *script) drop(all ...*tensor) {
	for _, t := range all {
		s.used, s.live = s.used-t.size, slices.DeleteFunc(s.live, func(other *tensor) bool { return other == t })
		s.free(t.address)
	}
}

// network is a model of 8 layers, with one weight in each.
type network struct {
	*script
	name                      string
	weights, gradients, state []*tensor
}

func (s *script) build(name string, size int) *network {
	n := &network{script: s, name: name}
	for i := range 8 {
		h := heldBy("{local layers in build}", "[*]")
		h.Category, h.Module, h.ModuleClass, h.Trainable = stacks.Parameters, fmt.Sprint(i), "Linear", true
		n.weights = append(n.weights, s.tensor(s.at("", "Linear.__init__@torch/nn/modules/linear.py", "build"), size/8, h))
	}
	n.set(func(h *holders.Holding) { h.Path = heldBy(name, "[*]").Path })
	s.wait(0.02)
	return n
}

func (n *network) set(change func(*holders.Holding)) *network {
	for _, w := range n.weights {
		change(&w.Holding)
	}
	return n
}

func (n *network) eval() *network { return n.set(func(h *holders.Holding) { h.Eval = true }) }

func (n *network) withAdam() *network {
	return n.set(func(h *holders.Holding) { h.Optimizer = "Adam" })
}

// forward returns the graph, of which the last tensor is the output.
func (n *network) forward(caller string, size int) (graph []*tensor) {
	for i := range 8 {
		origin := n.at(fmt.Sprint(i), "Linear.forward@torch/nn/modules/linear.py", inModule, caller)
		graph = append(graph, n.tensor(origin, size/8, heldBy("{local input in Sequential.forward}", ".grad_fn", "{saved for backward}")))
	}
	n.wait(0.002)
	return keep(graph, "loss", ".grad_fn", "{saved for backward}")
}

func keep(all []*tensor, path ...string) []*tensor {
	for _, t := range all {
		t.Path = heldBy(path...).Path
	}
	return all
}

// train runs one step, and returns its output.
func (n *network) train(caller string, size int) *tensor {
	graph := n.forward(caller, size)
	for i, w := range slices.Backward(n.weights) {
		h := heldBy(n.name, "[*]", ".grad")
		h.Category, h.Module, h.ModuleClass = stacks.Gradients, w.Module, w.ModuleClass
		origin := n.at(w.Module, inBackward, "Linear.forward@torch/nn/modules/linear.py", inModule, caller, stacks.BackwardPass+"@", "backward")
		if n.gradients = append(n.gradients, n.tensor(origin, w.size, h)); i < 7 {
			n.drop(graph[i])
		}
	}
	for n.weights[0].Optimizer != "" && len(n.state) < 16 {
		h := heldBy("optimizer", ".state", "[*]")
		h.Category = stacks.Optimizer
		n.state = append(n.state, n.tensor(n.at("", "Adam._init_group@torch/optim/adam.py", "update"), n.weights[0].size, h))
	}
	n.drop(n.gradients...)
	n.gradients = nil
	n.wait(0.002)
	return keep(graph[7:], "out")[0]
}

func (n *network) trainFor(steps, size int) *network {
	for range steps {
		n.drop(n.train("step", size))
	}
	return n
}

// runScript records a script, with a walk of what it held when it failed.
func runScript(t *testing.T, length time.Duration, run func(*script)) *recording.Recording {
	t.Helper()
	s := &script{}
	r := record(t, length, 0, func(p *program) {
		defer func() {
			if caught := recover(); caught != nil && caught != (cardIsFull{}) {
				panic(caught)
			}
		}()
		s.program = p
		run(s)
	})
	if r.OOM == nil || s.noHolders {
		return r
	}
	census := snapshot.Census{Process: r.OOM.Process, Time: r.OOM.Time, Occasion: holders.AtFailure}
	for _, t := range s.live {
		account := slices.IndexFunc(r.Accounts, func(a snapshot.Sample) bool {
			return a.Stack == t.origin.Stack && a.Labels == t.origin.Labels && a.Size == uint64(t.size) && a.Allocator == allocators.CUDA
		})
		census.Shares = append(census.Shares, snapshot.Share{Account: uint32(account), Amount: snapshot.Amount{Objects: 1, Bytes: int64(t.size)}, Holding: t.Holding})
	}
	r.Censuses = []snapshot.Census{census}
	return r
}

// failureOf returns the finding that leads, which must be a failure.
func failureOf(t *testing.T, r *recording.Recording) findings.Finding {
	t.Helper()
	all := findings.Find(r, findings.All)
	if findings.ByUrgency(all); len(all) == 0 || all[0].Kind != findings.OOM {
		t.Fatalf("got %+v, want a failure first", all)
	}
	return all[0]
}

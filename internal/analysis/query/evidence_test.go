package query_test

import (
	"testing"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

func evidenceOf(category, module, shape string) holders.Holding {
	h := heldBy("model " + module)
	h.Category, h.Module, h.Shape, h.Trainable = category, module, shape, category == stacks.Parameters
	return h
}

func TestLoadedWeightsAreParametersAtAllTimes(t *testing.T) {
	s := newStage(t)
	load := s.site(inScript)
	s.alloc(load, 4, evidenceOf(stacks.Parameters, "a", ""))
	half := s.pass()
	s.alloc(load, 4, evidenceOf(stacks.Parameters, "b", ""))
	loaded := s.pass()
	s.walk(holders.AtExit)
	j := s.job()
	s.want(j.At(half), categoryAndLayer, sums{"parameters": 4})
	for _, m := range []query.Moment{loaded, query.Peak, query.End} {
		s.want(j.At(m), categoryAndLayer, sums{"parameters a": 4, "parameters b": 4})
	}
}

func TestOneAccountCanHaveSeveralCategories(t *testing.T) {
	s := newStage(t)
	load := s.site(inScript)
	s.alloc(load, 4, evidenceOf(stacks.Parameters, "a", ""))
	s.alloc(load, 4, evidenceOf(stacks.Optimizer, "a", ""))
	s.alloc(load, 4, heldBy("data"))
	s.alloc(s.site(inMove), 1, heldBy("model .running_mean"))
	s.free(s.alloc(load, 4, heldBy("copy")))
	s.walk(holders.AtExit)
	j := s.job()
	s.want(j.At(query.End), category, sums{"parameters": 4, "optimizer": 4, "other": 5})
	s.want(j.At(query.Peak), category, sums{"parameters": 4, "optimizer": 4, "other": 9})
	s.want(j.HoldersAt(query.End).View, func(e *query.Entry) string { return category(e) + " " + holder(e) },
		sums{"parameters modela": 4, "optimizer modela": 4, "other data": 4, "other model.running_mean": 1})
}

func TestGradientsAreFoundThoughNoWalkSawThem(t *testing.T) {
	s := newStage(t)
	frozen := evidenceOf(stacks.Parameters, "base", "1024x1024")
	frozen.Trainable = false
	s.alloc(s.site(inMove), 4, frozen)
	s.alloc(s.site(inMove), 2, evidenceOf(stacks.Parameters, "lora", "512x1024"))
	s.alloc(s.site(inMove), 11, evidenceOf(stacks.Parameters, "up", "2816x1024"))
	s.alloc(s.site(inMove), 8, evidenceOf(stacks.Parameters, "embed", "2048x1024"))
	s.alloc(s.site(inOptimizer), 2, evidenceOf(stacks.Optimizer, "lora", "512x1024"))
	s.walk(holders.OnGrowth)
	var none holders.Holding
	step := []*tensor{
		s.alloc(s.site(inBackward, "module", "base", "shape", "1024x1024"), 4, none), // of a frozen layer's input
		s.alloc(s.site(inBackward, "module", "lora", "shape", "256x2048"), 2, none),  // the right size, but not the shape
		s.alloc(s.site(inBackward, "module", "lora", "shape", "1024x512"), 2, none),  // transposed
		s.alloc(s.site(inBackward, "module", "lora", "shape", "1024x512"), 2, none),  // a second one, about to be added
		s.alloc(s.site(inBackward, "module", "up"), 12, none),                        // a block that was not split
		s.alloc(s.site(inBackward, "module", "head", "shape", "2048x1024"), 8, none), // a tied weight
		s.alloc(s.site(inOptimizer), 100, none),
	}
	s.pass()
	s.free(step...)
	s.walk(holders.AtExit)
	j := s.job()
	var allocated int64
	for _, e := range j.At(query.End).Where(func(e *query.Entry) bool { return category(e) == stacks.Gradients }) {
		allocated += e.Allocated.Bytes
	}
	if allocated != (2+2+12+8)*mib {
		t.Errorf("gradients have allocated %d MiB, want those of the four blocks that look like them", allocated/mib)
	}
	s.want(j.At(query.Peak).Where(func(e *query.Entry) bool { return category(e) != stacks.Parameters }), categoryAndLayer, sums{
		"gradients lora": 2, "gradients up": 12, "gradients embed": 8, "optimizer lora": 2, "temporaries base": 4, "temporaries lora": 4, "temporaries": 100,
	})
}

// A walk that finds no optimizer, as in JAX, is no evidence that an optimizer's memory is temporary.
func TestCensusWithoutAModelLeavesTheRulesAlone(t *testing.T) {
	s := newStage(t)
	s.alloc(s.site(inOptimizer), 1, heldBy("state"))
	s.alloc(s.site(inBackward), 2, heldBy("grads"))
	s.alloc(s.site(inMove), 4, heldBy("params"))
	s.walk(holders.AtExit)
	s.want(s.job().At(query.End), category, sums{"optimizer": 1, "gradients": 2, "parameters": 4})
}

// A function that trains a model and returns it has dropped its optimizer by the time of the only walk.
func TestStateOfAnOptimizerThatNoWalkSawIsNotTemporary(t *testing.T) {
	s := newStage(t)
	s.alloc(s.site(inMove), 4, evidenceOf(stacks.Parameters, "a", ""))
	state := s.alloc(s.site(inOptimizer), 8, holders.Holding{})
	s.pass()
	s.free(state)
	s.alloc(s.site(inScript), 1, heldBy("result"))
	s.walk(holders.AtExit)
	s.want(s.job().At(query.Peak), category, sums{"parameters": 4, "optimizer": 8})
}

// Each census is compared with each account of its process, so a forged recording must not choose both numbers.
func TestOnlyTheLatestOfVeryManyCensusesCount(t *testing.T) {
	s := newStage(t)
	weight := s.alloc(s.site(inScript), 4, evidenceOf(stacks.Optimizer, "a", ""))
	s.walk(holders.OnGrowth)
	weight.Holding = heldBy("x")
	for range 100 {
		s.walk(holders.NearPeak)
	}
	s.want(s.job().At(query.Peak), category, sums{"other": 4})
}

func TestParametersKeepTheirLayersWhenTheModelIsWrapped(t *testing.T) {
	s := newStage(t)
	site := s.site(inMove)
	var weights []*tensor
	// One path is the end of the other, but they are two layers.
	for _, module := range []string{"fc", "head.fc"} {
		weight := heldBy("model .weight")
		weight.Category, weight.Module = stacks.Parameters, module
		weights = append(weights, s.alloc(site, 4, weight))
	}
	s.walk(holders.OnGrowth)
	before := s.pass()
	s.want(s.job().At(before), categoryAndLayer, sums{"parameters fc": 4, "parameters head.fc": 4})
	for _, w := range weights {
		w.Module = "_orig_mod." + w.Module
	}
	between := s.pass()
	s.walk(holders.AtExit)
	s.want(s.job().At(between), categoryAndLayer, sums{"parameters _orig_mod.fc": 4, "parameters _orig_mod.head.fc": 4})
}

func TestAWalkBetweenTwoStatesIsNoGrowth(t *testing.T) {
	s := newStage(t)
	load := s.site(inScript)
	s.alloc(load, 4, evidenceOf(stacks.Parameters, "a", ""))
	earlier := s.job()
	s.alloc(load, 2, evidenceOf(stacks.Parameters, "b", ""))
	s.walk(holders.OnGrowth)
	later := s.job()
	for i := range earlier.Accounts {
		earlier.Accounts[i].Process = later.Accounts[i].Process // as in two states of a server
	}
	growth := later.Since(earlier, event.DeviceSpace)
	if s.want(growth, category, sums{"parameters": 2}); len(growth) != 1 {
		t.Errorf("the growth has %d entries, want 1", len(growth))
	}
}

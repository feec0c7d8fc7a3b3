package query_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const notAtWalk = "[not alive when the heap was read]"

func TestExportByHolderHasAFrameForEachPart(t *testing.T) {
	s := newStage(t)
	site, logits := s.site(inScript, "module", "head"), heldBy("history [*] ['logits']")
	logits.DType, logits.Shape = "float32", "2x1024"
	s.alloc(site, 4, logits)
	s.alloc(site, 4, logits)
	s.alloc(site, 4, holders.Holding{Path: holders.Native})
	s.free(s.alloc(site, 4, logits))
	s.walk(holders.AtExit)
	p, err := s.job().Export(query.Selection{At: query.End, By: query.ByHolder})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, sample := range p.Sample {
		var frames []string
		for _, l := range slices.Backward(sample.Location) {
			frames = append(frames, l.Line[0].Function.Name)
		}
		got = append(got, fmt.Sprint(frames, sample.Value[1]/mib, sample.Value[3]/mib, sample.Label["module"], sample.Label["dtype"], sample.Label["shape"]))
	}
	want := []string{
		"[history [*] ['logits']] 8 8 [head] [float32] [2x1024]", "[[held by native code]] 4 4 [head] [] []",
		"[[freed]] 4 0 [head] [] []", "[[cached by PyTorch]] 0 16372 [] [] []",
	}
	if diff := cmp.Diff(want, got); diff != "" || len(p.Comments) > 0 {
		t.Errorf("(-want +got):\n%s%q", diff, p.Comments)
	}
}

// A run that is killed has no walk at its end. Only the blocks that certainly lived at both moments keep their holder.
func TestHoldersOfAnotherMomentAreOnlyThoseOfTheSameBlocks(t *testing.T) {
	s := newStage(t)
	leak, batch, shared := s.site(inScript), s.site(inScript), s.site(inScript)
	s.alloc(leak, 10, heldBy("history [*]"))
	x := s.alloc(batch, 3, heldBy("before"))
	early := s.pass()
	s.free(x)
	x = s.alloc(batch, 3, heldBy("x"))
	s.alloc(leak, 10, heldBy("history [*]"))
	first := s.alloc(shared, 1, heldBy("a"))
	for range 2 {
		s.alloc(shared, 1, heldBy("a"))
		s.alloc(shared, 1, heldBy("b"))
	}
	s.walk(holders.OnGrowth)
	s.free(x, first)
	s.alloc(batch, 3, heldBy("y"))
	s.alloc(leak, 10, heldBy("history [*]"))
	j := s.job()

	end := j.HoldersAt(query.End)
	s.want(end.View, holder, sums{"history[*]": 20, "a": 2, "b": 1, notAtWalk: 10 + 3 + 1})
	if len(end.Notes) != 1 || end.Notes[0].Message != "the holders of 23 MiB in process 7 were read at another moment, 2.5s into the run" {
		t.Errorf("the notes are %q", end.Notes)
	}
	s.want(j.HoldersAt(early).View, holder, sums{"history[*]": 10, notAtWalk: 3})
}

func TestWithoutACensusNoHolderIsNamed(t *testing.T) {
	s := newStage(t)
	s.alloc(s.site(inBackward), 2, heldBy("x"))
	j := s.job()
	s.want(j.HoldersAt(query.End).View, holder, sums{"[heap not read]": 2})
	s.want(j.At(query.End), category, sums{"gradients": 2})
	if j.HasFile(query.HoldersProfile) {
		t.Error("the run has a profile of holders")
	}
}

func TestPartialWalkNearThePeakIsCompletedByOthers(t *testing.T) {
	s := newStage(t)
	weight := s.alloc(s.site(inScript), 5, holders.Holding{Path: holders.Unread})
	forward := s.site(inScript)
	for step := range 2 {
		hidden := s.alloc(forward, 20, heldBy("forward:hidden"))
		if step == 1 {
			s.walk(holders.NearPeak)
		}
		s.free(hidden)
		s.pass()
	}
	weight.Holding = heldBy("model .weight")
	s.walk(holders.AtExit)
	j := s.job()
	// The stage's peak is in the tick that also made the weight, so no walk is known to have seen that block then.
	s.want(j.HoldersAt(query.Moment(s.ticks[0].Time)).View, holder, sums{"model.weight": 5})
	if peak := j.HoldersAt(query.Peak); len(peak.Notes) == 0 || peak.Paths()[0].Path != "forward:hidden" {
		t.Errorf("the peak has %+v, with the notes %q", peak.Paths(), peak.Notes)
	}
}

func TestLargestHoldersAreGroupedAtAUsefulDepth(t *testing.T) {
	s := newStage(t)
	site := s.site(inScript)
	as := func(category, parts string) holders.Holding {
		h := heldBy(parts)
		h.Category = category
		return h
	}
	for _, name := range []string{".q", ".k"} {
		s.alloc(site, 40, as(stacks.Parameters, "trainer .model .layers [*] "+name+" .weight"))
	}
	tied := as(stacks.Parameters, "trainer .model .head .weight")
	tied.FreedBy = 1 // the optimizer has it too
	s.alloc(site, 10, tied)
	s.alloc(site, 30, as(stacks.Optimizer, "trainer .optimizer .state [*] ['exp_avg']"))
	s.alloc(site, 30, as(stacks.Optimizer, "trainer .optimizer .state [*] ['exp_avg_sq']"))
	view := heldBy("history [*] ['logits']")
	view.DType, view.Shape, view.ViewBytes = "float32", "4", 16
	s.alloc(site, 100, view)
	s.alloc(site, 100, view)
	s.alloc(site, 1, heldBy("history [*] ['loss']"))
	s.walk(holders.AtExit)

	var got []string
	largest := s.job().HoldersAt(query.End).Largest()
	for _, h := range largest {
		got = append(got, fmt.Sprintf("%s %d in %d, frees %d, %s %s %d", h.Path, h.Bytes/mib, h.Objects, h.FreesBytes/mib, h.DType, h.Shape, h.ViewBytes))
	}
	want := []string{
		"history[*]['logits'] 200 in 2, frees 200, float32 4 32", "trainer.model 90 in 3, frees 80,   0",
		"trainer.optimizer.state[*] 60 in 2, frees 60,   0", "history[*]['loss'] 1 in 1, frees 1,   0",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if diff := cmp.Diff([]query.Drop{{"trainer", 150 * mib, false}, {"trainer.model", 80 * mib, false}}, largest[1].Drops); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestExportByModuleHasAFrameForEachPart(t *testing.T) {
	s := newStage(t)
	s.alloc(s.site(inScript, event.ModuleLabel, "layers.3.mlp"), 4, heldBy("x"))
	s.alloc(s.site(inScript), 1, heldBy("y"))
	s.want(s.job().At(query.End).Framed(query.ByModule), func(e *query.Entry) string { return fmt.Sprint(e.Path.Lines(9, "")) },
		sums{"[mlp 3 layers]": 4, "[[no module]]": 1})
}

func TestRepeatedLayersAreFolded(t *testing.T) {
	s := newStage(t)
	in := func(module, class string, mebibytes uint64) {
		s.alloc(s.site(inScript, event.ModuleLabel, module, event.ModuleClassLabel, class), mebibytes, heldBy("x"))
	}
	for i := range 3 {
		in(fmt.Sprint("model.layers.", i, ".mlp"), "MLP", 1)
		in(fmt.Sprint("model.layers.", i, ".mlp.up_proj"), "Linear", 10)
		in(fmt.Sprint("model.layers.", i), "Block", 2)
		in(fmt.Sprint("block_", i, "/conv_1"), "Conv2D", 1)
	}
	in("lm_head", "Linear", 50)
	in("0", "Linear", 5)
	in("2", "Linear", 4)
	var got []string
	for _, l := range s.job().At(query.End).ByLayer() {
		got = append(got, fmt.Sprint(l.Path, " ", l.Count, " ", l.Class, " ", l.Bytes/mib))
	}
	want := []string{"lm_head 1 Linear 50", "model.layers.*.mlp 3 MLP 33", "model.layers.* 3 Block 6", "0 1 Linear 5", "2 1 Linear 4", "block_*/conv_1 3 Conv2D 3"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestBestDropIsOneThatAProgramCanMake(t *testing.T) {
	for want, drops := range map[string][]query.Drop{
		"history[*]['logits']": {{"history", 12, false}, {"history[*]", 12, false}, {"history[*]['logits']", 10, false}},
		"total":                {{"total", 10, false}, {"total.grad_fn", 10, false}, {"total.grad_fn{saved for backward}", 10, false}},
		"model":                {{"model", 50, false}, {"model.tied", 0, false}},
		"cache.a":              {{"cache", 0, false}, {"cache.a", 10, false}},
	} {
		if got := (&query.Holder{Bytes: 10, Drops: drops}).BestDrop().Path; got != want {
			t.Errorf("the best drop is %s, want %s", got, want)
		}
	}
}

// The weights of a mixture of experts have one stack and one size, and each has its own layer. The time for each
// must not grow with their number.
func BenchmarkHoldersOfManyExperts(b *testing.B) {
	for _, experts := range []int{1_500, 15_000} {
		b.Run(fmt.Sprint(experts), func(b *testing.B) {
			s := newStage(b)
			site := s.site(inMove)
			for i := range experts {
				h := heldBy("model .experts [*] .weight")
				h.Category, h.Module = stacks.Parameters, fmt.Sprint("experts.", i)
				s.alloc(site, 1, h)
			}
			s.walk(holders.AtExit)
			for j := s.job(); b.Loop(); {
				j.HoldersAt(query.End)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*experts), "ns/expert")
		})
	}
}

func TestBestDropFreesSomeOfTheHolder(t *testing.T) {
	s := newStage(t)
	weight := heldBy("model .fc .weight")
	weight.Category, weight.FreedBy = stacks.Parameters, 0 // an optimizer has it too
	s.alloc(s.site(inScript), 10, weight)
	s.alloc(s.site(inScript), 50, heldBy("model .fc .outputs [*]"))
	s.walk(holders.AtExit)
	got := map[string]int64{}
	for _, h := range s.job().HoldersAt(query.End).Largest() {
		got[h.Path] = h.BestDrop().FreesBytes / mib
	}
	if diff := cmp.Diff(map[string]int64{"model.fc.weight": 0, "model.fc.outputs[*]": 50}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

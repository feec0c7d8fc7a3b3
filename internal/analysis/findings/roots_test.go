package findings_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/model/event"
	"github.com/vramprof/vramprof/internal/model/holders"
)

func leaksOutputs(size int) func(*script) {
	return func(s *script) {
		for n := s.build("model", 64*mib); ; {
			n.trainFor(1, 256*mib)
			s.tensor(s.at("head", "Linear.forward@torch/nn/modules/linear.py", inModule, "step"), size, heldBy("history", "[*]"))
			s.drop(s.tensor(s.at("head", inBackward, inModule, "step", "backward"), kib, holders.Holding{Path: holders.Native}))
		}
	}
}

func evaluatesWithAutograd(s *script) {
	s.build("model", 256*mib).withAdam().trainFor(5, gib).eval().forward("check", 8*gib)
}

func rebuilds(s *script) {
	s.build("best", 5*gib)
	s.drop(s.tensor(s.at("0", inModule, "step"), mib, heldBy("out")))
	s.wait(0.1)
	s.build("model", 5*gib)
}

func withoutHolders(run func(*script)) func(*script) {
	return func(s *script) {
		s.noHolders = true
		run(s)
	}
}

var rootCases = []struct {
	name string
	root findings.RootCause
	// message is a pattern, and holder is the start of the path of the cause's first holder.
	message, holder string
	run             func(*script)
}{
	{"leak", findings.RootLeak, `^The cause is a leak, which has 9\d% of the card`, "history", leaksOutputs(128 * mib)},
	{"leak_in_two_steps", findings.RootLeak, `6.0 GiB`, "history", leaksOutputs(3 * gib)},
	{"leak_in_two_steps_without_holders", findings.RootLeak, ``, "", withoutHolders(leaksOutputs(3 * gib))},
	{"graphs_of_three_batches", findings.RootLeak, ``, "total", func(s *script) {
		for n := s.build("model", 64*mib).eval(); ; {
			keep(n.forward("check", 2*gib), "total", ".grad_fn", "{saved for backward}")
		}
	}},
	{"small_leak_that_tips_a_step_over", findings.RootLeak, ``, "history", func(s *script) {
		for n := s.build("model", 64*mib); ; {
			n.trainFor(1, 7*gib).tensor(s.at("", "log"), 16*mib, heldBy("history", "[*]"))
		}
	}},
	{"tiny_leak_beside_a_large_batch", findings.RootWorkingSet, ``, "{local input", func(s *script) {
		n := s.build("model", 64*mib)
		for range 50 {
			n.trainFor(1, gib).tensor(s.at("", "log"), mib, heldBy("history", "[*]"))
		}
		n.trainFor(1, 12*gib)
	}},
	{"leak_inside_the_driver", findings.RootLeak, `driver's figure`, "", func(s *script) {
		n := s.build("model", 64*mib)
		for {
			s.used += 64 * mib
			s.measure(contextBytes + s.used)
			n.trainFor(1, gib)
		}
	}},
	{"garbage", findings.RootGarbage, `reference cycles`, "[garbage]", func(s *script) {
		for {
			s.tensor(s.at("", "step"), 64*mib, heldBy(string(holders.Garbage), "{Job}", ".result"))
			s.wait(0.002)
		}
	}},
	{"old_model", findings.RootStale, `5.0 GiB. It is held by best`, "best", rebuilds},
	{"old_model_without_holders", findings.RootStale, `5.0 GiB`, "", withoutHolders(rebuilds)},
	{"old_model_while_the_new_one_trains", findings.RootStale, ``, "best", func(s *script) {
		s.build("best", 3*gib).trainFor(3, mib)
		s.build("model", 3*gib).trainFor(3, mib)
	}},
	{"old_model_that_was_freed", findings.RootModelState, ``, "", withoutHolders(func(s *script) {
		s.build("model", 4*gib)
		s.drop(s.tensor(s.at("0", inModule, "step"), mib, heldBy("out")))
		s.wait(0.1)
		s.drop(slices.Clone(s.live)...)
		s.build("teacher", 4*gib)
		s.build("student", 4*gib)
	})},
	{"two_models_made_together", findings.RootModelState, `at least 8.\d+ GiB, and were still being loaded`, "teacher", func(s *script) {
		s.build("teacher", 5*gib)
		s.build("student", 5*gib)
	}},
	{"saved_exception", findings.RootStale, `earlier exception`, "errors", func(s *script) {
		s.tensor(s.at("", "parse"), 5*gib, heldBy("errors", "[*]", ".__traceback__", "{local table in parse}"))
		s.build("model", 64*mib).trainFor(1, 4*gib)
	}},
	{"previous_graph", findings.RootStale, `previous step`, "loss", func(s *script) {
		n := s.build("model", 64*mib)
		n.forward("step", 5*gib)
		n.forward("step", 5*gib)
	}},
	{"evaluation_after_training", findings.RootNoBackward, `eval mode`, "{local input", evaluatesWithAutograd},
	{"inference", findings.RootNoBackward, ``, "{local input", func(s *script) { s.build("model", gib).eval().forward("main", 12*gib) }},
	{"inference_of_a_model_too_large_to_train", findings.RootNoBackward, ``, "", func(s *script) { s.build("model", 5*gib).eval().forward("main", 6*gib) }},
	{"line_that_trains_and_is_now_in_eval_mode", "", `may or may not follow`, "", func(s *script) {
		s.build("model", 64*mib).eval().withAdam().trainFor(3, gib).trainFor(1, 12*gib)
	}},
	{"first_step_of_training_in_eval_mode", findings.RootWorkingSet, ``, "", func(s *script) {
		s.build("model", 64*mib).eval().withAdam().train("train_epoch", 12*gib)
	}},
	{"training_whose_name_has_eval_inside_a_word", findings.RootWorkingSet, ``, "", func(s *script) {
		s.build("model", 64*mib).eval().withAdam().train("train_retrieval", 12*gib)
	}},
	{"function_that_trains_and_evaluates", "", `may or may not follow`, "", func(s *script) {
		s.build("model", 64*mib).eval().withAdam().train("train_and_evaluate", 12*gib)
	}},
	{"first_pass_in_eval_mode_with_an_optimizer", "", `cannot tell.*may or may not follow`, "", func(s *script) {
		s.build("model", 64*mib).eval().withAdam().train("main", 12*gib)
	}},
	{"trained_with_a_part_in_eval_mode", findings.RootWorkingSet, ``, "", func(s *script) {
		n := s.build("model", 64*mib).eval()
		n.weights[7].Eval = false
		n.train("main", 12*gib)
	}},
	{"state_that_fails_in_the_optimizer", findings.RootModelState, `About 12 GiB is needed at any batch size`, "model", func(s *script) {
		s.build("model", 3*gib).withAdam().trainFor(1, 8*mib)
	}},
	{"state_that_fails_in_the_backward_pass", findings.RootModelState, `About 20 GiB`, "model", func(s *script) {
		s.build("model", 5*gib).withAdam().trainFor(1, 8*mib)
	}},
	{"state_that_fails_in_the_forward_pass", findings.RootModelState, `About 20 GiB`, "model", func(s *script) {
		s.build("model", 5*gib).withAdam().trainFor(1, 4*gib)
	}},
	{"state_without_holders", findings.RootModelState, `About 12 GiB`, "", withoutHolders(func(s *script) {
		s.build("model", 3*gib).withAdam().trainFor(1, 8*mib)
	})},
	{"gradients_without_holders", findings.RootModelState, `At least 8.\d GiB`, "", withoutHolders(func(s *script) {
		s.build("model", 5*gib).trainFor(1, 8*mib)
	})},
	{"growth_without_holders", findings.RootLeak, `may also be garbage`, "", withoutHolders(func(s *script) {
		for {
			s.tensor(s.at("", "step"), 64*mib, holders.Holding{})
		}
	})},
	{"large_batch_without_holders", findings.RootWorkingSet, `Without holders`, "", withoutHolders(func(s *script) {
		s.build("model", 64*mib).trainFor(3, gib).trainFor(1, 12*gib)
	})},
	{"state_beside_a_neighbour", findings.RootModelState, ``, "", func(s *script) {
		s.others = 2 * gib
		s.build("model", 3*gib).withAdam().trainFor(1, 8*mib)
	}},
	{"state_that_would_fit_alone", findings.RootOtherProcess, ``, "", func(s *script) {
		s.others = 3 * gib
		s.build("model", 1536*mib).withAdam().trainFor(1, 8*mib)
	}},
	{"large_batch_beside_a_small_neighbour", findings.RootWorkingSet, ``, "", func(s *script) {
		s.others = gib
		s.build("model", 64*mib).trainFor(1, 20*gib)
	}},
	{"neighbour_that_arrives_later", findings.RootOtherProcess, ``, "", func(s *script) {
		n := s.build("model", 64*mib).trainFor(5, 7*gib)
		s.others = gib
		n.trainFor(1, 7*gib)
	}},
	{"request_larger_than_the_card", findings.RootWorkingSet, `more than the whole card. Most of that is one request`, "", func(s *script) {
		s.others = 5 * gib
		s.tensor(s.at("", "pairs"), 64*gib, heldBy("distances"))
	}},
}

func TestRootCauses(t *testing.T) {
	t.Parallel()
	for _, c := range rootCases {
		t.Run(c.name, func(t *testing.T) {
			for _, length := range lengths {
				f := failureOf(t, runScript(t, length, c.run))
				e := f.Evidence
				if e.RootCause != c.root || !regexp.MustCompile(c.message).MatchString(f.What) || strings.Contains(f.What, "fragmentation") {
					t.Fatalf("over %v: got %q: %s", length, e.RootCause, f.What)
				}
				if c.holder != "" && (len(f.Root.Holders) == 0 || !strings.HasPrefix(f.Root.Holders[0].Path, c.holder)) {
					t.Errorf("over %v: got the holders %+v, want %s", length, f.Root.Holders, c.holder)
				}
				if len(f.Advice) == 0 || e.Survived || e.RootShare != min(float64(e.RootBytes)/(8*gib), 1) {
					t.Errorf("over %v: got %+v and %+v", length, e, f.Advice)
				}
			}
		})
	}
}

func TestTrivialCacheIsNoSecondFinding(t *testing.T) {
	all := findings.Find(record(t, time.Minute, 0, func(p *program) {
		for range 20 {
			p.arena(20*mib, "pin", 10*mib)
		}
		p.train(116, 1, func(int) { p.arena(64*mib, "keep", 64*mib) })
		p.measure(7824*mib + 360*mib)
		p.occupy(0)
		p.fail(allocators.PyTorch, "keep", 64*mib)
	}), findings.All)

	findings.ByUrgency(all)
	if e := all[0].Evidence; e.Cause != "fragmentation" || e.RootCause != findings.RootLeak || strings.Contains(all[0].What, "fragmentation") {
		t.Errorf("got %+v: %s", e, all[0].What)
	}
	if all[1].Kind != findings.Leak || !all[1].IsRoot || slices.ContainsFunc(all, func(f findings.Finding) bool { return f.Kind == findings.Fragmentation }) {
		t.Errorf("got %+v, want the leak as the root and no fragmentation", all[1:])
	}
}

func TestFailureThatWasCaught(t *testing.T) {
	f := failureOf(t, record(t, time.Minute, 0, func(p *program) {
		p.work()
		p.fail(allocators.CUDA, "probe", 64*gib)
		p.work() // in the same tick
	}))
	if !f.Evidence.Survived || !strings.Contains(f.What, "caught the error and went on") {
		t.Errorf("got %+v: %s", f.Evidence, f.What)
	}
}

func TestHowARunEndedAfterAFailure(t *testing.T) {
	for name, c := range map[string]struct {
		laterBlocks, status int
		survived, fatal     bool
	}{
		"died":                     {0, 1, false, true},
		"was interrupted":          {0, 130, false, false},
		"cleaned up and died":      {3, 1, false, false},
		"failed for another cause": {200, 1, true, false},
		"succeeded":                {3, 0, true, false},
	} {
		r := record(t, time.Minute, 0, func(p *program) {
			p.work()
			p.fail(allocators.CUDA, "probe", 64*gib)
			p.wait(0.1)
			for range c.laterBlocks {
				p.free(p.alloc("later", mib))
			}
		})
		r.Exit = &recording.Exit{Status: c.status}
		if e := failureOf(t, r).Evidence; e.Survived != c.survived || e.Fatal != c.fatal {
			t.Errorf("a program that %s has the evidence %+v", name, e)
		}
	}
}

// limited fails in an allocator that has taken 2 GiB, without a request for an arena.
func limited(t *testing.T, allocator allocators.ID, file string, settings allocators.Settings) findings.Finding {
	t.Helper()
	r := runScript(t, time.Minute, func(s *script) {
		s.noHolders = true
		s.fill(2*gib, 0)
		origin := s.at("", "zeros@"+file, "main")
		origin.Allocator = allocator
		s.emit(event.Event{Op: event.Fail, Origin: origin, Size: gib, Code: event.OutOfMemory})
	})
	r.OOM.Free, r.Settings = new(int64(5*gib)), map[*event.Process]allocators.Settings{r.OOM.Process: settings}
	return failureOf(t, r)
}

func TestLimitNamesOnlyWhatIsSet(t *testing.T) {
	for _, c := range []struct {
		allocator    allocators.ID
		file, advice string
		settings     allocators.Settings
	}{
		{allocators.PyTorch, "torch/a.py", "Look for a call of torch.cuda.set_per_process", nil},
		{allocators.PyTorch, "torch/a.py", "per_process_memory_fraction set to 0.25", allocators.Settings{"per_process_memory_fraction": "0.25"}},
		{allocators.BFC, "jax/a.py", "By default, JAX", allocators.Settings{}},
		{allocators.BFC, "jax/a.py", "XLA_CLIENT_MEM_FRACTION set to .25", allocators.Settings{"XLA_CLIENT_MEM_FRACTION": ".25"}},
		{allocators.BFC, "tensorflow/a.py", "memory_limit", allocators.Settings{"XLA_CLIENT_MEM_FRACTION": ".25"}},
		{allocators.CuPy, "cupy/a.py", "CUPY_GPU_MEMORY_LIMIT set to 25%", allocators.Settings{"CUPY_GPU_MEMORY_LIMIT": "25%"}},
	} {
		if f := limited(t, c.allocator, c.file, c.settings); f.Evidence.RootCause != findings.RootLimit || !strings.Contains(f.BestAdvice(), c.advice) {
			t.Errorf("%s with %v: got %s", c.file, c.settings, f.Message())
		}
	}
}

// Each row has a run that leaves a question open, and the run that the advice asks for.
func TestFollowingAdviceSettlesAFailure(t *testing.T) {
	ofScript := func(run func(*script), change func(*recording.Recording)) func() *recording.Recording {
		return func() *recording.Recording {
			r := runScript(t, time.Minute, run)
			change(r)
			return r
		}
	}
	asItIs := func(*recording.Recording) {}
	fillsPool := func(s *script) {
		s.noHolders = true
		s.arena(7*gib, "batch", 7*gib)
		s.measure(7*gib + contextBytes)
		s.occupy(0)
		s.fail(allocators.PyTorch, "batch", 2*gib)
	}
	keepsResults := func(size int) func(*script) {
		return withoutHolders(func(s *script) {
			for {
				s.work()
				s.tensor(s.at("", "solve"), size, holders.Holding{})
				s.wait(0.01)
			}
		})
	}
	crowded := func(s *script) {
		s.others = 6 * gib
		s.build("model", gib).trainFor(1, 2*gib)
	}
	for code, runs := range map[string][2]func() *recording.Recording{
		"read_holders": {ofScript(withoutHolders(evaluatesWithAutograd), asItIs), ofScript(evaluatesWithAutograd, asItIs)},
		"run_lossless": {
			ofScript(leaksOutputs(128*mib), func(r *recording.Recording) { r.Status.Lost = 1 }), ofScript(leaksOutputs(128*mib), asItIs),
		},
		"trace_from_start": {ofScript(func(s *script) {
			s.noHolders, s.status.Attached = true, true
			s.emit(event.Event{Op: event.Attach})
			s.measure(7 * gib)
			s.occupy(0)
			s.fail(allocators.PyTorch, "batch", 2*gib)
		}, asItIs), ofScript(fillsPool, asItIs)},
		"run_with_smaller_steps": {ofScript(keepsResults(3*gib), asItIs), ofScript(keepsResults(256*mib), asItIs)},
		"compare_with_pool":      {ofScript(fillsPool, func(r *recording.Recording) { r.OOM.HiddenPool = true }), ofScript(fillsPool, asItIs)},
		"check_nvidia_smi":       {ofScript(crowded, func(r *recording.Recording) { r.OOM.Others = -1 }), ofScript(crowded, asItIs)},
	} {
		before, after := failureOf(t, runs[0]()), failureOf(t, runs[1]())
		isGiven := slices.ContainsFunc(before.Advice, func(a findings.Advice) bool { return a.Code == code })
		if !isGiven || before.Evidence.RootCause != "" || !strings.HasPrefix(before.What, "vramprof cannot tell") || after.Evidence.RootCause == "" {
			t.Errorf("%s: got %q with %+v, and then %q", code, before.What, before.Advice, after.What)
		}
	}
}

func TestWhatMattersMostLeads(t *testing.T) {
	type list = []findings.Finding
	of := func(kind findings.Kind, size int64) findings.Finding {
		return findings.Finding{Kind: kind, Bytes: size}
	}
	failure := func(root findings.RootCause, survived bool) findings.Finding {
		return findings.Finding{Kind: findings.OOM, Evidence: findings.Evidence{RootCause: root, Survived: survived}}
	}
	// The first of each pair leads.
	for _, pair := range []list{
		{of(findings.Fragmentation, 3*gib), of(findings.Leak, 80*mib)},
		{of(findings.Leak, gib), of(findings.Fragmentation, 3*gib)},
		{of(findings.StrayContext, 256*mib), of(findings.Leak, mib)},
		{of(findings.StrayContext, 256*mib), of(findings.HeldAtExit, 4*gib)},
		{of(findings.Leak, kib), of(findings.FreedLate, 50*mib)},
		{of(findings.CacheGrowth, 4*gib), of(findings.ObjectLeak, 0)},
		{failure(findings.RootWorkingSet, false), of(findings.Leak, 20*gib)},
		{failure(findings.RootLeak, true), of(findings.Leak, 20*gib)},
		{failure(findings.RootWorkingSet, true), of(findings.Leak, kib)},
		{of(findings.Leak, gib), failure(findings.RootWorkingSet, true)},
	} {
		for _, all := range []list{{pair[0], pair[1]}, {pair[1], pair[0]}} {
			if findings.ByUrgency(all); all[0].Kind != pair[0].Kind {
				t.Errorf("%+v leads %+v", pair[1], pair[0])
			}
		}
	}
}

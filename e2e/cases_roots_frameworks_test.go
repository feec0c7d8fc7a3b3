//go:build frameworks

package e2e

// rootHas compares the root cause's bytes with a multiple of a figure that the program printed, and checks its first holder.
func rootHas(times int64, figure, holder string) func(*result, document) {
	return func(r *result, d document) {
		r.t.Helper()
		if d.Answer == nil || len(d.Answer.Root.Holders) == 0 {
			r.t.Fatalf("the root cause has no holders: %+v", d.Answer)
		}
		wantNear(r, "the root cause", d.Answer.Evidence.RootBytes, times*r.printed(figure))
		wantMatches(r.t, "the root cause's holder", d.Answer.Root.Holders[0].Path, holder)
	}
}

// A failure of another cause must not speak of the cache, or of a batch that is not the cost.
var (
	blamesCache        = []string{`fragmentation`, `expandable_segments`}
	blamesCacheOrBatch = append([]string{`Reduce the batch`}, blamesCache...)
)

func staleCase(way, holder, cure string) knownCase {
	return knownCase{
		command: "finished_work.py " + way, capacity: "2G", kind: "oom", root: "stale",
		notOnScreen: blamesCacheOrBatch, check: rootHas(1, "kept", holder), cures: []string{cure},
	}
}

func init() {
	addCases(
		knownCase{
			command: "oom_from_leak.py", capacity: "24G", kind: "oom", root: "leak", atLine: true,
			screen: []string{`The cause is a leak, which has [78]\d% of the card`, `(1[89]|2\d)[.\d]* GiB history\[\*\]`}, notOnScreen: blamesCacheOrBatch,
			check: rootHas(1, "kept", `^history\[\*\]$`), cures: []string{"move_to_cpu"},
		},
		knownCase{
			command: "summed_loss_keeps_graphs.py", capacity: "2G", kind: "oom", root: "leak", atLine: true,
			screen: []string{`graph stays alive in total`}, notOnScreen: blamesCacheOrBatch,
			check: rootHas(1, "kept", `^total\.grad_fn`), cures: []string{"detach_graph"},
		},
		knownCase{
			command: "leak_in_few_steps.py", capacity: "2G", kind: "oom", root: "leak", atLine: true,
			screen: []string{`seen\[\*\]`}, notOnScreen: blamesCacheOrBatch, cures: []string{"keep_less_of_each_step"},
		},
		knownCase{
			command: "cycle_garbage_fills_card.py", capacity: "4G", kind: "oom", root: "garbage", atLine: true,
			screen: []string{`gc\.collect\(\)`}, notOnScreen: blamesCacheOrBatch,
			check: rootHas(1, "garbage", `^\[garbage\]\{Pending\}`), cures: []string{"break_cycle"},
		},

		knownCase{
			command: "lru_cache_keeps_model.py", capacity: "3G", kind: "oom", root: "stale", atLine: true,
			screen: []string{`An old model`, `The lru_cache of Agent\.examples holds it`}, notOnScreen: blamesCacheOrBatch,
			check: rootHas(1, "kept", `^Agent\.examples`), cures: []string{"clear_lru_cache"},
		},
		staleCase("saved_exception", `errors.*__traceback__`, "drop_exception"),
		staleCase("except_block", `exception being handled`, "retry_outside_except"),
		staleCase("old_model", `local first`, "delete_old_model"),
		staleCase("checkpoint", `local state`, "load_checkpoint_to_cpu"),
		staleCase("previous_output", `local scores`, "delete_previous_output"),

		knownCase{
			command: "oom_cases.py nograd 12", capacity: "12G", kind: "oom", root: "no_backward",
			screen: []string{`evaluate oom_cases\.py:\d+`, `torch\.no_grad\(\)`}, notOnScreen: blamesCacheOrBatch, cures: []string{"no_grad"},
		},
		knownCase{command: "eval_mode.py phases", capacity: "2G", kind: "oom", root: "no_backward", atLine: true},
		knownCase{
			command: "keras_runs_out.py search", environment: "tensorflow222", capacity: "8G", kind: "oom", root: "stale",
			screen: []string{`An old model`}, notOnScreen: []string{`memory_limit`},
		},
		knownCase{command: "keras_runs_out.py batch", environment: "tensorflow222", capacity: "8G", kind: "oom", root: "working_set", cures: []string{"smaller_batch"}},
		knownCase{
			command: "trainer_gathers_logits.py", capacity: "512M", kind: "oom", root: "leak",
			screen: []string{`eval_accumulation_steps`}, cures: []string{"move_to_cpu"},
		},
		knownCase{command: "eval_mode.py teacher", capacity: "2G", kind: "oom", root: "no_backward", atLine: true},
		knownCase{
			command: "graphs_of_many_passes.py decoding", capacity: "2G", kind: "oom", root: "leak", atLine: true,
			screen: []string{`What to do: The model is in eval mode`}, cures: []string{"no_grad"},
		},
		knownCase{
			command: "graphs_of_many_passes.py later", capacity: "2G", kind: "oom", root: "working_set", atLine: true,
			screen: []string{`The autograd graphs of \d+ passes`}, notOnScreen: []string{`leak`}, cures: []string{"backward_sooner"},
		},
		knownCase{command: "graphs_of_many_passes.py first", capacity: "2G", kind: "oom", screen: []string{`cannot tell`, `Call backward\(\) after fewer`}},
		knownCase{command: "eval_mode.py frozen", capacity: "2G", kind: "oom", root: "working_set", atLine: true, notOnScreen: []string{`no_grad`}},

		knownCase{
			command: "oom_cases.py optimizer 1", capacity: "12G", kind: "oom", root: "model_state",
			screen: []string{`About 19 GiB is needed at any batch size`}, notOnScreen: append([]string{`leak`}, blamesCacheOrBatch...),
			check: rootHas(4, "weights", `^model$`), cures: []string{"leaner_optimizer"},
		},
		knownCase{
			command: "oom_cases.py backward 6", capacity: "11G", kind: "oom", root: "working_set", atLine: true,
			notOnScreen: append([]string{`leak`, `no_grad`}, blamesCache...), cures: []string{"smaller_batch"},
		},
		knownCase{
			command: "batch_size_finder.py", capacity: "2G", kind: "oom", root: "working_set", atLine: true,
			screen: []string{`The program caught the error and went on`},
		},

		knownCase{
			command: "memory_fraction.py", capacity: "4G", kind: "oom", root: "limit", atLine: true,
			screen: []string{`would take no more, although 2\.\d+ GiB was free`, `set_per_process_memory_fraction`}, cures: []string{"raise_limit"},
		},
		knownCase{
			command: "pins_too_much.py", capacity: "2G", kind: "oom", atLine: true,
			screen: []string{`pinned host memory`}, cures: []string{"pin_less_memory"},
		},
	)
}

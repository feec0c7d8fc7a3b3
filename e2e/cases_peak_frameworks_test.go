//go:build frameworks

package e2e

func init() {
	addCases(
		knownCase{
			command: "foreach_optimizer_peak.py", capacity: "8G", atLine: true,
			screen:      []string{`The peak came in the optimizer's step`, `1\.0 GiB of it is temporaries of step\(\)`, `foreach=False`},
			notOnScreen: []string{`gc\.collect`, `batch size`},
			cures:       []string{"no_foreach"}, checkCure: wantLowerPeak,
		},
		knownCase{
			command: "foreach_optimizer_peak.py", capacity: "5G", kind: "oom", root: "model_state",
			screen: []string{`foreach=False`}, notOnScreen: []string{`(Reduce the|smaller) batch`},
			check: adviceIs("no_foreach", "leaner_optimizer", "half_precision_weights", "freeze_weights", "smaller_model"),
		},
		knownCase{
			command: "jax_state_not_donated.py", environment: "jax012", capacity: "8G", atLine: true,
			screen: []string{`in the jitted function update`, `old and the new state are both alive, 256 MiB each`, `donate_argnums`},
			cures:  []string{"donate_arguments"}, checkCure: wantLowerPeak,
		},
		knownCase{
			command: "jax_which_op.py", environment: "jax012", capacity: "8G", atLine: true,
			screen: []string{`2\.0 GiB of it is the temporary buffer of the jitted step`},
			check: func(r *result, d document) {
				wantNear(r, "the temporaries", d.Devices[0].Peak.Categories["temporaries"], r.printed("temporary"))
			},
		},
		knownCase{
			command: "keras_fit_uploads_dataset.py", environment: "tensorflow222", capacity: "1536M", kind: "oom", root: "working_set", atLine: true,
			screen: []string{`whole data set`, `batch size does not matter`}, notOnScreen: []string{`Reduce the batch`},
			cures: []string{"data_on_cpu"},
		},
		knownCase{
			command: "keras_named_model.py recommender", environment: "tensorflow222", capacity: "8G",
			screen: []string{`The peak came in a backward pass`, `1\.0\d? GiB of it is activations, mostly of the layer wide`},
			check:  adviceIs(),
		},

		knownCase{
			command: "too_large.py state", capacity: "5G", kind: "oom", root: "model_state",
			check: adviceIs("leaner_optimizer", "half_precision_weights", "freeze_weights", "smaller_model"),
			cures: []string{"leaner_optimizer", "half_precision_weights", "freeze_weights", "smaller_model"},
			checkCure: func(_, after *result, followed advice) {
				const needed = 4 * 24 * 4096 * 4097 * 4 // weights, gradients and two moments of 24 layers
				if followed.SavesBytes > 0 {
					wantNear(after, "the saving of "+followed.Code, followed.SavesBytes, needed-after.printed("peak"))
				}
			},
		},
		knownCase{
			command: "too_large.py batch", capacity: "2560M", kind: "oom", root: "working_set",
			check: adviceIs("smaller_batch", "activation_checkpointing", "mixed_precision"),
			cures: []string{"smaller_batch", "activation_checkpointing", "mixed_precision"},
		},
		knownCase{
			command: "too_large.py scores", capacity: "4G", kind: "oom", root: "working_set",
			check: adviceIs("fused_attention", "smaller_batch", "activation_checkpointing"), cures: []string{"fused_attention"},
		},
		knownCase{
			command: "too_large.py single", capacity: "6G", kind: "oom", root: "working_set",
			check: adviceIs("smaller_inputs"), cures: []string{"smaller_inputs"},
		},
		knownCase{command: "too_large.py tokens", capacity: "3G", kind: "oom", root: "working_set", cures: []string{"fewer_tokens"}},
		knownCase{
			command: "too_large.py pairs", capacity: "3G", kind: "oom", root: "working_set",
			check: adviceIs("smaller_pieces"), cures: []string{"smaller_pieces"},
		},
		knownCase{command: "too_large.py data", capacity: "2G", kind: "oom", root: "working_set", cures: []string{"data_on_cpu"}},
	)
}

// adviceIs also shows what is not advised, such as a setting that is on.
func adviceIs(codes ...string) func(*result, document) {
	return func(r *result, d document) {
		r.t.Helper()
		var got []string
		for _, a := range d.advice() {
			got = append(got, a.Code)
		}
		r.job.wantEqual("the advice", got, codes)
	}
}

func wantLowerPeak(before, after *result, followed advice) {
	after.t.Helper()
	wantNear(after, "the saving of "+followed.Code, followed.SavesBytes, before.printed("peak")-after.printed("peak"))
	adviceIs()(after, after.document())
}

// wantNear allows a tenth.
func wantNear(r *result, what string, got, want int64) {
	r.t.Helper()
	if 10*max(got-want, want-got) > want {
		r.t.Errorf("%s is %d, want about %d", what, got, want)
	}
}

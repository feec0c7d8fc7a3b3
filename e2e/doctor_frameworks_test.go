//go:build frameworks

package e2e

import (
	"slices"
	"testing"
)

func TestDoctorsTrialOfWheels(t *testing.T) {
	t.Parallel()
	for environment, c := range map[string]struct{ name, prelude string }{
		"torch216":      {"PyTorch", ""},
		"tensorflow218": {"TensorFlow", ""},
		"jax012":        {"JAX", "from jax._src import hardware_utils as h; h.has_visible_nvidia_gpu = lambda: True"},
		"cupy143":       {"CuPy", contents(workload(t, "simulated_bindings.py"))},
	} {
		t.Run(environment, func(t *testing.T) {
			t.Parallel()
			j := newJob(t, shimSource)
			j.write("site/sitecustomize.py", c.prelude)
			j.setenv("PYTHONPATH", j.path("site"))
			words := slices.Concat(j.inEnvironment(environment, vramprof()), []string{"doctor", "--trial"})
			report, _ := j.command(words...).CombinedOutput()
			wantMatches(t, "the report", string(report), `ok +`+c.name+` +arrays are tracked`, `ok +`+c.name+` +in a trial, .* both counted`)
		})
	}
}

//go:build frameworks

package e2e

import (
	"slices"
	"testing"
)

// The walk is the same for both sources, so each build gets one of them.
func TestHoldersOfOtherFrameworks(t *testing.T) {
	t.Parallel()
	for _, build := range []struct {
		environment, script string
		source              source
		kinds               int
	}{
		{"cupy143", "cupy_holders.py", shimSource, 13},
		{"cupy142", "cupy_holders.py", ebpfSource, 13},
		{"cupy136", "cupy_holders.py", shimSource, 13},
		{"jax012", "jax_holders.py", shimSource, 10},
		{"tensorflow222", "tensorflow_holders.py", shimSource, 12},
		{"tensorflow218", "tensorflow_holders.py", ebpfSource, 12},
	} {
		t.Run(build.environment, func(t *testing.T) {
			onSource(t, build.source, func(t *testing.T, j *job) {
				var python []string
				if slices.Contains([]string{"cupy142", "cupy136"}, build.environment) {
					python = j.withoutToolkit(build.environment)
				} else {
					python = j.inEnvironment(build.environment, "python")
				}
				c, expressions := checkHolders(t, j, append(python, workload(t, build.script), "exit", countersFile))
				if len(c.Kinds) != build.kinds || expressions < build.kinds-2 {
					t.Errorf("%d kinds and %d expressions were checked, want %d kinds", len(c.Kinds), expressions, build.kinds)
				}
			})
		})
	}
}

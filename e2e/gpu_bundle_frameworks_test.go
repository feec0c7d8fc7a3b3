//go:build frameworks

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// newBundleJobIn prepares a machine whose python3 is an environment's, on the
// simulator. after is a shell command that runs when Python has succeeded.
func newBundleJobIn(t *testing.T, environment, after string) *job {
	t.Helper()
	python := fmt.Sprintf(`'%s' python "$@"`, strings.Join(onSimulator(t, environment), "' '"))
	if after == "" {
		return newBundleJob(t, "exec "+python)
	}
	return newBundleJob(t, python+" && "+after)
}

func wantBothSourcesPass(t *testing.T, results, check string, lines ...string) {
	t.Helper()
	for _, s := range sources {
		for _, line := range lines {
			wantMatches(t, "the results", results, `PASS `+check+`/`+s.name+` .*\n( .*\n)*? +`+line)
		}
	}
}

const agreesWithSMI = `nvidia-smi has \S+ MiB for the process`

func TestBundleAsItIsBuilt(t *testing.T) {
	t.Parallel()
	needEBPF(t)
	testenv.CondaEnv(t, "cuda12")
	j := newBundleJobIn(t, "torch216", "")
	build := []string{"-s", "-C", repository, "gpu-bundle", "GPU_BUNDLE=" + j.path("built")}
	if err := execute("make", append(build, "GPU_BUNDLE_LIMIT=1000000")...); err == nil || !strings.Contains(err.Error(), "must stay under") {
		t.Errorf("a bundle that is too large gives the error %v", err)
	}
	must(t, execute("make", build...))
	must(t, os.Rename(j.path("built"), j.path("moved")))

	// The budget is long because the machine may be busy with other tests.
	results := j.runBundle(0, j.path("moved", "run"), "-budget", "1h", "-only", "llama|full-card|jax|graph|step-time|^cases", "-cases", "^TestOutOfMemory$")
	wantBothSourcesPass(t, results, "llama", agreesWithSMI, `equal to PyTorch \S+: used .*, reserved .*, peak `)
	wantBothSourcesPass(t, results, "full-card", agreesWithSMI, `equal to PyTorch .*: request 256.00 MiB, used .*, reserved `, `free: `, `cause "capacity"`)
	wantBothSourcesPass(t, results, "cuda-graph", agreesWithSMI, `equal to PyTorch `)
	wantBothSourcesPass(t, results, "step-time", `median \S+ ms \([+-][\d.]+%\)`)
	wantMatches(t, "the results", results, `SKIP jax/shim .*\n.*No module named 'jax'`, `PASS cases .*\n +2 passed`)
}

// Triton asks for an attribute of its pointers that the simulator lacks, so its launches are left
// out. Inductor and Triton still compile and load the kernels.
const withoutLaunches = `from torch._inductor.runtime import static_triton_launcher as launcher
launcher.StaticallyLaunchedTritonKernel.run = lambda *arguments, **options: None
`

func TestBundleWithTorchCompile(t *testing.T) {
	t.Parallel()
	needEBPF(t)
	j := newBundleJobIn(t, "torch216", "")
	j.write("site/sitecustomize.py", withoutLaunches)
	j.setenv("PYTHONPATH", j.path("site"))
	results := j.runBundle(0, j.linkBundle(), "-only", "torch-compile")
	wantBothSourcesPass(t, results, "torch-compile", agreesWithSMI, `equal to PyTorch `)
}

func TestBundleWithJAXAndCuPy(t *testing.T) {
	t.Parallel()
	needEBPF(t)
	for check, environment := range map[string]string{"jax": "jax012", "cupy": "cupy143"} {
		t.Run(check, func(t *testing.T) {
			j := newBundleJobIn(t, environment, "")
			results := j.runBundle(0, j.linkBundle(), "-only", check)
			wantBothSourcesPass(t, results, check, agreesWithSMI, `equal to (JAX|CuPy) \S+: used .*, reserved `)
		})
	}
}

func TestBundleNoticesWrongFigures(t *testing.T) {
	t.Parallel()
	t.Run("listed", func(t *testing.T) {
		j := newBundleJobIn(t, "cupy143", `sed -i 's/"used_bytes": [0-9]*/"used_bytes": 512/' `+countersFile)
		j.setenv("SMI_ERROR_MIB", "2")
		wantMatches(t, "the results", j.runBundle(1, j.linkBundle(), "-only", "cupy"), `FAIL cupy/shim`,
			`wrong: nvidia-smi has`, `used: vramprof has \d+ bytes, and CuPy \S+ has 512\n`, `equal to CuPy \S+: reserved`)
	})
	t.Run("not_listed", func(t *testing.T) {
		j := newBundleJobIn(t, "cupy143", "")
		j.setenv("SMI_NO_PROCESSES", "1")
		run := j.linkBundle()
		wantMatches(t, "the results", j.runBundle(0, run, "-only", "cupy"), `PASS cupy/shim .*\n +nvidia-smi does not list the process`)
		// Without the shared state, this nvidia-smi sees no memory in use.
		j.write("tools/nvidia-smi", "#!/bin/sh\nunset CUDASIM_STATE; exec "+program("gpu/smi_standin")+` "$@"`)
		wantMatches(t, "the results", j.runBundle(1, run, "-only", "cupy"), `wrong: nvidia-smi does not list the process, .* rose by 0.00 MiB`)
	})
}

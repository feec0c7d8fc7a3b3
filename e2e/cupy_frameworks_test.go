//go:build frameworks

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

const cupyArrays = "cupy_arrays.py"

type cupyCounters struct {
	Used   int64 `json:"used_bytes"`
	Total  int64 `json:"total_bytes"`
	Peak   int64 `json:"peak_bytes"`
	Pinned int64 `json:"pinned_bytes"`
}

func TestCuPy(t *testing.T) {
	eachCase(t, []string{"arrays", "computed", "free_all_blocks", "exit", "failure"}, func(t *testing.T, j *job, point string) {
		testCuPy(t, j, j.inEnvironment("cupy143", "python"), point)
	})
}

// These environments have no compiler for kernels, and need none for the pool.
func TestOlderCuPy(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"cupy142", "cupy136"} {
		t.Run(version, func(t *testing.T) {
			eachCase(t, []string{"reused", "failure"}, func(t *testing.T, j *job, point string) {
				testCuPy(t, j, j.withoutToolkit(version), point)
			})
		})
	}
}

// Its objects have a longer header. Its stacks have no Python frames.
func TestFreeThreadedCuPy(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		r, c := runWorkload[cupyCounters](j, j.withoutToolkit("cupy142t"), cupyArrays, "reused")
		r.wantComplete()
		r.wantPool(c.Used, c.Total, "allocator=cupy")
		r.wantPeak("cupy", c.Peak)
		r.wantStderr(`holders are missing: it runs a free-threaded build of Python`)
	})
}

func (j *job) withoutToolkit(environment string) []string {
	j.t.Helper()
	needSimulator(j.t)
	j.keepUser()
	python := filepath.Join(testenv.CondaEnv(j.t, environment), "bin", "python")
	return []string{"env", "LD_PRELOAD=" + library("libcudart.so.12"), python, "-B"}
}

func testCuPy(t *testing.T, j *job, python []string, point string) {
	r, c := runWorkload[cupyCounters](j, python, cupyArrays, point, "--device", "1")
	r.wantPool(c.Used, c.Total, "allocator=cupy", "device=1")
	r.wantPeak("cupy", c.Peak)
	if point == "failure" {
		r.wantFullCard("cupy", c.Used, "capacity")
		return
	}
	r.wantHealthy()
	r.wantLeaves(`\[cached by CuPy\]`)
	r.wantReportLeads(largestStack, cupyArrays, "cupy.empty(")
	if got := total(r.pinned.where("allocator=cuda")).InUseBytes; got != c.Pinned {
		t.Errorf("%d bytes are pinned, and CuPy counts %d", got, c.Pinned)
	}
	if point != "arrays" {
		// The pool rounds up to 512 bytes.
		r.wantHeldUnder(7<<20+512, cupyArrays, "arrays += [")
	}
}

func TestStrippedCuPy(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		python := j.withoutToolkit("cupy142")
		useStrippedCuPy(j)
		r, c := runWorkload[cupyCounters](j, python, cupyArrays, "reused")
		r.wantComplete()
		r.wantOnlyCUDALayer("CuPy", "stripped")
		r.wantCounts()
		r.wantHeld(c.Total, "state=used")
	})
}

// useStrippedCuPy puts a tree of links to CuPy first on Python's path, with a
// stripped copy of the module that has the pool.
func useStrippedCuPy(j *job) {
	j.t.Helper()
	modules, err := filepath.Glob(filepath.Join(testenv.CondaEnv(j.t, "cupy142"), "lib/python3.*/site-packages/cupy/cuda/memory.*.so"))
	if len(modules) == 0 {
		j.t.Fatalf("CuPy has no memory module: %v", err)
	}
	original, copied := modules[0], j.path("site", "cupy", "cuda", filepath.Base(modules[0]))
	must(j.t, os.Mkdir(j.path("site"), 0o755))
	must(j.t, execute("cp", "-Rs", filepath.Dir(filepath.Dir(original)), j.path("site")))
	// strip would write through the link.
	must(j.t, os.Remove(copied))
	must(j.t, execute(testenv.Tool(j.t, "strip"), "-o", copied, original))
	j.setenv("PYTHONPATH", j.path("site"))
}

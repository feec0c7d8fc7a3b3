//go:build frameworks

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// toolkit is the path of an environment with NVIDIA's libraries and headers.
type toolkit string

func (k toolkit) include() string { return filepath.Join(string(k), "targets/x86_64-linux/include") }
func (k toolkit) lib() string     { return filepath.Join(string(k), "targets/x86_64-linux/lib") }
func (k toolkit) driver() string  { return filepath.Join(string(k), "cuda-compat") }

// knownAbsences are the rows that a toolkit does not define. cuda12 has runtime
// 12.9 and driver 575, and cuda13 has 13.2 and 595.
var knownAbsences = map[string][]string{
	"cuda12": append([]string{
		"cuMemGetDefaultMemPool", "cuMemGetMemPool", "cuMemSetMemPool", "cudaMemGetDefaultMemPool", "cudaMemGetMemPool",
		"cuMulticastBindMem_v2", "cuMulticastBindAddr_v2",
	}, newerThanBothToolkits...),
	"cuda13": append([]string{"cudaThreadExit"}, newerThanBothToolkits...),
}

// newerThanBothToolkits are checked only against the newest headers.
var newerThanBothToolkits = []string{
	"cuLogicalEndpointBindMem", "cuLogicalEndpointBindAddr", "cuGraphAddNode_v3",
	"cuStreamBeginRecaptureToGraph", "cuStreamBeginRecaptureToGraph_ptsz",
}

func eachToolkit(t *testing.T, body func(t *testing.T, k toolkit, absent []string)) {
	t.Parallel()
	for name, absent := range knownAbsences {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			body(t, toolkit(testenv.CondaEnv(t, name)), absent)
		})
	}
}

// build compiles programs/nvidia.c with -lcudart or -lcudart_static.
func (k toolkit) build(t *testing.T, runtime string) string {
	t.Helper()
	output, testdata := filepath.Join(t.TempDir(), "nvidia"), filepath.Join(repository, "testdata")
	must(t, execute(testenv.Tool(t, "cc"), "-O2", "-g", "-fomit-frame-pointer", "-Wall", "-Werror",
		"-I", k.include(), "-I", filepath.Join(testdata, "cudasim/include"), "-o", output,
		filepath.Join(testdata, "programs/nvidia.c"), "-L", k.lib(), "-l"+runtime, "-pthread", "-ldl", "-lrt"))
	return output
}

func wantRows(t *testing.T, path string, library calls.Library, absent []string) {
	t.Helper()
	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	info, err := file.Stat()
	must(t, err)
	elf, err := elffile.Open(file, info.Size())
	must(t, err)
	sites, err := hooks.Resolve(elf, filepath.Base(path))
	must(t, err)

	want, got := map[string]bool{}, map[string]bool{}
	for _, row := range hooks.Table {
		if row.Library == library && !slices.Contains(absent, row.Symbol) {
			want[row.Symbol] = true
		}
	}
	for _, site := range sites {
		got[site.Hook().Symbol] = true
	}
	if diff := cmp.Diff(keys(want), keys(got)); diff != "" {
		t.Errorf("the rows that resolve in %s differ (-table +found):\n%s", path, diff)
	}
}

func TestRowsResolveInNVIDIAsLibraries(t *testing.T) {
	eachToolkit(t, func(t *testing.T, k toolkit, absent []string) {
		wantRows(t, filepath.Join(k.driver(), "libcuda.so.1"), calls.Driver, absent)
		wantRows(t, filepath.Join(k.lib(), "libcudart.so"), calls.Runtime, absent)
		wantRows(t, k.build(t, "cudart_static"), calls.Runtime, absent)
	})
}

func TestFailureInNVIDIAsLibraries(t *testing.T) {
	cases := map[string]struct{ runtime, scenario, function string }{
		"shared": {"cudart", "through_runtime", `(cudaMalloc|cuMemAlloc_v2)`},
		"static": {"cudart_static", "through_runtime", `(cudaMalloc|cuMemAlloc_v2)`},
		"driver": {"cudart_static", "through_resolver", `cuMemAlloc_v2`},
	}
	t.Parallel()
	for name := range knownAbsences {
		t.Run(name, func(t *testing.T) {
			k := toolkit(testenv.CondaEnv(t, name))
			eachCase(t, keys(cases), func(t *testing.T, j *job, name string) {
				c := cases[name]
				j.keepUser()
				j.setenv("LD_LIBRARY_PATH", k.lib()+":"+k.driver())
				command := []string{k.build(t, c.runtime), c.scenario}
				alone := j.spawn(j.command(command...))
				if status := alone.exit(); status != 0 {
					t.Fatalf("alone, the program exits with %d", status)
				}
				r := j.run(command...)
				if r.stdout != alone.stdout() {
					t.Errorf("the call returns %s, and without vramprof %s", r.stdout, alone.stdout())
				}
				r.wantComplete()
				r.wantStderr(`Failed allocations:\n  ` + c.function + ` request for 64 TiB \(70368744177664 bytes\) in process \d+: ` +
					`error ` + r.stdout + `\b.*\n +` + c.scenario + `  nvidia\.c:\d+\n +run_scenario .*\n +main `)
			})
		})
	}
}

package e2e

import (
	"bytes"
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// holding returns the first sample that has a function in its stack.
func holding(t *testing.T, r *result, function string) sample {
	t.Helper()
	for _, s := range r.heap.samples() {
		if slices.Contains(s.functions(), function) {
			return s
		}
	}
	t.Fatalf("no stack has %s; the profile has %q", function, keys(r.heap.byStack()))
	return sample{}
}

func TestCxxNames(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		const solver = "numerics::Solver<float>"
		r := j.run(program("solver"))
		s := holding(t, r, solver+"::save_checkpoint")
		wantCalls(t, s, "gpu::Allocator<float>::allocate", solver+"::save_checkpoint", solver+"::attempt")
		wantLine(t, s, 0, "samples/solver.cc", "check(cudaMalloc")
		wantLine(t, s, 1, "samples/solver.cc", "// LEAK")
		if len(s.Location[0].Line) != 2 {
			t.Errorf("the leaf's address has %d frames, want the inlined call and its caller", len(s.Location[0].Line))
		}
		r.wantExact()
	})
}

func TestGoNames(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		r := j.run(program("batcher"))
		leaks := slices.DeleteFunc(r.heap.samples(), func(s sample) bool { return s.counts().InUseObjects != 20 })
		if len(leaks) != 1 {
			t.Fatalf("no one stack holds the 20 results; the profile has %v", r.heap.byStack())
		}
		stack := leaks[0].functions()
		wantMatches(t, "the leaf", stack[0], `^main\.allocate`)
		wantCalls(t, leaks[0], "main.allocate", "main.processBatch", "main.main.func1")
		wantLine(t, leaks[0], max(slices.Index(stack, "main.processBatch"), 0), "samples/batcher/main.go", "// LEAK")
		r.wantExact()
	})
}

func TestRustNames(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		needSimulator(t)
		source, err := filepath.Abs(filepath.Join(repository, "testdata/programs/inlined.rs"))
		must(t, err)
		// Each source gets the same bytes, since the output's path is not in them.
		must(t, execute(testenv.Tool(t, "rustc"), "-O", "-g", "-L", library(""), "-lcudart", "-lcuda", "-o", j.path("inlined"), source))
		s := holding(t, j.run(j.path("inlined")).wantExact(), "inlined::load_weights")
		wantMatches(t, "the leaf", s.functions()[0], `^inlined::device::allocate(::<f32>)?$`)
		wantCalls(t, s, "inlined::load_weights", "inlined::main")
		wantLine(t, s, 0, "programs/inlined.rs", "// ALLOCATES")
		wantLine(t, s, 1, "programs/inlined.rs", "// CALLS")
	})
}

// pluginStack runs a copy of the plugin that has been through objcopy.
func pluginStack(j *job, options ...string) sample {
	j.t.Helper()
	objcopy(j, "libplugin.so", options...)
	return holding(j.t, j.run(program("loader"), "loads", j.path("libplugin.so")).wantExact(), "plugin_run")
}

func objcopy(j *job, output string, options ...string) {
	j.t.Helper()
	must(j.t, execute(testenv.Tool(j.t, "objcopy"), append(options, program("libplugin-shared.so"), j.path(output))...))
}

func TestStrippedLibrary(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		s := pluginStack(j, "--strip-all")
		address := s.Location[0].Address
		wantCalls(t, s, fmt.Sprintf("libplugin.so+%#x", address), "plugin_run", "run_plugin")

		original, err := elf.Open(program("libplugin-shared.so"))
		must(t, err)
		defer original.Close()
		symbols, err := original.Symbols()
		must(t, err)
		if !slices.ContainsFunc(symbols, func(s elf.Symbol) bool { return s.Name == "shared_worker" && address-s.Value < s.Size }) {
			t.Errorf("the offset %#x is not inside the function that allocates", address)
		}
	})
}

func TestNamesFromSymbolTable(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		wantCalls(t, pluginStack(j, "--strip-debug"), "shared_worker", "plugin_run", "run_plugin")
	})
}

func TestNamesFromSeparateDebugFile(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		objcopy(j, "libplugin.debug", "--only-keep-debug")
		s := pluginStack(j, "--strip-all", "--add-gnu-debuglink="+j.path("libplugin.debug"))
		wantCalls(t, s, "shared_worker", "plugin_run")
		wantLine(t, s, 0, "programs/plugin.c", "// ALLOCATES")
	})
}

func TestNamesFromMiniDebugInfo(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		objcopy(j, "mini", "--only-keep-debug", "--remove-section=.debug_*")
		var compressed bytes.Buffer
		w, err := xz.NewWriter(&compressed)
		must(t, err)
		_, err = w.Write([]byte(contents(j.path("mini"))))
		must(t, err)
		must(t, w.Close())
		s := pluginStack(j, "--strip-all", "--add-section=.gnu_debugdata="+j.write("mini.xz", compressed.String()))
		wantCalls(t, s, "shared_worker", "plugin_run")
	})
}

func TestStrippedStaticRuntime(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		must(t, execute(testenv.Tool(t, "objcopy"), "--strip-all", program("tree-static"), j.path("stripped")))
		r := j.run(j.path("stripped"), "leaf").wantExact()
		wantMatches(t, "the leaf", r.heap.handedOut()[0].functions()[0], `^stripped\+0x[0-9a-f]+$`)
	})
}

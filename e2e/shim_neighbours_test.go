package e2e

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// The loader splits its lists at colons and spaces, and expands names after a dollar.
func TestUsersPreloadResolvesAsWithoutUs(t *testing.T) {
	folders := map[string]string{"plain": "home", "space": "my home", "colon": "a:b", "dollar": "$ORIGIN"}
	eachCase(t, keys(folders), func(t *testing.T, j *job, name string) {
		home := j.path(folders[name])
		runUnprofiled(j, "mkdir", home)
		j.setenv("HOME", home)
		j.setenv("TMPDIR", home)
		j.setenv("LD_PRELOAD", shimCase("libinterposer.so"))
		words := j.commandLine(shimCase("simple-shared"))
		words[slices.Index(words, vramprof())] = j.copy(vramprof(), filepath.Join(folders[name], "vramprof"))

		alone := runUnprofiled(j, shimCase("simple-shared"))
		wantMatches(t, "the interposer's output", alone, "next cudaMalloc is libcudart", "next dlsym is lib")
		r := j.spawn(j.command(words...)).wait().wantStatus(0).wantExact()
		if r.stdout != alone {
			t.Errorf("alone, the interposer prints\n%s\nand profiled\n%s", alone, r.stdout)
		}
	})
}

func TestUsersAuditorIsKept(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.setenv("LD_AUDIT", shimCase("libauditor.so"))
		runUnchanged(j, shimCase("simple-shared")).wantExact()
	})
}

func needCompilersLibrary(t *testing.T, name string) string {
	t.Helper()
	output, err := exec.Command(testenv.Tool(t, "gcc"), "-print-file-name="+name).Output()
	must(t, err)
	path := strings.TrimSpace(string(output))
	if !filepath.IsAbs(path) {
		testenv.Lacks(t, "the library %s", name)
	}
	return path
}

func TestOtherAllocatorsPreloaded(t *testing.T) {
	libraries := map[string]string{"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}
	eachCase(t, keys(libraries), func(t *testing.T, j *job, name string) {
		needSimulator(t)
		j.setenv("LD_PRELOAD", needCompilersLibrary(t, libraries[name]))
		r := j.run("sh", "-ec", `"$0"; grep -c `+name+` /proc/self/maps`, shimCase("simple-shared")).wantExact()
		r.wantNoStderr("ld.so.*")
	})
}

func TestSanitizedPrograms(t *testing.T) {
	runtimes := map[string]string{"thread": "libtsan.so", "leak": "liblsan.so", "address": "libasan.so"}
	eachCase(t, keys(runtimes), func(t *testing.T, j *job, name string) {
		needSimulator(t)
		needCompilersLibrary(t, runtimes[name])
		// Each job builds its own program.
		j.varies = true
		sanitized := compileShimCase(j, "gcc", "simple.c", "-fsanitize="+name, "-lcudart", "-ldl")
		runUnprofiled(j, sanitized)
		r := j.run(sanitized).wantExact()
		r.wantNoStderr("Sanitizer.*")
		for _, s := range r.heap.handedOut() {
			wantCalls(t, s, "allocate", "main")
		}
	})
}

// A program that needs more thread-local storage is started again, which must not show.
func TestShimRestartKeepsTheCommandLine(t *testing.T) {
	const loader = "/lib64/ld-linux-x86-64.so.2"
	starts := map[string][]string{"directly": nil, "through_loader": {loader}, "with_loader_options": {loader, "--inhibit-cache"}}
	eachShimCase(t, keys(starts), func(t *testing.T, j *job, name string) {
		needSimulator(t)
		needCompilersLibrary(t, "liblsan.so")
		plain := compileShimCase(j, "gcc", "plain.c", "-fsanitize=leak")
		r := j.start(append(starts[name], plain, "one", "", "two words")...).wait().wantStatus(7)
		r.wantComplete()
		wantMatches(t, "the output", r.stdout, `^\[one\]\[\]\[two words\]\n$`)
	})
}

func TestShimKeepsUsersReserveOfThreadStorage(t *testing.T) {
	eachShimCase(t, []string{"65536", "0x10000"}, func(t *testing.T, j *job, size string) {
		j.setenv("GLIBC_TUNABLES", "glibc.rtld.optional_static_tls="+size)
		wantMatches(t, "the setting", j.run("printenv", "GLIBC_TUNABLES").stdout, "optional_static_tls="+size+"\n$")
	})
}

// A breakpoint changes the very bytes that the shim patches, before or after it does.
func TestShimAndBreakpointsOnHookedFunctions(t *testing.T) {
	const breakpoints = "set breakpoint pending on\nbreak cudaMalloc\nbreak cuMemAlloc_v2\n"
	scripts := map[string]string{
		"before_loading": breakpoints + "run\n",
		"after_loading":  "tbreak main\nrun\n" + breakpoints + "continue\n",
	}
	eachShimCase(t, keys(scripts), func(t *testing.T, j *job, name string) {
		needSimulator(t)
		script := j.write("script", scripts[name]+"continue\ndelete\ncontinue\n")
		r := j.run(testenv.Tool(t, "gdb"), "-nx", "-batch", "-return-child-result", "-x", script, shimCase("simple-shared"))
		wantMatches(t, "gdb's output", r.stdout, `Breakpoint \d, .* cudaMalloc`, `Breakpoint \d, .* cuMemAlloc_v2`, "exited normally")
		if matches(r.stderr, "incomplete") {
			r.wantIncomplete("another tool has changed its code")
		} else {
			r.wantExact()
		}
	})
}

// runNested profiles a vramprof that profiles a command, and returns what each saw.
func runNested(j *job, inner source, command ...string) (outer, nested *result) {
	j.t.Helper()
	outer = j.run(append([]string{vramprof(), "run", "--source", inner.name, "-o", "inner", "--"}, command...)...)
	return outer, &result{t: j.t, job: j, heap: readProfile(j.t, j.path("inner", "heap.pb.gz"))}
}

func TestShimInsideShim(t *testing.T) {
	onSource(t, shimSource, func(_ *testing.T, j *job) {
		outer, inner := runNested(j, shimSource, shimCase("simple-shared"))
		inner.wantExact()
		outer.wantIncomplete("could not see simple-shared")
	})
}

func TestShimAndUprobesOnOneProcess(t *testing.T) {
	orders := map[string][2]source{"shim_inside": {ebpfSource, shimSource}, "shim_outside": {shimSource, ebpfSource}}
	t.Parallel()
	for name, order := range orders {
		for _, scenario := range [][]string{{"runtime", "linear"}, {"driver", "pitched"}, {"driver", "managed"}} {
			t.Run(name+"/"+strings.Join(scenario, "_"), func(t *testing.T) {
				onSource(t, ebpfSource, func(t *testing.T, j *job) {
					j.source = order[0]
					outer, inner := runNested(j, order[1], program(scenario[0]), scenario[1])
					outer.wantCounts()
					inner.wantCounts()
					probes, shim := outer, inner
					if order[1].privileged {
						probes, shim = inner, outer
					}
					if len(probes.heap.at(scenario[1])) != len(probes.heap.handedOut()) {
						t.Errorf("the uprobes' stacks should all begin in %s:\n%s", scenario[1], keys(probes.heap.byStack()))
					}
					// Only the kernel has the return addresses that its probes replace.
					wantMatches(t, "the shim's profile", shim.comments(), "incomplete: .*return probes hide who called CUDA")
				})
			})
		}
	}
}

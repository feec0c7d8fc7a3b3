//go:build frameworks

package e2e

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/arch/x86/x86asm"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/model/calls"
	"github.com/vramprof/vramprof/internal/target/hooks"
)

// shimEnvironment returns a folder of one of the environments of scripts/conda-env.sh.
func shimEnvironment(j *job, name, folder string) string {
	j.t.Helper()
	needSimulator(j.t)
	j.keepUser()
	return filepath.Join(testenv.CondaEnv(j.t, name), folder)
}

// shownBytes is how much of each function inspect.c prints.
const shownBytes = 48

// hookedCode returns the start of each of a file's hooked functions, by NAME=ADDRESS.
func hookedCode(t *testing.T, path string, library calls.Library) map[string][]byte {
	t.Helper()
	file, err := elf.Open(path)
	must(t, err)
	defer file.Close()
	exported, _ := file.DynamicSymbols()
	local, _ := file.Symbols()
	functions := map[string][]byte{}
	for _, s := range append(exported, local...) {
		isHooked := slices.ContainsFunc(hooks.Table, func(h calls.Hook) bool { return h.Library == library && h.Symbol == s.Name })
		if isHooked && s.Section != elf.SHN_UNDEF {
			section, code := file.Sections[s.Section], make([]byte, shownBytes)
			_, err := section.ReadAt(code, int64(s.Value-section.Addr))
			must(t, err)
			functions[fmt.Sprintf("%s=%d", s.Name, s.Value)] = code
		}
	}
	if len(functions) < 30 {
		t.Fatalf("%s has only %d hooked functions", path, len(functions))
	}
	return functions
}

// firstJump returns the offset of the first unconditional jump, or -1.
func firstJump(code []byte) int {
	for offset := 0; offset < len(code); {
		inst, err := x86asm.Decode(code[offset:], 64)
		if err != nil {
			break
		}
		if inst.Op == x86asm.JMP {
			return offset
		}
		offset += inst.Len
	}
	return -1
}

// wantPatchedAndUnchanged runs inspect.c, and checks each function's code and answers.
func wantPatchedAndUnchanged(j *job, command []string, functions map[string][]byte, earliestJump int) {
	t := j.t
	t.Helper()
	command = append(command, keys(functions)...)
	alone := runUnprofiled(j, append(slices.Clone(j.wrapper), command...)...)
	r := j.run(command...)
	r.wantComplete()
	r.wantNoStderr("no CUDA call was seen.*")

	answers := regexp.MustCompile("(?m)^answer .*")
	if diff := cmp.Diff(answers.FindAllString(alone, -1), answers.FindAllString(r.stdout, -1)); diff != "" {
		t.Errorf("the answers changed (-alone +profiled):\n%s", diff)
	}
	for name, original := range functions {
		wantMatches(t, "the output alone", alone, fmt.Sprintf("code %s %x\nanswer %[1]s ", name, original))
		_, rest, _ := strings.Cut(r.stdout, "code "+name+" ")
		live, err := hex.DecodeString(rest[:2*shownBytes])
		must(t, err)
		jump := firstJump(live)
		if live[0] != original[0] || jump < earliestJump || bytes.Equal(live[:jump+5], original[:jump+5]) {
			t.Errorf("%s is\n% x in the file, and\n% x in memory, with a jump at %d", name, original, live, jump)
		}
	}
}

var realToolkits = []string{"cuda12", "cuda13"}

func TestShimOnRealDrivers(t *testing.T) {
	// UCX refuses a function that has a jump in its first 12 bytes.
	const earliestJump = 12
	eachShimCase(t, realToolkits, func(t *testing.T, j *job, name string) {
		driver := shimEnvironment(j, name, "cuda-compat/libcuda.so.1")
		j.setenv("LD_LIBRARY_PATH", filepath.Dir(driver))
		inspect := compileShimCase(j, "gcc", "inspect.c", "-ldl")
		wantPatchedAndUnchanged(j, []string{inspect, driver}, hookedCode(t, driver, calls.Driver), earliestJump)
	})
}

func TestShimOnRealRuntimes(t *testing.T) {
	eachShimCase(t, realToolkits, func(t *testing.T, j *job, name string) {
		runtime := shimEnvironment(j, name, "lib/libcudart.so")
		j.setenv("LD_LIBRARY_PATH", shimEnvironment(j, name, "cuda-compat"))
		inspect := compileShimCase(j, "gcc", "inspect.c", "-ldl")
		wantPatchedAndUnchanged(j, []string{inspect, runtime}, hookedCode(t, runtime, calls.Runtime), 1)
	})
}

func TestShimOnRealStaticRuntimes(t *testing.T) {
	eachShimCase(t, realToolkits, func(t *testing.T, j *job, name string) {
		archive := shimEnvironment(j, name, "lib/libcudart_static.a")
		j.setenv("LD_LIBRARY_PATH", shimEnvironment(j, name, "cuda-compat"))
		inspect := compileShimCase(j, "gcc", "inspect.c", "-Wl,-u,cudaMalloc", archive, "-ldl", "-lrt", "-pthread")
		wantPatchedAndUnchanged(j, []string{inspect, ""}, hookedCode(t, inspect, calls.Runtime), 1)
	})
}

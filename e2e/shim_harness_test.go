package e2e

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// adviceToUseEBPF ends each of the shim's admissions.
const adviceToUseEBPF = ".*use `vramprof run --sudo`"

// shimCase returns the path of something that testdata/shimcases builds.
func shimCase(name string) string { return program(filepath.Join("shimcases", name)) }

// eachShimCase runs a case for each name, on the shim alone.
func eachShimCase(t *testing.T, names []string, body func(t *testing.T, j *job, name string)) {
	t.Parallel()
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			onSource(t, shimSource, func(t *testing.T, j *job) { body(t, j, name) })
		})
	}
}

// compileShimCase builds a program with a compiler or a library that not every machine has.
func compileShimCase(j *job, compiler, file string, flags ...string) string {
	j.t.Helper()
	needSimulator(j.t)
	testdata := filepath.Join(repository, "testdata")
	output := j.path(file[:len(file)-len(filepath.Ext(file))])
	must(j.t, execute(testenv.Tool(j.t, compiler), slices.Concat([]string{
		"-D_GNU_SOURCE", "-O2", "-g", "-I" + filepath.Join(testdata, "cudasim", "include"), "-L" + library(""),
		"-o", output, filepath.Join(testdata, "shimcases", file),
	}, flags)...))
	return output
}

// runUnprofiled runs a command that must succeed, and returns its output. It
// adds nothing to the independent counts.
func runUnprofiled(j *job, command ...string) string {
	j.t.Helper()
	cmd := j.command(command...)
	cmd.Env = append(slices.Clone(cmd.Env), "SCENARIO_TALLY=/dev/null")
	if bundle == "" {
		cmd.Env = append(cmd.Env, "CUDASIM_REPORT=/dev/null")
	}
	p := j.spawn(cmd)
	if status := p.exit(); status != 0 {
		j.t.Fatalf("without vramprof, the command exits with %d", status)
	}
	return p.stdout()
}

// runUnchanged profiles a command, and checks that it prints what it prints alone.
func runUnchanged(j *job, command ...string) *result {
	j.t.Helper()
	alone := runUnprofiled(j, command...)
	if alone == "" {
		j.t.Fatal("the command prints nothing")
	}
	r := j.run(command...)
	if diff := cmp.Diff(alone, r.stdout); diff != "" {
		j.t.Errorf("the output changed (-alone +profiled):\n%s", diff)
	}
	return r
}

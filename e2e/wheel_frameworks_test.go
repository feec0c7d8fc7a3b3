//go:build frameworks

package e2e

import (
	"archive/zip"
	"debug/elf"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func TestWheelProfilesTorch(t *testing.T) {
	t.Parallel()
	for way, install := range map[string]func(*job) (python string, launcher []string){
		"wheel": func(j *job) (string, []string) {
			return j.venvWithWheel(), []string{j.path("venv", "bin", "vramprof")}
		},
		"git": func(j *job) (string, []string) {
			python := filepath.Join(installedFromGit(j.t).venv, "bin", "python")
			return python, []string{python, "-m", "vramprof"}
		},
	} {
		t.Run(way, func(t *testing.T) {
			onSource(t, shimSource, func(t *testing.T, j *job) {
				python, launcher := install(j)
				j.borrowPackages("torch216")
				j.setenv("PATH", filepath.Dir(python))
				r := j.runWith(launcher, append(j.inEnvironment("torch216", python), workload(t, torchTrain), "forward", countersFile)...)
				c := readCounters[torchCounters](j, countersFile)
				r.wantHealthy()
				r.wantTorchBlocks(c)
				r.wantTorchCategories(c)
				r.wantReportLeads(largestStack+", activations", torchTrain, "loss = model(batch)")
			})
		})
	}
}

func TestWheelContents(t *testing.T) {
	t.Parallel()
	b := installedFromGit(t)
	j := newJob(t, shimSource)
	j.keepUser()
	name := "vramprof-0+" + b.commit
	j.wantEqual("the wheel's name", filepath.Base(b.wheel), name+"-py3-none-manylinux_2_17_x86_64.manylinux2014_x86_64.whl")
	audit := j.printedBy(0, testenv.CondaPython(t, "packaging"), "-m", "auditwheel", "show", b.wheel)
	wantMatches(t, "auditwheel's verdict", strings.Join(strings.Fields(audit), " "), `is consistent with the following platform tag: "manylinux_2_17_x86_64"`)

	archive, err := zip.OpenReader(b.wheel)
	must(t, err)
	defer archive.Close()
	files := []string{"vramprof/py.typed", name + ".dist-info/licenses/LICENSE"}
	for _, part := range []string{"go", "zig", "github.com/cilium/ebpf"} {
		files = append(files, name+".dist-info/extra_metadata/licences/"+part+"/LICENSE")
	}
	for _, file := range files {
		if _, err := fs.Stat(archive, file); err != nil {
			t.Error(err)
		}
	}

	// auditwheel ignores a symbol that has no version, although an old glibc may lack it.
	binary, err := elf.Open(filepath.Join(b.venv, "bin", "vramprof"))
	must(t, err)
	defer binary.Close()
	symbols, err := binary.DynamicSymbols()
	must(t, err)
	var others []string
	for _, s := range symbols {
		if s.Section == elf.SHN_UNDEF && s.Version == "" && !strings.HasPrefix(s.Name, "nvml") {
			others = append(others, s.Name)
		}
	}
	j.wantEqual("the optional functions of glibc", others, []string{"pthread_setattr_default_np"})
}

// The binary is built by another compiler than the one that the other tests use.
func TestWheelBinary(t *testing.T) {
	t.Parallel()
	binary := []string{filepath.Join(installedFromGit(t).venv, "bin", "vramprof")}
	t.Run("nvml", func(t *testing.T) {
		onEachSource(t, func(_ *testing.T, j *job) {
			j.useCard()
			j.runWith(binary, program("card"), "fail", "7300", "200").wantCard("capacity", 0)
		})
	})
	t.Run("limit", func(t *testing.T) {
		onSource(t, shimSource, func(t *testing.T, j *job) {
			j.limited("-v 200000")
			got := j.printedBy(125, slices.Concat(j.wrapper, binary, []string{"run", "--", "true"})...)
			wantMatches(t, "the refusal", got, `^vramprof: .*ulimit -v is 200000.*\n$`)
		})
	})
	t.Run("glibc217", func(t *testing.T) {
		onSource(t, shimSource, func(t *testing.T, j *job) {
			libraries := shimEnvironment(j, "glibc217", "x86_64-conda-linux-gnu/sysroot/lib64")
			old := j.copy(binary[0], "vramprof")
			patchelf := filepath.Join(testenv.CondaEnv(t, "packaging"), "bin", "patchelf")
			must(t, execute(patchelf, "--set-interpreter", filepath.Join(libraries, "ld-linux-x86-64.so.2"), "--force-rpath", "--set-rpath", libraries, old))
			// If the threads had stacks of this size, they would not fit into the address space.
			j.limited("-s 1000000 -v 3000000")
			r := j.runWith([]string{old}, "sh", "-c", `cat /proc/$PPID/maps && exec "$0"`, program("leak"))
			wantMatches(t, "vramprof's libraries", r.stdout, `libc-2\.17\.so`)
			j.wantEqual("the leak", r.heap.only(t, "build_attention_mask").counts().InUseBytes, 400*mib)
			r.wantComplete()
		})
	})
}

func TestWheelIsFoundWhereverItIsInstalled(t *testing.T) {
	t.Parallel()
	for way, install := range map[string]func(j *job, python string) string{
		"oldest_python": func(j *job, _ string) string {
			// The latest pip does not run on this Python.
			must(j.t, execute(testenv.CondaPython(j.t, "python38"), "-m", "venv", j.path("venv")))
			must(j.t, execute(j.path("venv", "bin", "pip"), "install", "--no-index", builtWheel(j.t)))
			return j.path("venv", "bin", "python")
		},
		"user": func(j *job, python string) string {
			j.pip(python, "install", "--no-index", "--user", builtWheel(j.t))
			return python
		},
		"prefix": func(j *job, python string) string {
			j.pip(python, "install", "--no-index", "--prefix", j.path("my prefix"), builtWheel(j.t))
			j.setenv("PYTHONPATH", onlyMatch(j.t, j.path("my prefix"), "lib/python*/site-packages"))
			return python
		},
		"target": func(j *job, python string) string {
			j.pip(python, "install", "--no-index", "--target", j.path("lib", "target"), builtWheel(j.t))
			j.setenv("PYTHONPATH", j.path("lib", "target"))
			j.write("bin/vramprof", "#!/bin/sh\necho the path that pip recorded leads to another program\n")
			return python
		},
	} {
		t.Run(way, func(t *testing.T) {
			onSource(t, shimSource, func(t *testing.T, j *job) {
				j.keepUser()
				python := install(j, testenv.CondaPython(t, wheelPython))
				wantMatches(t, "the version", j.printedBy(0, python, "-m", "vramprof", "version"), "^vramprof "+installedFromGit(t).commit+" go")
			})
		})
	}
}

func TestPythonModuleLeavesNoTrace(t *testing.T) {
	t.Parallel()
	bin := filepath.Join(installedFromGit(t).venv, "bin")
	const script = `grep ^Sig[BI] /proc/self/status; echo "${LC_CTYPE-unset}"; readlink /proc/$PPID/exe`
	for _, locale := range []string{"", "C"} {
		j := newJob(t, shimSource)
		j.keepUser()
		j.flags = []string{"--force"}
		if locale != "" {
			j.setenv("LC_CTYPE", locale)
		}
		direct := j.runWith([]string{filepath.Join(bin, "vramprof")}, "sh", "-c", script)
		module := j.runWith([]string{filepath.Join(bin, "python"), "-m", "vramprof"}, "sh", "-c", script)
		j.wantEqual("what the command sees", module.stdout, direct.stdout)
	}
}

func TestPythonModuleWithoutItsBinary(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		python, binary := j.venvWithWheel(), j.path("venv", "bin", "vramprof")
		must(t, os.Chmod(binary, 0o644))
		wantMatches(t, "the error", j.printedBy(125, python, "-m", "vramprof"), `^vramprof: cannot start .*: Permission denied\n$`)
		must(t, os.Remove(binary))
		wantMatches(t, "the error", j.printedBy(125, python, "-m", "vramprof"), `^vramprof: the vramprof binary is missing.*\n$`)
	})
}

func TestTarballHasTheWheelsBinary(t *testing.T) {
	t.Parallel()
	b := installedFromGit(t)
	j := newJob(t, shimSource)
	offline(t, j.dir, "git", "clone", "--quiet", b.source, "clone")
	offline(t, j.path("clone"), "make", "dist", "WHEEL="+b.wheel)
	offline(t, j.dir, "tar", "-xzf", onlyMatch(t, j.path("clone"), "build/dist/*.tar.gz"), "--strip-components=1")
	must(t, execute("cmp", j.path("bin", "vramprof"), filepath.Join(b.venv, "bin", "vramprof")))
	j.wantEqual("the mode of Zig's licence", filesUnder(t, j.path("share"))["doc/vramprof/licences/zig/LICENSE"], fs.FileMode(0o644))
}

// The README's first command, from the wheel, gives the README's answer.
func TestReadmesExample(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		readme := contents(filepath.Join(repository, "README.md"))
		script, err := filepath.Abs(filepath.Join(repository, groups(`(?m)^vramprof run -o out -- python (\S+)$`, readme)[0]))
		must(t, err)
		python := j.venvWithWheel()
		j.borrowPackages("torch216")
		j.setenv("CUDASIM_CAPACITY", "8G")
		j.setenv("HF_HUB_OFFLINE", "1")
		r := j.runWith([]string{j.path("venv", "bin", "vramprof")}, append(j.inEnvironment("torch216", python), script)...)
		for line := range strings.Lines(groups("(?s)\nvramprof: leak in [^\n]*\n(.*?)```", readme)[0]) {
			// The heading of the stacks may go on to say when the holders were read.
			if line = strings.TrimSuffix(line, ":\n"); !strings.Contains(r.stderr, line) {
				t.Errorf("the summary lacks the README's line %q", line)
			}
		}
	})
}

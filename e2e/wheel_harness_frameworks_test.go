//go:build frameworks

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// wheelPython is the environment of the Python that builds the wheel. torch216 has the same one.
const wheelPython = "python313"

// wheelBuild is the result of `pip install git+file://…` in a fresh venv.
type wheelBuild struct {
	source string // a git repository with a copy of the working tree
	commit string // the short name of its only commit
	venv   string
	wheel  string
	err    error
}

var (
	wheelOnce sync.Once
	theWheel  wheelBuild
)

// builtWheel returns the path of a wheel of the working tree, including changes that are not
// committed. It is built once for all tests.
func builtWheel(t testing.TB) string {
	t.Helper()
	return installedFromGit(t).wheel
}

// installedFromGit builds the wheel on first use. Tests must not change its repository or its venv.
func installedFromGit(t testing.TB) wheelBuild {
	t.Helper()
	needSimulator(t)
	if _, err := os.Stat(filepath.Join(repository, ".git")); err != nil {
		testenv.Lacks(t, "a git checkout")
	}
	python := testenv.CondaPython(t, wheelPython)
	wheelOnce.Do(func() { theWheel.err = theWheel.build(python, filepath.Join(stage, "wheel")) })
	must(t, theWheel.err)
	return theWheel
}

func (b *wheelBuild) build(python, dir string) error {
	b.source, b.venv = filepath.Join(dir, "source"), filepath.Join(dir, "venv")
	tools, cache := filepath.Join(dir, "tools"), filepath.Join(dir, "cache")
	commit, err := commitWorkingTree(b.source)
	if err = errors.Join(err, linkBasicTools(tools), execute(python, "-m", "venv", b.venv)); err != nil {
		return err
	}
	b.commit = commit[:7]
	// pip keeps the wheel in its cache if the URL names a commit.
	err = execute("env", "PATH="+tools, filepath.Join(b.venv, "bin", "pip"), "install", "--cache-dir", cache, "git+file://"+b.source+"@"+commit)
	if err != nil {
		return err
	}
	err = filepath.WalkDir(cache, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && filepath.Ext(path) == ".whl" {
			b.wheel = filepath.Join(dir, filepath.Base(path))
			return os.Rename(path, b.wheel)
		}
		return err
	})
	if err == nil && b.wheel == "" {
		return errors.New("pip did not keep the wheel in its cache")
	}
	return err
}

// commitWorkingTree copies the working tree into a new repository, and returns the commit.
func commitWorkingTree(to string) (string, error) {
	cmd := exec.Command("bash", "-c", `set -eo pipefail
mkdir -p "$0"
git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$0"
cd "$0"
export GIT_CONFIG_GLOBAL=/dev/null
git init -q && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -q -m test
git rev-parse HEAD`, to)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = repository, &stderr
	commit, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("cannot copy the working tree: %w\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(commit)), nil
}

// linkBasicTools makes a folder for PATH that has no Go, no C compiler and no make.
func linkBasicTools(dir string) error {
	err := os.MkdirAll(dir, 0o755)
	for _, name := range strings.Fields("bash dirname find git git-upload-pack install ls mkdir sh sort uname") {
		path, missing := exec.LookPath(name)
		err = errors.Join(err, missing, os.Symlink(path, filepath.Join(dir, name)))
	}
	return err
}

// pip runs pip as ourselves, for the Python at a path. That Python does not need a pip of its own.
func (j *job) pip(python string, args ...string) {
	j.t.Helper()
	pip := filepath.Join(installedFromGit(j.t).venv, "bin", "pip")
	must(j.t, execute("env", append([]string{"PYTHONUSERBASE=" + j.path(".local"), pip, "--python", python}, args...)...))
}

// emptyVenv makes a venv in the job's folder from an environment's Python, and returns its python.
func (j *job) emptyVenv(environment string) string {
	j.t.Helper()
	j.keepUser()
	must(j.t, execute(testenv.CondaPython(j.t, environment), "-m", "venv", "--without-pip", j.path("venv")))
	return j.path("venv", "bin", "python")
}

// venvWithWheel is like emptyVenv, but installs the wheel in the venv.
func (j *job) venvWithWheel() string {
	j.t.Helper()
	python := j.emptyVenv(wheelPython)
	j.pip(python, "install", "--no-index", builtWheel(j.t))
	return python
}

// borrowPackages lets the job's Pythons import the packages of an environment, such as PyTorch.
func (j *job) borrowPackages(environment string) {
	j.t.Helper()
	j.setenv("PYTHONPATH", onlyMatch(j.t, testenv.CondaEnv(j.t, environment), "lib/python3.*/site-packages"))
}

// onlyMatch returns the one path in a folder that matches a pattern.
func onlyMatch(t testing.TB, dir, pattern string) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(dir, pattern))
	if len(paths) != 1 {
		t.Fatalf("%s in %s matches %q, want one path", pattern, dir, paths)
	}
	return paths[0]
}

// runWith is like run, but the words in launcher take the place of the usual vramprof.
func (j *job) runWith(launcher []string, command ...string) *result {
	j.t.Helper()
	words := append(append([]string{}, j.wrapper...), launcher...)
	words = append(words, j.commandLine(command...)[len(j.wrapper)+1:]...)
	return j.spawn(j.command(words...)).wait().wantStatus(0)
}

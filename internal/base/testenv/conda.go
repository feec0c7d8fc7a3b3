package testenv

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// CondaPython returns the interpreter of an environment that scripts/conda-env.sh names.
func CondaPython(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(CondaEnv(t, name), "bin", "python")
}

// CondaEnv returns the folder of an environment that scripts/conda-env.sh
// names, which is created the first time.
func CondaEnv(t testing.TB, name string) string {
	t.Helper()
	root, err := exec.Command(Tool(t, "go"), "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		t.Fatalf("cannot find the checkout: %v", err)
	}
	prefix, err := exec.Command(filepath.Join(strings.TrimSpace(string(root)), "scripts", "conda-env.sh"), name).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		const noConda, noRoom = 3, 4
		if exit.ExitCode() == noRoom {
			// CI cannot install a larger disk.
			t.Skipf("needs disk space: %s", exit.Stderr)
		}
		if exit.ExitCode() == noConda {
			Lacks(t, "micromamba, to create the environment %s", name)
		}
		t.Fatalf("cannot create the environment %s:\n%s", name, exit.Stderr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(prefix))
}

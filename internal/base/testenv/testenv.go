// Package testenv lets a test say what it needs from the machine.
package testenv

import (
	"os"
	"os/exec"
	"testing"
)

// Lacks skips the test because a prerequisite is missing. CI installs every prerequisite, so there it fails the
// test instead.
func Lacks(t testing.TB, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("missing in CI: "+format, args...)
	}
	t.Skipf("needs "+format, args...)
}

// Tool returns the path of a program that the test cannot do without.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Lacks(t, "%s on PATH", name)
	}
	return path
}

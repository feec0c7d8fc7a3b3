//go:build frameworks

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// onSimulator returns the words that run a command of a conda environment on
// the simulator, which it builds for that environment.
func onSimulator(t testing.TB, environment string) []string {
	t.Helper()
	needSimulator(t)
	prefix := testenv.CondaEnv(t, environment)
	must(t, fillStage())
	out, err := filepath.Abs(filepath.Join(repository, "build", "testdata"))
	must(t, err)
	// Cases that run side by side would write the same files.
	lock, err := os.Open(out)
	must(t, err)
	defer lock.Close()
	must(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))
	must(t, execute("make", "-s", "-j4", "-C", filepath.Join(repository, "testdata"), "OUT="+out, "framework", "ENV_DIR="+prefix))
	return []string{workload(t, "on-simulator"), prefix}
}

// inEnvironment prepares a job for a conda environment, and returns the words
// that start one of its programs.
func (j *job) inEnvironment(environment, program string) []string {
	j.t.Helper()
	j.keepUser()
	j.setenv("TMPDIR", j.dir)
	j.setenv("PYTHONHASHSEED", "0")
	return append(onSimulator(j.t, environment), program)
}

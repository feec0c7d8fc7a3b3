//go:build frameworks

package heap

import (
	"path/filepath"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func condaPython(t testing.TB, environment string) string {
	return filepath.Join(testenv.CondaEnv(t, environment), "bin", "python")
}

func init() {
	// The last one has NumPy.
	for _, name := range []string{"python39", "python310", "python311", "python312", "python313", "python314", "python315", "torch216"} {
		interpreters[name] = func(t testing.TB) string { return condaPython(t, name) }
	}
}

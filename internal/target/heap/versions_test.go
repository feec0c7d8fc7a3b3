//go:build frameworks

package heap

import (
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func init() {
	// The last one has NumPy.
	for _, name := range []string{"python39", "python310", "python311", "python312", "python313", "python314", "python315", "torch216"} {
		interpreters[name] = func(t testing.TB) string { return testenv.CondaPython(t, name) }
	}
}

func BenchmarkWithTransformers(b *testing.B) {
	p := start(b, testenv.CondaPython(b, "torch216"), "-c",
		"from transformers import LlamaForCausalLM, Trainer; import harness; kept = harness.Tensor(1); harness.serve()")
	b.Run("whole", func(b *testing.B) { measure(b, p, Options{}) })
	b.Run("frames", func(b *testing.B) { measure(b, p, Options{FramesOnly: true}) })
}

func TestFreeThreadedBuildIsRefused(t *testing.T) {
	p := start(t, testenv.CondaPython(t, "python314t"), "moving.py")
	if _, err := Read(t.Context(), p.Process, Options{}, standIn); err == nil || !strings.Contains(err.Error(), "free-threaded") {
		t.Errorf("the error is %v", err)
	}
}

func TestIPythonsResultsAreNamedOut(t *testing.T) {
	t.Setenv("IPYTHONDIR", t.TempDir())
	askProgram(t, start(t, testenv.CondaPython(t, "torch216"), "notebook.py"), 6, 9)
}

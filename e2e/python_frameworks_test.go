//go:build frameworks

package e2e

import (
	"path/filepath"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

func condaPython(t *testing.T, environment string) string {
	t.Helper()
	return filepath.Join(testenv.CondaEnv(t, environment), "bin", "python")
}

func TestPythonVersions(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"python39", "python310", "python311", "python312", "python313", "python314", "python315"} {
		t.Run(name, func(t *testing.T) { testPython(t, condaPython(t, name)) })
	}
}

// testEmbeddedPython loads the interpreter's shared library after the program's
// first allocation, and starts it afresh for each of many like scripts.
func testEmbeddedPython(t *testing.T, python string) {
	library := askPython(t, python, `"{LIBDIR}/libpython{LDVERSION}.so".format(**sysconfig.get_config_vars())`)
	command := []string{elftest.Build(t, "gcc", filepath.Join(repository, "testdata", "python", "embed.c")), library}
	for _, size := range []string{"2001", "2002", "2003", "2004"} {
		command = append(command, "import cuda\ncuda.sizes = iter(["+size+"])\ndef f"+size+"(): cuda.allocate()\nf"+size+"()")
	}
	home := askPython(t, python, "sys.base_prefix")
	onEachSource(t, func(_ *testing.T, j *job) {
		j.setenv("PYTHONHOME", home)
		j.setenv("PYTHONPATH", j.pythonScript(""))
		equalsTraceback(j.run(command...))
	})
}

// conda-forge's 3.15 comes without a shared library, and the ctypes of 3.12
// does not survive a second start.
func TestEmbeddedPython(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"python39", "python310", "python311", "python313", "python314"} {
		t.Run(name, func(t *testing.T) { testEmbeddedPython(t, condaPython(t, name)) })
	}
}

func TestUnsupportedPythons(t *testing.T) {
	t.Parallel()
	for name, reason := range map[string]string{"python38": `older than 3\.9`, "python314t": "free-threaded"} {
		t.Run(name, func(t *testing.T) {
			python := condaPython(t, name)
			onEachSource(t, func(t *testing.T, j *job) {
				r := j.run(python, j.pythonScript("sudden_exit.py"))
				r.wantOneNativeOnlyNote(reason)
				if s := r.ofSize(1000); len(s.pythonFrames()) > 0 || s.Location[0].Mapping == nil {
					t.Errorf("the stack is %v, want native frames", s.functions())
				}
			})
		})
	}
}

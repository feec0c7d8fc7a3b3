package doctor

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"os/exec"
	"path/filepath"

	"github.com/vramprof/vramprof/internal/model/allocators"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/space"
)

// inspectScript finds the frameworks without importing them. It then waits, so that we can read which libraries
// the interpreter has loaded.
const inspectScript = `
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
folders = {name: list(s.submodule_search_locations or []) for name, s in specs.items() if s}
print(json.dumps({"Version": sys.version.split()[0], "Path": sys.executable, "Folders": folders}), flush=True)
sys.stdin.read()
`

type installation struct {
	Version, Path string
	Folders       map[string][]string // by module
	problem       string              // why its Python frames cannot be read
}

func inspectPython(python string) (*installation, error) {
	args := []string{"-c", inspectScript}
	for _, f := range allocators.Frameworks {
		args = append(args, f.Packages...)
	}
	cmd := exec.Command(python, args...)
	cmd.Dir = "/" // a folder named torch in the current one is not the package
	input, err1 := cmd.StdinPipe()
	output, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		return nil, err
	}
	defer cmd.Wait() //nolint:errcheck // only its output matters
	defer input.Close()

	var found installation
	for lines := bufio.NewScanner(output); json.Unmarshal(lines.Bytes(), &found) != nil || found.Version == ""; {
		if !lines.Scan() {
			return nil, errors.New("it does not behave like Python 3")
		}
	}
	mappings, err := space.Read(uint32(cmd.Process.Pid), nil)
	if err != nil {
		return nil, err
	}
	defer mappings.Release()
	var process cpython.Process
	if process.Locate(mappings).Layout == nil {
		found.problem = cmp.Or(process.Note(), "it is not CPython, or runs behind a launcher; stacks may be native only")
	}
	return &found, nil
}

// python reports whether the interpreter could be examined, and passed any trials.
func (r report) python(python string, withTrial bool) bool {
	path, err := exec.LookPath(python)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	var found *installation
	if err == nil {
		found, err = inspectPython(path)
	}
	if err != nil {
		r.line(fails, "Python", "cannot examine %s: %v; give --python an interpreter, such as venv/bin/python", python, err)
		return false
	}
	if found.problem != "" {
		r.line(limited, "Python", "%s at %s: %s", found.Version, found.Path, found.problem)
	} else {
		r.line(works, "Python", "%s at %s: stacks will show Python frames", found.Version, found.Path)
	}
	return r.frameworks(found, withTrial)
}

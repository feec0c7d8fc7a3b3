package source

import (
	"regexp"
	"strconv"

	"github.com/vramprof/vramprof/internal/model/stacks"
	"github.com/vramprof/vramprof/internal/target/pyobject"
)

var (
	// IPython in a terminal puts the cell's number into the name of its code.
	terminalCell = regexp.MustCompile(`^<ipython-input-(\d+)-\w+>$`)
	// A Jupyter kernel names the code after a hash of the cell's text.
	kernelCell = regexp.MustCompile(`/ipykernel_\d+/\d+\.py$`)
)

// nameOfFile returns the name that IPython's tracebacks give a cell. Any other file keeps its name.
func (t *Tracee) nameOfFile(objects *pyobject.Reader, file string) string {
	if found := terminalCell.FindStringSubmatch(file); found != nil {
		return stacks.CellFile(found[1])
	}
	if !kernelCell.MatchString(file) {
		return file
	}
	interpreter, err := objects.Interpreter(t.Python.Locate(t.Space()).Runtime)
	if err != nil {
		return file
	}
	class := objects.AsType(objects.Attr(objects.Item(interpreter.Modules, "IPython.core.interactiveshell"), "InteractiveShell"))
	if class == nil {
		return file
	}
	numbers := objects.Attr(objects.Attr(class.Attr("_instance"), "compile"), "_filename_map")
	if number, ok := objects.Int(objects.Item(numbers, file)); ok {
		return stacks.CellFile(strconv.FormatInt(number, 10))
	}
	return file
}

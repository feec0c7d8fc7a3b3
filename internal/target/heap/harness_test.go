package heap

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/pyobject"
	"github.com/vramprof/vramprof/internal/target/space"
)

// interpreters gives the real ones to test against. The build tag frameworks adds every supported version.
var interpreters = map[string]func(testing.TB) string{"system": systemPython}

func systemPython(t testing.TB) string { return testenv.Tool(t, "python3") }

func onEachInterpreter(t *testing.T, body func(t *testing.T, python string)) {
	for name, find := range interpreters {
		t.Run(name, func(t *testing.T) { body(t, find(t)) })
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	tensorKind = &Kind{Expand: func(v *Visit) {
		const sizeAt = 16
		bytes := int64(v.Objects.Word(v.Address + sizeAt))
		v.Describe("uint8", fmt.Sprint(bytes), bytes)
		v.Memory(v.Address, bytes, 0)
	}}
	layerKind = &Kind{AttributeDicts: []string{"_modules"}}

	// standIn is the framework of testdata/harness.py.
	standIn = Framework{Claim: func(t *pyobject.Type) *Kind {
		switch {
		case t.Is("harness.Tensor"):
			return tensorKind
		case t.Is("harness.Layer"):
			return layerKind
		}
		return nil
	}}
)

// program is a Python that has printed its first line.
type program struct {
	Process
	stdin  io.Writer
	stdout *bufio.Reader
}

func start(t testing.TB, python string, args ...string) *program {
	t.Helper()
	cmd := exec.Command(python, append([]string{"-B"}, args...)...)
	cmd.Dir, cmd.Stderr = "testdata", os.Stderr
	stdin, err := cmd.StdinPipe()
	must(t, err)
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	p := &program{stdin: stdin, stdout: bufio.NewReader(stdout)}
	_, err = p.stdout.ReadString('\n')
	must(t, err)

	// The heap is at rest only once the program waits for its input.
	for process := elftest.Must(procfs.NewProc(cmd.Process.Pid)); elftest.Must(process.Stat()).State == "R"; {
		time.Sleep(time.Millisecond)
	}

	p.PID = uint32(cmd.Process.Pid)
	p.Memory = readerFunc(func(data []byte, address int64) (int, error) {
		n, err := unix.ProcessVMReadv(cmd.Process.Pid, []unix.Iovec{{Base: &data[0], Len: uint64(len(data))}},
			[]unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0)
		return max(n, 0), err
	})
	p.Space, err = space.Read(p.PID, nil)
	must(t, err)
	t.Cleanup(p.Space.Release)
	p.Python = new(cpython.Process).Locate(p.Space)
	return p
}

// walk returns the graph of a program.
func walk(t testing.TB, p *program, limits budget) *walker {
	s, err := newSource(p.Process, []Framework{standIn}, map[uint64]*Kind{})
	must(t, err)
	w := &walker{graph: newGraph(), source: s, ctx: t.Context(), budget: limits}
	w.run()
	return w
}

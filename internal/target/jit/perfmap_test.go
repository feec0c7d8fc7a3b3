package jit

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// compiler is an idle process whose perf map the test writes.
type compiler struct {
	t       *testing.T
	path    string
	process *Process
	names   *Names
	asked   []uint64
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startCompiler begins with a map that an earlier process left, unless that is "".
func startCompiler(t *testing.T, leftover string) *compiler {
	cmd := exec.Command(testenv.Tool(t, "sleep"), "600")
	must(t, cmd.Start())
	c := &compiler{t: t, path: fmt.Sprintf("/tmp/perf-%d.map", cmd.Process.Pid)}
	_ = os.Remove(c.path)
	if leftover != "" {
		c.write(os.O_APPEND, leftover)
	}
	c.process, c.names = NewProcess(uint32(cmd.Process.Pid), false, func(address uint64) { c.asked = append(c.asked, address) })
	t.Cleanup(func() {
		c.names.Close()
		_ = os.Remove(c.path)
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return c
}

func (c *compiler) write(flag int, text string) {
	file, err := os.OpenFile(c.path, os.O_WRONLY|os.O_CREATE|flag, 0o600)
	must(c.t, err)
	defer file.Close()
	_, err = file.WriteString(text)
	must(c.t, err)
}

// wantAnswer plays a thread that waits at an address, and then reports its call.
func (c *compiler) wantAnswer(address uint64, want string) {
	c.t.Helper()
	c.names.Learn(address, c.process.Generated(nil, address))
	c.wantName(address, want)
}

// wantName plays a call that did not wait.
func (c *compiler) wantName(address uint64, want string) {
	c.t.Helper()
	c.names.Update()
	var got string
	if code := c.names.At(address); code.Known() {
		got = code.Frames()[0].Function
	}
	if got != want {
		c.t.Errorf("%#x is %.40q, want %.40q", address, got, want)
	}
}

func TestPerfMapGrows(t *testing.T) {
	c := startCompiler(t, "")
	c.wantAnswer(0x100, "")
	c.write(os.O_APPEND, "100 10 first\nnonsense\n0x200 0x10 "+strings.Repeat("x", 3*maxPerfLine)+"\n300 10 sec")
	c.wantAnswer(0x10f, "first")
	c.wantAnswer(0x110, "")
	c.wantAnswer(0x200, strings.Repeat("x", maxTextBytes-len("0x200 0x10 ")))
	c.wantAnswer(0x300, "")
	c.write(os.O_APPEND, "ond\n100 10 first\n")
	c.wantAnswer(0x300, "second")
	must(t, os.Remove(c.path))
	c.wantName(0x10f, "first")
}

func TestPerfMapNamesGoOutOfDate(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*compiler)
		then   string
	}{
		"reused":          {func(c *compiler) { c.write(os.O_APPEND, "f0 20 newer\n") }, "newer"},
		"reused in part":  {func(c *compiler) { c.write(os.O_APPEND, "108 20 newer\n") }, ""},
		"rewritten":       {func(c *compiler) { c.write(os.O_TRUNC, "100 10 rewritten\n") }, "rewritten"},
		"emptied":         {func(c *compiler) { c.write(os.O_TRUNC, "") }, ""},
		"grown too large": {func(c *compiler) { must(c.t, os.Truncate(c.path, 1<<40)) }, ""},
		"replaced": {func(c *compiler) {
			must(c.t, os.Remove(c.path))
			c.write(os.O_APPEND, "100 10 new\n")
		}, "new"},
	} {
		t.Run(name, func(t *testing.T) {
			compiler := startCompiler(t, "")
			compiler.write(os.O_APPEND, "100 10 old\n")
			compiler.wantAnswer(0x104, "old")
			c.change(compiler)
			compiler.wantName(0x104, "")
			if !slices.Equal(compiler.asked, []uint64{0x104}) {
				t.Errorf("asked again for %#x, want 0x104", compiler.asked)
			}
			compiler.wantAnswer(0x104, c.then)
		})
	}
}

func TestPerfMapOfEarlierProcess(t *testing.T) {
	for name, flag := range map[string]int{"appended to": os.O_APPEND, "truncated": os.O_TRUNC} {
		t.Run(name, func(t *testing.T) {
			c := startCompiler(t, "100 10 old\n")
			c.write(flag, "200 10 new\n300 10 newer\n")
			c.wantAnswer(0x100, "")
			c.wantAnswer(0x200, "new")
		})
	}
}

func TestUntrustedPerfMaps(t *testing.T) {
	for name, plant := range map[string]func(*compiler){
		"FIFO":   func(c *compiler) { must(c.t, unix.Mkfifo(c.path, 0o600)) },
		"folder": func(c *compiler) { must(c.t, os.Mkdir(c.path, 0o700)) },
		"link": func(c *compiler) {
			target := filepath.Join(c.t.TempDir(), "target")
			must(c.t, os.WriteFile(target, []byte("100 10 planted\n"), 0o600))
			must(c.t, os.Symlink(target, c.path))
		},
		"another user's": func(c *compiler) {
			c.write(os.O_APPEND, "100 10 planted\n")
			if err := os.Chown(c.path, os.Getuid()+1, -1); err != nil {
				testenv.Lacks(c.t, "root, to give a file away: %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := startCompiler(t, "")
			plant(c)
			c.wantAnswer(0x100, "")
		})
	}
}

func TestPerfNames(t *testing.T) {
	render := stacks.Frame{Function: "render", File: "/srv/my app.js", StartLine: 12}
	for name, want := range map[string]stacks.Frame{
		"JS:~render /srv/my app.js:12:3":          render,
		"LazyCompile:*render /srv/my app.js:12:3": render,
		"JS:^get size node:fs:7:1":                {Function: "get size", File: "node:fs", StartLine: 7},
		"JS:~ /a.js:1:1":                          {Function: "(anonymous)", File: "/a.js", StartLine: 1},
		"void Main.run(int)":                      {Function: "void Main.run(int)"},
		"a\x1b[2J\xff":                            {Function: "a\uFFFD[2J\uFFFD"},
	} {
		if diff := cmp.Diff([]stacks.Frame{want}, perfEntry{name: name}.code().Frames()); diff != "" {
			t.Errorf("%q (-want +got):\n%s", name, diff)
		}
	}
}

// However a file is cut into writes, it has the same entries.
func FuzzPerfMap(f *testing.F) {
	f.Add([]byte("100 10 a\n0x200 0x8 JS:*f /a.js:1:2\n"), uint(12))
	f.Add([]byte("ffffffffffffffff 2 wraps\n1 0 empty\n\n1 1\n5 5 torn"), uint(30))
	f.Fuzz(func(t *testing.T, text []byte, cut uint) {
		var whole, pieces perfMap
		file := bytes.NewReader(text)
		whole.readLines(file, file.Size())
		pieces.readLines(file, int64(cut%uint(len(text)+1)))
		pieces.readLines(file, file.Size())
		if !slices.Equal(whole.entries, pieces.entries) {
			t.Errorf("read whole: %v; in pieces: %v", whole.entries, pieces.entries)
		}
		for _, entry := range whole.entries {
			if entry.start >= entry.end || entry.code().Known() != (entry.name != "") {
				t.Errorf("bad entry %+v", entry)
			}
		}
	})
}

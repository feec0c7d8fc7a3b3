package shim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/environ"
	"github.com/vramprof/vramprof/internal/base/safepath"
	"github.com/vramprof/vramprof/internal/binary/elffile"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/model/warnings"
)

// execs finds the programs that ran without the shim. The shim of the old program announces each exec, and
// the shim of the new program should then connect.
type execs struct {
	address string
	// library is the shim's path.
	library string

	mu      sync.Mutex
	awaited map[uint32]awaitedExec // by PID
	unseen  warnings.List
	closed  bool // later execs are after the end of the profile
}

type awaitedExec struct {
	warning warnings.Warning // what to say if its shim does not connect
	// due is the time by which it should connect, or zero if it is known that it cannot.
	due time.Time
	// canConnect says that it has no known obstacle, so it will connect unless it ends first.
	canConnect bool
}

// startTime is far more than the loader needs to get to the shim.
const startTime = time.Second

// toolsWithoutGPU are programs that use no GPU memory, and that frameworks and the driver run without the
// shim.
var toolsWithoutGPU = []string{
	"ldconfig", "ldconfig.real", "nvidia-modprobe", "nvidia-smi",
	"cc", "gcc", "ld", "objdump", "file", "git", "uname", "lscpu",
}

// expect serves a thread that waits at the entry of execve.
func (e *execs) expect(q *request, pid uint32) {
	path := source.ReadString(q, q.arguments[1])
	if !filepath.IsAbs(path) {
		path = q.workingDirectory() + "/" + path
	}
	obstacle, runs := obstacleFor(pid, path)
	if !runs {
		return // a search of PATH tries each folder in turn
	}
	env := source.ReadStrings(q, q.arguments[2])
	if q.died {
		return
	}
	auditors := environ.Get(env, auditVariable)
	e.await(pid, path, obstacle, environ.Get(env, addressVariable) == e.address && auditors != "",
		q.hasLock && strings.Contains(auditors, e.library) && existsIn(pid, e.library))
}

// existsIn reports whether a path leads to a file inside a process's root folder.
func existsIn(pid uint32, path string) bool {
	root, err := safepath.RootOf(pid)
	if err != nil {
		return false
	}
	defer root.Close()
	handle, err := safepath.Find(root, path)
	handle.Close()
	return err == nil
}

func (e *execs) await(pid uint32, path, obstacle string, keepsEnvironment, canReachUs bool) {
	name := filepath.Base(path)
	if slices.Contains(toolsWithoutGPU, name) {
		return
	}
	fix, due := useEBPF, time.Time{}
	switch {
	case !keepsEnvironment:
		obstacle = fmt.Sprintf("was started without %s and %s in its environment", auditVariable, addressVariable)
		fix = "pass these variables to it, or " + fix
	case obstacle == "":
		obstacle = "did not connect to vramprof, perhaps because it runs in a container or as another user"
		fix, due = "start vramprof in that container or as that user, or "+fix, time.Now().Add(startTime)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return
	}
	warning := warnings.MissedCalls.New("the shim could not see %s, which %s", name, obstacle).WithFix(fix)
	if earlier, ok := e.awaited[pid]; ok {
		e.giveUp(earlier.warning)
	} else if len(e.awaited) >= maxAwaited {
		// This many programs cannot all still be starting.
		for _, earlier := range e.awaited {
			e.giveUp(earlier.warning)
		}
		clear(e.awaited)
	}
	e.awaited[pid] = awaitedExec{warning, due, canReachUs && !due.IsZero()}
}

const (
	maxAwaited = 4 * source.MaxProcesses
	maxUnseen  = 1024 // far more than are shown
)

func (e *execs) giveUp(w warnings.Warning) {
	if len(e.unseen) < maxUnseen {
		e.unseen.Add(w)
	}
}

// arrived notes that a program's shim has connected.
func (e *execs) arrived(pid uint32) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.awaited, pid)
}

// forgetEnded forgets the programs that were killed, or failed to load, before they got to the shim.
func (e *execs) forgetEnded() {
	e.mu.Lock()
	defer e.mu.Unlock()
	maps.DeleteFunc(e.awaited, func(pid uint32, exec awaitedExec) bool {
		return exec.canConnect && time.Now().Before(exec.due) && !(identity{pid: pid}).alive()
	})
}

// waitForStarting waits for the programs that are starting just as the command ends, as a daemon does.
func (e *execs) waitForStarting() {
	e.mu.Lock()
	e.closed = true
	awaited := maps.Clone(e.awaited)
	e.mu.Unlock()
	for pid, exec := range awaited {
		for time.Now().Before(exec.due) && e.isAwaited(pid) && (identity{pid: pid}).alive() {
			time.Sleep(time.Millisecond)
		}
	}
}

func (e *execs) isAwaited(pid uint32) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	_, ok := e.awaited[pid]
	return ok
}

func (e *execs) report(sink source.Sink) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, exec := range e.awaited {
		e.giveUp(exec.warning)
	}
	slices.SortFunc(e.unseen, func(a, b warnings.Warning) int { return cmp.Compare(a.Message, b.Message) })
	for _, w := range e.unseen {
		sink.Warn(source.AnyProcess, w)
	}
}

// maxInterpreters is how many #! lines the kernel follows.
const maxInterpreters = 4

// obstacleFor is obstacleIn for a path in a process's root folder.
func obstacleFor(pid uint32, path string) (obstacle string, runs bool) {
	root, _ := safepath.RootOf(pid) // ours, if we may not see its own
	defer root.Close()
	return obstacleIn(root, path, maxInterpreters)
}

// obstacleIn says what about a program keeps the shim out, if anything does.
// runs is false if exec is going to fail.
func obstacleIn(root *os.File, path string, depth int) (obstacle string, runs bool) {
	if !filepath.IsAbs(path) {
		path, _ = filepath.Abs(path)
	}
	handle, err := safepath.Find(root, path)
	if err != nil {
		// /proc/self/exe cannot be followed for another process, but is a program.
		return "", errors.Is(err, unix.ELOOP) && filepath.Base(path) == "exe"
	}
	defer handle.Close()
	info, err := handle.Stat()
	if err != nil || !info.Mode().IsRegular() || unix.Access(safepath.Through(handle), unix.X_OK) != nil {
		return "", false
	}
	if info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 {
		return "is setuid or setgid", true
	}
	if _, err := unix.Getxattr(safepath.Through(handle), "security.capability", nil); err == nil {
		return "has file capabilities", true
	}
	file, err := safepath.Reopen(handle)
	if err != nil {
		return "", true
	}
	defer file.Close()
	elf, err := elffile.Open(file, info.Size())
	switch {
	case errors.Is(err, elffile.ErrArchitecture):
		return otherArchitecture, true
	case err != nil:
		start := make([]byte, 256)
		n, _ := file.ReadAt(start, 0)
		line, _, _ := bytes.Cut(start[:n], []byte("\n"))
		line, isScript := bytes.CutPrefix(line, []byte("#!"))
		if words := strings.Fields(string(line)); isScript && len(words) > 0 && depth > 0 {
			return obstacleIn(root, words[0], depth-1)
		}
		return "", false
	case elf.Interpreter() == "" && elf.Soname() == "":
		return "is statically linked", true
	case strings.Contains(elf.Interpreter(), "musl"):
		return "is linked against musl", true
	default:
		return "", true
	}
}

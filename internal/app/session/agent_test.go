package session

import (
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/base/testenv"
	"github.com/vramprof/vramprof/internal/capture/source"
	"github.com/vramprof/vramprof/internal/capture/symbolizer"
	"github.com/vramprof/vramprof/internal/capture/wire"
	"github.com/vramprof/vramprof/internal/target/cpython"
	"github.com/vramprof/vramprof/internal/target/gpu"
	"github.com/vramprof/vramprof/internal/target/hooks"
	"github.com/vramprof/vramprof/internal/target/space"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func openFiles() (paths []string) {
	for _, link := range must(filepath.Glob("/proc/self/fd/*")) {
		if path, _ := os.Readlink(link); strings.HasPrefix(path, "/") {
			paths = append(paths, path)
		}
	}
	return paths
}

// startDeletedProgram returns a process that has printed the address of its function "allocate".
func startDeletedProgram(t *testing.T) (cmd *exec.Cmd, address uint64) {
	path := filepath.Join(t.TempDir(), "program")
	compile := exec.Command(testenv.Tool(t, "cc"), "-x", "c", "-o", path, "-")
	compile.Stdin = strings.NewReader(`#include <stdio.h>
		void allocate(void) { getchar(); }
		int main(void) { printf("%p\n", allocate); fflush(stdout); allocate(); }`)
	must(compile.Output())
	cmd = exec.Command(path)
	must(cmd.StdinPipe())
	output := must(cmd.StdoutPipe())
	must(0, cmd.Start())
	must(fmt.Fscan(output, &address))
	must(0, os.Remove(path))
	return cmd, address
}

func TestAgentClosesFilesWithoutGarbageCollection(t *testing.T) {
	cmd, address := startDeletedProgram(t)
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var gcBefore, gcAfter debug.GCStats
	debug.ReadGCStats(&gcBefore)
	before := openFiles()

	e := &engine{files: symbolizer.Files{}}
	e.gpus.query = func() *gpu.Inventory { return &gpu.Inventory{} }
	m := newMachine(e)
	m.shrunkAt = time.Now().Add(time.Hour)
	var backlog source.Backlog
	pid := uint32(cmd.Process.Pid)
	tracee := source.NewTracee(1, source.Process{PID: pid}, &backlog, wire.NewRuleCache(make([]byte, wire.RuleCacheBytes)))
	tracee.Hook = func(_ *space.Mapping, sites []hooks.Site) ([]hooks.Site, error) { return sites, nil }
	tracee.Refresh(2)
	tracee.Refresh(3)
	backlog.Deliver(m, math.MaxUint64)
	p := m.running()[0]
	p.table.Intern(tracee.Space(), tracee.Generated, []cpython.Entry{{Address: address + 1}}, false, "")

	must(0, cmd.Process.Kill())
	_ = cmd.Wait()
	tracee.End(4)
	backlog.Deliver(m, math.MaxUint64)
	space.CloseUnused()
	if open := openFiles(); len(open) != len(before)+1 || !slices.Contains(open, cmd.Path+" (deleted)") {
		t.Errorf("only the file with a stack in it should have stayed open: had %q, has %q", before, open)
	}
	p.symbolizer.Update()
	if name := p.symbolizer.Whole(0).Locations[0].Frames[0].Function; name != "allocate" {
		t.Errorf("the frame in the deleted file is named %q", name)
	}

	m.publish(m.update())
	if open := openFiles(); !slices.Equal(open, before) {
		t.Errorf("had %q, has %q", before, open)
	}
	if debug.ReadGCStats(&gcAfter); gcAfter.NumGC != gcBefore.NumGC {
		t.Error("a garbage collection ran, so this test shows nothing")
	}
}

package e2e

import (
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func TestProcessTrees(t *testing.T) {
	eachBinding(t,
		[]binding{{name: "shared", program: "tree"}, {name: "static", program: "tree-static"}},
		[]string{
			"forks", "fork_after_cuda", "daemonizes", "vforks", "spawns", "execs",
			"execs_from_thread", "exec_fails", "threads", "other_thread_waits",
		},
		func(r *result) { r.wantExact() })
}

// The runtime loads the driver only after the main thread has ended.
func TestMainThreadExits(t *testing.T) {
	eachCase(t, []string{"tree", "tree-static"}, func(_ *testing.T, j *job, name string) {
		r := j.run(program(name), "main_thread_exits")
		if j.varies = true; j.source.privileged {
			r.wantCounts()
			r.wantIncomplete("after the main thread had ended")
		} else {
			r.wantExact()
		}
	})
}

func TestScripts(t *testing.T) {
	const body = `"$1" leaf; ("$1" leaf) & "$1" leaf | cat; wait; echo "$(env "$1" leaf)"; exec "$1" leaf` + "\n"
	scripts := map[string]string{"sh": "#!/bin/sh\n" + body, "bash": "#!/usr/bin/env bash\n" + body, "no_interpreter": body}
	eachCase(t, keys(scripts), func(t *testing.T, j *job, name string) {
		r := j.run(j.write("script", scripts[name]), program("tree")).wantExact()
		if len(r.ledger()) != 5 {
			t.Errorf("want five processes, have %v", r.ledger())
		}
	})
}

// A launcher that the shim cannot enter makes a profile incomplete, though its children are seen.
func TestLaunchersWithoutLibc(t *testing.T) {
	launchers := map[string][]string{"golauncher": nil, "launcher": {"8"}}
	eachCase(t, keys(launchers), func(t *testing.T, j *job, name string) {
		command := append([]string{program(name)}, launchers[name]...)
		r := j.run(append(command, program("instant"))...)
		r.wantCounts()
		if len(r.ledger()) != 8 {
			t.Errorf("want eight processes, have %v", r.ledger())
		}
	})
}

func TestFirstAllocationIsNeverMissed(t *testing.T) {
	const runs = 12
	commands := map[string]func() string{
		"shared":  func() string { return program("instant") },
		"static":  func() string { return program("instant-static") },
		"library": func() string { return "env LD_PRELOAD=" + program("libinstant.so") + " false" },
	}
	eachCase(t, keys(commands), func(t *testing.T, j *job, name string) {
		loop := "for i in $(seq " + strconv.Itoa(runs/2) + "); do $0 & $0; wait; done"
		r := j.run("sh", "-c", loop, commands[name]()).wantExact()
		if seen := total(r.heap.at("before_main")).InUseObjects; seen != runs {
			t.Errorf("%d allocations have the constructor's stack, want %d", seen, runs)
		}
	})
}

func TestCommandItselfAllocatesInConstructor(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.run(program("instant")).wantExact().heap.only(t, "before_main")
	})
}

// unshare stops itself for good when it sees its child stopped.
func TestNewPIDNamespace(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		unshare := []string{testenv.Tool(t, "unshare"), "--map-root-user", "--pid", "--fork"}
		if output, err := j.command(append(unshare, "true")...).CombinedOutput(); err != nil {
			needSimulator(t)
			testenv.Lacks(t, "user namespaces: %s", output)
		}
		// The simulator reports the PIDs inside the namespace.
		r := j.run(append(unshare, program("tree"), "forks")...).wantExact(anyPID)
		if len(r.ledger()) != 9 {
			t.Errorf("want nine processes, have %v", r.ledger())
		}
	})
}

// su also stops with its child, and changes user on the way.
func TestThroughSu(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needRoot(t)
		su := testenv.Tool(t, "su")
		// The loader of a setuid program may drop the library path.
		j.run(su, "-m", "-s", "/bin/sh", "nobody", "-c",
			"LD_LIBRARY_PATH='"+j.getenv("LD_LIBRARY_PATH")+"' "+program("tree")+" forks").wantExact()
	})
}

var debuggers = map[string][]string{
	"strace": {"-f", "-o", "/dev/null"},
	"gdb":    {"-nx", "-batch", "-return-child-result", "-ex", "break keep", "-ex", "run", "-ex", "delete", "-ex", "continue", "--args"},
}

func runUnder(j *job, debugger string, command ...string) *result {
	j.t.Helper()
	return j.run(slices.Concat([]string{testenv.Tool(j.t, debugger)}, debuggers[debugger], command)...)
}

func TestUnderDebuggers(t *testing.T) {
	eachCase(t, keys(debuggers), func(t *testing.T, j *job, name string) {
		r := runUnder(j, name, program("tree"), "threads")
		r.wantCounts()
		if name == "gdb" {
			wantMatches(t, "gdb's output", r.stdout, "Breakpoint 1, keep", "exited normally")
		}
	})
}

// wantExactOrAdmitted is for a child that eBPF cannot hold while its probes are
// attached, and which may therefore get ahead of them.
func wantExactOrAdmitted(r *result) {
	r.t.Helper()
	r.job.varies = true
	if r.job.source.name == ebpfSource.name && !maps.Equal(r.ledger(), r.job.expected()) {
		r.wantIncomplete("before the probes were in place")
	} else {
		r.wantCounts()
	}
}

// Holding a child takes ptrace, and a process has only one tracer.
func TestForkUnderDebuggers(t *testing.T) {
	eachCase(t, keys(debuggers), func(_ *testing.T, j *job, name string) {
		wantExactOrAdmitted(runUnder(j, name, program("tree"), "forks"))
	})
}

// Nothing warns of a fork that bypasses the C library in a program that has one.
func TestRawSystemCalls(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		wantExactOrAdmitted(j.run(program("tree"), "raw_system_calls"))
	})
}

func TestDescendantOutlivesCommand(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		// The daemon reads the command's standard input, and the command ends once it has allocated.
		p := j.start("sh", "-c", `exec 3<&0; mkfifo ready; "$0" pauses <&3 | { head -n 1 >ready; cat; } & cat ready`, program("tree"))
		j.await("vramprof to end", p.hasEnded)
		r := p.wait().wantStatus(0)
		r.wantStderr("outlived the command")
		r.heap.only(j.t, "keep")
		j.await("the descendant to finish", func() bool { return matches(p.stdout(), "finished") })
	})
}

func TestDaemonIsSaidToOutliveTheCommand(t *testing.T) {
	// Each daemon lasts until the test closes its input.
	commands := map[string][]string{
		"execs":      {"sh", "-c", `exec setsid -f cat`},
		"only_forks": {"sh", "-c", `exec 3<&0; { read line <&3; } &`},
	}
	eachCase(t, keys(commands), func(_ *testing.T, j *job, name string) {
		j.varies = true
		p := j.start(commands[name]...)
		j.await("vramprof to end", p.hasEnded)
		r := p.wait().wantStatus(0)
		r.wantStderr("at least 1 process outlived the command")
		r.wantComplete()
	})
}

// Whoever reads a process's memory keeps its address space, even after the process has ended.
func TestEndedProcessIsNotSaidToOutliveTheCommand(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		p := j.start("sh", "-c", "echo $$; read line")
		pid, err := strconv.Atoi(p.awaitOutput(`(\d+)\n`)[1])
		must(t, err)
		shell, err := procfs.NewProc(pid)
		must(t, err)
		mappings, err := shell.ProcMaps()
		must(t, err)
		code := mappings[slices.IndexFunc(mappings, func(m *procfs.ProcMap) bool { return m.Perms.Execute })]
		// Each of these reads is one system call that takes many milliseconds.
		buffer := make([]byte, code.EndAddr-code.StartAddr)
		to := slices.Repeat([]unix.Iovec{{Base: &buffer[0], Len: uint64(len(buffer))}}, 1024)
		from := slices.Repeat([]unix.RemoteIovec{{Base: code.StartAddr, Len: len(buffer)}}, 1024)
		for range 16 {
			go unix.ProcessVMReadv(pid, to, from, 0) //nolint:errcheck // it fails once the shell has ended
		}
		p.send("\n")
		p.wait().wantStatus(0).wantNoStderr("outlived")
	})
}

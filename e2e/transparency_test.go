package e2e

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStandardStreams(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		const input = "any\x00bytes\r\nat all"
		p := j.start("sh", "-c", "cat; echo complaint >&2")
		p.send(input)
		r := p.wait().wantStatus(0)
		if r.stdout != input {
			t.Errorf("standard output is %q, want %q", r.stdout, input)
		}
		r.wantStderr(`(?m)^complaint$`)
	})
}

func TestArguments(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		if got := j.run("printf", "[%s]", "", "two words", "--force", "--", "-o").stdout; got != "[][two words][--force][--][-o]" {
			t.Errorf("the command got %s", got)
		}
	})
}

// withAndWithout returns what a command prints alone and under vramprof, when
// a shell has first run some setup.
func withAndWithout(j *job, setup string, command ...string) (alone, profiled string) {
	j.t.Helper()
	j.wrapper = []string{"sh", "-c", setup + "\nexec \"$@\"", "sh"}
	p := j.spawn(j.command(append(slices.Clone(j.wrapper), command...)...))
	if status := p.exit(); status != 0 || p.stdout() == "" {
		j.t.Fatalf("alone, the command prints %q and exits with %d", p.stdout(), status)
	}
	return p.stdout(), j.run(command...).stdout
}

func TestInheritedState(t *testing.T) {
	cases := map[string]struct {
		setup   string
		command []string
	}{
		"descriptors":      {"exec 3</dev/null 7>/dev/null", []string{"ls", "/proc/self/fd"}},
		"closed_input":     {"exec <&-", []string{"sh", "-c", "test -e /proc/$$/fd/0; echo $?"}},
		"default_signals":  {"", []string{"grep", "^Sig[BI]", "/proc/self/status"}},
		"ignored_signals":  {"trap '' HUP INT PIPE USR1 TSTP", []string{"grep", "^Sig[BI]", "/proc/self/status"}},
		"descriptor_limit": {"ulimit -Sn 256", []string{"cat", "/proc/self/limits"}},
		"credentials":      {"umask 027", []string{"grep", "-E", "^(Umask|Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp|TracerPid):", "/proc/self/status"}},
		"working_folder":   {"", []string{"pwd"}},
	}
	eachCase(t, keys(cases), func(t *testing.T, j *job, name string) {
		if alone, profiled := withAndWithout(j, cases[name].setup, cases[name].command...); alone != profiled {
			t.Errorf("the command sees a difference (-alone +profiled):\n%s", cmp.Diff(alone, profiled))
		}
	})
}

func TestExtraDescriptor(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		extra := j.logFile()
		defer extra.Close()
		cmd := j.command(j.commandLine("sh", "-c", "echo through three >&3")...)
		cmd.ExtraFiles = []*os.File{extra}
		j.spawn(cmd).wait().wantStatus(0)
		wantMatches(t, "the file", contents(extra.Name()), "^through three\n$")
	})
}

func TestEnvironment(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.setenv("EMPTY", "")
		j.setenv("ODD", "a=b c\td")
		alone, profiled := withAndWithout(j, "", "env")
		added := func(line string) bool {
			return line == "ENABLE_GDBLISTENER=1" || strings.HasPrefix(line, "VRAMPROF_SOCKET=") ||
				slices.ContainsFunc(j.source.variables, func(prefix string) bool { return strings.HasPrefix(line, prefix) })
		}
		if diff := cmp.Diff(strings.Split(alone, "\n"), slices.DeleteFunc(strings.Split(profiled, "\n"), added)); diff != "" {
			t.Errorf("the environment differs (-alone +profiled):\n%s", diff)
		}
	})
}

func TestExitStatus(t *testing.T) {
	statuses := map[string]int{
		"exit 1": 1, "exit 42": 42, "exit 255": 255,
		"kill -TERM $$": 128 + 15, "kill -KILL $$": 128 + 9, "ulimit -c 0; kill -SEGV $$": 128 + 11,
	}
	eachCase(t, keys(statuses), func(_ *testing.T, j *job, ending string) {
		j.start("sh", "-c", `"$0" leaf; `+ending, program("tree")).wait().wantStatus(statuses[ending]).wantExact()
	})
}

func TestSignalsAreForwarded(t *testing.T) {
	signals := map[string]syscall.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "USR1": syscall.SIGUSR1}
	eachCase(t, keys(signals), func(_ *testing.T, j *job, name string) {
		p := j.start("sh", "-c", `trap 'exit 33' `+name+`; "$0" leaf; echo ready; read line`, program("tree"))
		p.awaitOutput("ready")
		p.signal(signals[name])
		j.await("the command to act on the signal", p.hasEnded)
		p.wait().wantStatus(33).wantExact()
	})
}

func TestClosedStandardError(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		read, write, err := os.Pipe()
		must(t, err)
		read.Close()
		defer write.Close()
		cmd := j.command(j.commandLine(program("tree"), "leaf")...)
		cmd.Stderr = write
		j.spawn(cmd).wait().wantStatus(0).wantExact()
	})
}

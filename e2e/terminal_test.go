package e2e

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

const prompt = "<prompt>"

// terminal is a person at an interactive bash.
type terminal struct {
	*process
	keyboard *os.File
	read     int // how much of the screen has been expected
}

// openTerminal starts a command line that ends in bash.
func openTerminal(j *job, words []string) *terminal {
	j.t.Helper()
	master, slave, err := pty.Open()
	must(j.t, err)
	defer slave.Close()
	j.setenv("PS1", prompt)
	j.setenv("TERM", "dumb")
	j.setenv("TREE", program("tree"))
	cmd := j.command(words...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = slave, slave, slave
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: j.user, Setsid: true, Setctty: true}
	term := &terminal{process: j.spawn(cmd), keyboard: master}

	screen, err := os.OpenFile(term.stdoutPath, os.O_WRONLY, 0)
	must(j.t, err)
	go func() {
		defer screen.Close()
		_, _ = io.Copy(screen, master)
	}()
	j.t.Cleanup(func() { master.Close() })
	term.expect(prompt)
	return term
}

func bash(t *testing.T) []string {
	return []string{testenv.Tool(t, "bash"), "--norc", "--noprofile", "--noediting", "-i"}
}

// press types some keys, and waits for each pattern in turn.
func (term *terminal) press(keys string, patterns ...string) {
	term.job.t.Helper()
	_, err := term.keyboard.WriteString(keys)
	must(term.job.t, err)
	for _, pattern := range patterns {
		term.expect(pattern)
	}
}

func (term *terminal) expect(pattern string) {
	term.job.t.Helper()
	re := regexp.MustCompile(pattern)
	term.job.await("the terminal to show "+pattern, func() bool {
		found := re.FindStringIndex(term.stdout()[term.read:])
		if found != nil {
			term.read += found[1]
		}
		return found != nil
	})
}

const (
	controlC = "\x03"
	controlZ = "\x1a"
)

func TestInteractiveShellAsCommand(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		term := openTerminal(j, j.commandLine(bash(t)...))
		term.press("for i in 1 2 3 4 5; do $TREE leaf | cat; done; $TREE forks; echo status=$?\n", "status=0", prompt)
		if strings.Contains(term.stdout(), "Stopped") {
			t.Error("the shell saw a job stop")
		}

		term.press("sh -c 'echo started $$; read line'\n", `started \d`)
		term.press(controlC, prompt)
		term.press("echo status=$?\n", "status=130", prompt)

		term.press("$TREE pauses\n", "holding")
		term.press(controlZ, "Stopped", prompt)
		term.press("fg\n", "pauses")
		term.press("\n", "swapped")
		term.press("\n", "finished", prompt)
		term.press("exit 7\n", "go tool pprof")
		term.wait().wantStatus(7).wantExact()
	})
}

func TestJobControlOfVramprof(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		term := openTerminal(j, bash(t))
		term.press(strings.Join(j.commandLine("$TREE", "pauses"), " ")+"\n", "holding")
		term.press(controlZ, "Stopped", prompt)
		term.press("fg\n", "pauses")
		term.press("\n", "swapped")
		term.press("\n", "finished", "go tool pprof", prompt)
		term.press("exit\n")
		term.wait().wantStatus(0).wantExact()
	})
}

func TestInterruptStillWritesProfile(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		term := openTerminal(j, bash(t))
		term.press(strings.Join(j.commandLine("$TREE", "pauses"), " ")+"\n", "holding")
		term.press(controlC, "go tool pprof", prompt)
		term.press("exit\n")
		if held := term.wait().wantStatus(128+2).heap.only(t, "keep").counts(); held.InUseBytes != 1<<20 {
			t.Errorf("the profile has %+v", held)
		}
	})
}

func TestPythonPrompt(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.varies = true
		j.setenv("PYTHONPATH", filepath.Dir(j.pythonScript("cuda.py")))
		python := askPython(t, testenv.Tool(t, "python3"), "sys.executable")
		term := openTerminal(j, bash(t))
		term.press(strings.Join(j.commandLine(python, "-q"), " ")+"\n", ">>> ")
		term.press("import cuda, time; cuda.allocate()\n", `"size": 1000`, ">>> ")
		// Python notices a signal that comes just before a sleep only when that sleep ends.
		term.press("print('asleep', 1 + 1); [time.sleep(0.1) for _ in range(6000)]\n", "asleep 2")
		term.press(controlC, "KeyboardInterrupt", ">>> ")
		term.press(controlZ, "Stopped", prompt)
		term.press("fg\n", "-q")
		term.press("cuda.allocate()\n", `"size": 1001`, ">>> ")
		term.press("exit(3)\n", "go tool pprof", prompt)
		term.press("exit\n")
		r := term.wait().wantStatus(3)
		r.wantComplete()
		for size := int64(1000); size <= 1001; size++ {
			wantCalls(t, r.ofSize(size), "allocate", "<module>")
		}
	})
}

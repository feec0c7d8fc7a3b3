package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// stranger is a user who has nothing to do with the run.
const stranger = 61003

// knock tries both ways to the channel whose address it is given.
const knock = `
import os, socket, sys
token, path = sys.argv[1].split("/", 1)
try:
    os.open("/" + path, os.O_RDONLY)
    print("path open")
except PermissionError:
    print("path closed")
fd_socket = socket.socket(socket.AF_UNIX)
fd_socket.connect("\0" + token)
print("socket open" if socket.recv_fds(fd_socket, 1, 1)[1] else "socket closed")
`

func TestTheChannelIsClosedToOtherUsers(t *testing.T) {
	t.Parallel()
	needRoot(t)
	testenv.Tool(t, "python3")
	j := newJob(t, shimSource)
	p := j.start("sh", "-c", `echo "at $VRAMPROF_SHIM"; cat`)
	address := p.awaitOutput(`at (\S+)\n`)[1]
	for user, want := range map[uint32]string{nobody: "path open\nsocket open\n", stranger: "path closed\nsocket closed\n"} {
		cmd := j.command("env", "python3", "-c", knock, address)
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: user, Gid: user}
		if got, err := cmd.CombinedOutput(); err != nil || string(got) != want {
			t.Errorf("user %d got %q, %v; want %q", user, got, err, want)
		}
	}
	p.wait().wantStatus(0)
}

func TestRootWritesThroughNoPlantedLink(t *testing.T) {
	t.Parallel()
	needRoot(t)
	j := newJob(t, shimSource)
	j.user = nil
	must(t, os.Mkdir(j.path("private"), 0o700))
	for _, link := range []string{"own", "planted"} {
		must(t, os.Symlink("private", j.path(link)))
	}
	must(t, os.Lchown(j.path("planted"), stranger, stranger))
	run := func(out string) []string { return []string{"run", "--source", "shim", "-o", out, "--", "true"} }

	if text, err := j.command(append([]string{vramprof()}, run("own/out")...)...).CombinedOutput(); err != nil {
		t.Fatalf("our own link gives %v: %s", err, text)
	}
	for _, args := range [][]string{
		run("planted"), run("planted/new"), {"report", "-o", "planted/text", "own/out"}, {"export", "-o", "planted/profile", "own/out"},
	} {
		text, err := j.command(append([]string{vramprof()}, args...)...).CombinedOutput()
		if err == nil || !strings.Contains(string(text), "planted is a symbolic link of user 61003") {
			t.Errorf("%q gives %v: %s", args, err, text)
		}
	}
	if entries, _ := os.ReadDir(j.path("private")); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// window is a program on the screen of a tmux server of the case's own.
type window struct {
	job  *job
	tmux []string
}

// openWindow starts a command. When that ends, the window shows its status.
func (j *job) openWindow(width, height int, command ...string) *window {
	j.t.Helper()
	w := &window{j, []string{testenv.Tool(j.t, "tmux"), "-u", "-f", os.DevNull, "-S", j.path("tmux.socket")}}
	j.setenv("LANG", "C.UTF-8")
	j.setenv("SHELL", "/bin/sh") // nobody's own refuses to start
	w.do(append([]string{
		"new-session", "-d", "-x", fmt.Sprint(width), "-y", fmt.Sprint(height), "sh", "-c", `"$@"; echo "status $?"; read -r _`, "sh",
	}, command...)...)
	j.t.Cleanup(func() { w.do("kill-server") })
	return w
}

func (w *window) do(args ...string) string {
	w.job.t.Helper()
	output, err := w.job.command(slices.Concat(w.tmux, args)...).CombinedOutput()
	if err != nil {
		w.job.t.Fatalf("tmux %s: %v\n%s", args[0], err, output)
	}
	return string(output)
}

// press takes tmux's names of keys, or text.
func (w *window) press(keys ...string) { w.do(append([]string{"send-keys"}, keys...)...) }

func (w *window) resize(width, height int) {
	w.do("resize-window", "-x", fmt.Sprint(width), "-y", fmt.Sprint(height))
}

// expect waits for a screen that matches all patterns, and none of those that
// start with "!". `go test -v` shows it.
func (w *window) expect(patterns ...string) (screen string) {
	w.job.t.Helper()
	fails := func(pattern string) bool {
		bare, absent := strings.CutPrefix(pattern, "!")
		return matches(screen, "(?m)"+bare) == absent
	}
	defer func() { w.job.t.Logf("the screen:\n%s", screen) }()
	w.job.await(fmt.Sprintf("a screen with %q", patterns), func() bool {
		time.Sleep(50 * time.Millisecond) // each look starts a process
		screen = w.do("capture-pane", "-p")
		return !slices.ContainsFunc(patterns, fails)
	})
	return screen
}

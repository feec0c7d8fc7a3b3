package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/recording"
)

// Command is one that was recorded.
type Command struct {
	// Name tells it from the other recordings' commands.
	Name string
	Exit *recording.Exit
}

// crashes are the signals that a program's own fault brings on.
var crashes = []syscall.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGFPE, unix.SIGABRT, unix.SIGTRAP, unix.SIGSYS}

// mostNamed is how many of the commands that ended in the same way are named.
const mostNamed = 4

// Endings says how the commands ended, with one line for each way but success.
// Crashes come first, since they usually bring the other ranks down.
func Endings(commands []Command) []string {
	var ways []recording.Exit
	names := map[recording.Exit][]string{}
	for _, c := range commands {
		if c.Exit == nil || *c.Exit == (recording.Exit{}) {
			continue
		}
		if names[*c.Exit] == nil {
			ways = append(ways, *c.Exit)
		}
		names[*c.Exit] = append(names[*c.Exit], c.Name)
	}
	slices.SortStableFunc(ways, func(a, b recording.Exit) int { return cmp.Compare(severity(b), severity(a)) })
	var lines []string
	for _, way := range ways {
		who := "the command"
		if all := names[way]; len(commands) > 1 {
			who += " of " + strings.Join(all[:min(len(all), mostNamed)], ", ")
			if len(all) > mostNamed {
				who += fmt.Sprintf(" and %d more", len(all)-mostNamed)
			}
		}
		lines = append(lines, Printable(who+" "+ending(way)))
	}
	return lines
}

func isCrash(signal int) bool { return slices.Contains(crashes, syscall.Signal(signal)) }

func severity(e recording.Exit) int {
	switch {
	case isCrash(e.Signal):
		return 2
	case e.Signal == int(unix.SIGKILL):
		return 1
	default:
		return 0
	}
}

func ending(e recording.Exit) string {
	if e.Signal == 0 {
		text := fmt.Sprintf("failed with exit status %d", e.Status)
		if signal := e.Status - 128; isCrash(signal) || signal == int(unix.SIGKILL) {
			text += ", which is how a shell reports " + SignalName(signal)
		}
		return text
	}
	text := "was killed by " + SignalName(e.Signal)
	if isCrash(e.Signal) {
		text = fmt.Sprintf("crashed with %s (%v)", SignalName(e.Signal), syscall.Signal(e.Signal))
	}
	if e.CoreDumped {
		text += " and dumped core"
	}
	return text
}

// SignalName returns a name such as SIGSEGV, or the number of a signal that has none.
func SignalName(number int) string {
	return cmp.Or(unix.SignalName(syscall.Signal(number)), fmt.Sprint("signal ", number))
}

func (r *Run) writeEndings(w io.Writer, prefix string) {
	for _, line := range r.Endings {
		fmt.Fprintf(w, "%s%s\n", prefix, line)
	}
}

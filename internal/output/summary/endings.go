package summary

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/text"
)

// crashes are the signals that a bug in the program causes.
var crashes = []syscall.Signal{unix.SIGSEGV, unix.SIGBUS, unix.SIGILL, unix.SIGFPE, unix.SIGABRT, unix.SIGTRAP, unix.SIGSYS}

// mostNamed is how many of the commands that ended in the same way are named.
const mostNamed = 4

// Endings says how the commands ended, with one line for each way but success.
// Crashes come first, since they usually make the other ranks fail.
func Endings(recordings []*recording.Recording) []string {
	var ways []recording.Exit
	names := map[recording.Exit][]string{}
	for _, c := range recordings {
		if c.Exit == nil || *c.Exit == (recording.Exit{}) {
			continue
		}
		if names[*c.Exit] == nil {
			ways = append(ways, *c.Exit)
		}
		names[*c.Exit] = append(names[*c.Exit], c.Path)
	}
	slices.SortStableFunc(ways, func(a, b recording.Exit) int { return cmp.Compare(severity(b), severity(a)) })
	var lines []string
	for _, way := range ways {
		who := "the command"
		if all := names[way]; len(recordings) > 1 {
			who += " of " + strings.Join(all[:min(len(all), mostNamed)], ", ")
			if len(all) > mostNamed {
				who += fmt.Sprintf(" and %d more", len(all)-mostNamed)
			}
		}
		lines = append(lines, text.Printable(who+" "+ending(way)))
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
		words := fmt.Sprintf("failed with exit status %d", e.Status)
		if signal := e.Status - 128; isCrash(signal) || signal == int(unix.SIGKILL) {
			words += ", which is how a shell reports " + SignalName(signal)
		}
		return words
	}
	words := "was killed by " + SignalName(e.Signal)
	if isCrash(e.Signal) {
		words = fmt.Sprintf("crashed with %s (%v)", SignalName(e.Signal), syscall.Signal(e.Signal))
	}
	if e.CoreDumped {
		words += " and dumped core"
	}
	return words
}

// SignalName returns a name such as SIGSEGV, or the number of a signal that has none.
func SignalName(number int) string {
	return cmp.Or(unix.SignalName(syscall.Signal(number)), fmt.Sprint("signal ", number))
}

func writeEndings(w io.Writer, r *report.Report, prefix string) {
	for _, line := range Endings(r.Recordings) {
		fmt.Fprintf(w, "%s%s\n", prefix, line)
	}
}

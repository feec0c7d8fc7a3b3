package summary

import (
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/base/text"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

const frameIndent = "      "

// namedByOp reports whether a stack's op says more than its frames, none of which is the user's.
func namedByOp(s *stacks.Stack) bool { return s.Op != "" && s.Own() < 0 }

// ownLines describes the innermost frames that are the user's own, or else the op.
func ownLines(s *stacks.Stack, limit int) []string { return slices.Collect(eachOwnLine(s, limit)) }

func eachOwnLine(s *stacks.Stack, limit int) iter.Seq[string] {
	if namedByOp(s) {
		return slices.Values([]string{"op " + s.Op})
	}
	return s.EachOwnLine(limit, "  ")
}

// withThrough names the library's function beside the first frame. On the first screen, that must not cost a line.
func withThrough(lines []string, through string, room length) []string {
	if len(lines) > 0 && through != "" && !strings.HasPrefix(lines[0], "op ") {
		if line := lines[0] + "  (through " + through + ")"; room == long || fits(frameIndent+text.Printable(line)) {
			lines[0] = line
		}
	}
	return lines
}

func writeStack(w io.Writer, s *stacks.Stack, room length) {
	writeLines(w, withThrough(ownLines(s, room.frames), s.Through("  "), room))
}

func writeLines(w io.Writer, lines []string) {
	for _, line := range lines {
		fmt.Fprintf(w, "%s%s\n", frameIndent, text.Printable(line))
	}
}

// writeInnermost writes one frame of a stack, after a label.
func writeInnermost(w io.Writer, label string, s *stacks.Stack) {
	for _, line := range ownLines(s, 1) {
		fmt.Fprintf(w, "  %s %s\n", label, text.Printable(line))
	}
}

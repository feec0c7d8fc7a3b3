package summary

import (
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
)

// writeRest says how many items of a list are not shown, if there are any.
func writeRest(w io.Writer, count int, noun string) {
	if count > 0 {
		fmt.Fprintf(w, "  and %s\n", quantity.Count(int64(count), noun))
	}
}

const width = 80

// words keeps a number with its unit.
var words = regexp.MustCompile(`[\d.,]+ [KMGT]?i?B\b\S*|\S+`)

func fits(line string) bool { return utf8.RuneCountInString(line) <= width }

func writeWrapped(w io.Writer, paragraph string) { writeIndented(w, "  ", "  ", paragraph) }

// writeIndented starts the first line with one margin, and the others with another. It writes nothing for an empty paragraph.
func writeIndented(w io.Writer, first, others, paragraph string) {
	line := ""
	for _, word := range words.FindAllString(text.Printable(paragraph), -1) {
		switch {
		case line == "":
			line = first + word
		case fits(line + " " + word):
			line += " " + word
		default:
			fmt.Fprintln(w, line)
			line = others + word
		}
	}
	if line != "" {
		fmt.Fprintln(w, line)
	}
}

// rowsOf counts the rows that a text takes in a terminal.
func rowsOf(text string) (rows int) {
	for line := range strings.Lines(text) {
		rows += max(1, (utf8.RuneCountInString(strings.TrimSuffix(line, "\n"))+width-1)/width)
	}
	return rows
}

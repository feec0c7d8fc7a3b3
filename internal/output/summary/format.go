package summary

import (
	"fmt"
	"io"
	"regexp"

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

func writeWrapped(w io.Writer, paragraph string) { writeIndented(w, " ", paragraph) }

// writeIndented starts each line with the margin and a space.
func writeIndented(w io.Writer, margin, paragraph string) {
	line := margin
	for _, word := range words.FindAllString(text.Printable(paragraph), -1) {
		if len(line)+1+len(word) > width && line != margin {
			fmt.Fprintln(w, line)
			line = margin
		}
		line += " " + word
	}
	fmt.Fprintln(w, line)
}

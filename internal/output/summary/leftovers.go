package summary

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
)

// Leftovers says what GPU memory a test has left behind, or returns "" if there is none. The first line can stand alone.
func Leftovers(v findings.Leftovers) string {
	if len(v.Blamed) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "The test left %s of GPU memory behind", quantity.Bytes(v.Blamed.Totals().Used.Bytes))
	if len(v.Holders) > 0 && v.Holders[0].HasVariable() {
		fmt.Fprintf(&b, ", in %s", text.Printable(v.Holders[0].Path))
	}
	b.WriteString("\n  It was allocated at:\n")
	places := slices.Clone(v.Blamed)
	for i := range places {
		places[i].Holding = nil // the holders have their own list
	}
	writePlaces(&b, places, long.stacks)
	if !slices.ContainsFunc(v.Holders, func(h query.Holder) bool { return h.HasVariable() }) {
		b.WriteString("  vramprof found no Python variable that holds it.\n")
		return b.String()
	}
	held := slices.Clone(v.Holders)
	for i := range held {
		held[i].Drops = nil // a drop may also free the memory of other tests, which the verdict does not know
	}
	writeHoldersOf(&b, "It is held by", held, 0, long)
	return b.String()
}

package summary

import (
	"fmt"
	"io"
	"slices"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/model/snapshot"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// A finding's total can be that of many stacks, so these functions say when the frames are those of only a part.
const otherLines = "  (and other lines)"

// writeMembers writes the frames of a finding's stack, as far as its other stacks share them.
func writeMembers(w io.Writer, f *findings.Finding, room length) {
	if len(f.Members) < 2 {
		writeStack(w, f.Stack, room)
		return
	}
	var all, atLine int64
	same := row{Row: query.Row{Stacks: []query.Group[*stacks.Stack]{{Key: f.Stack}}}}
	first := fmt.Sprint(ownLines(f.Stack, 1))
	for _, m := range sampleOf(f.Members) {
		if all += m.Bytes; m.Stack != nil && fmt.Sprint(ownLines(m.Stack, 1)) == first {
			atLine += m.Bytes
			same.Stacks = append(same.Stacks, query.Group[*stacks.Stack]{Key: m.Stack, Totals: query.Totals{Used: snapshot.Amount{Bytes: m.Bytes}}})
		}
	}
	if !query.NearlyAll(atLine, all) {
		writePart(w, f.Stack, otherLines, room)
		return
	}
	same.Bytes, room.stackFrames = atLine, room.frames
	same.findFrames()
	writeLines(w, same.lines(room))
}

// sampledMembers bounds the work for a finding of very many stacks.
const sampledMembers = 500

// sampleOf lets one member stand for those that follow it, which are of a similar size.
func sampleOf(members []findings.Member) (sample []findings.Member) {
	for alike := range slices.Chunk(members, 1+len(members)/sampledMembers) {
		m := findings.Member{Stack: alike[0].Stack}
		for _, other := range alike {
			m.Bytes += other.Bytes
		}
		sample = append(sample, m)
	}
	return sample
}

// writeRoot writes the frames of a failure's root cause. It never names a library's function, which has only a part of such a total.
func writeRoot(w io.Writer, r *report.Report, f *findings.Finding, room length) {
	root, note := &f.Root, ""
	if root.Process != nil && root.Process != f.Process {
		fmt.Fprintf(w, "  In process %d, it comes from:\n", root.Process.PID)
	}
	if BlamesOwnBlocks(f) && f.Evidence.RootCause != findings.RootLimit {
		line, place := root.Stack.OwnLine(), root.Stack.Place()
		atLine := r.RecordingOf(f.Process).At(query.OOM).On(f.Device).Where(func(e *query.Entry) bool {
			return e.Process == f.Process && e.InUse.Bytes > 0 && e.Path.OwnLine() == line && (line != 0 || e.Path.Place() == place)
		})
		if atLine.Totals().Used.Bytes < root.Allocated/4*3 {
			note = otherLines
		}
	}
	writePart(w, root.Stack, note, room)
}

func writePart(w io.Writer, s *stacks.Stack, note string, room length) {
	if lines := ownLines(s, room.frames); len(lines) > 0 {
		lines[0] += note
		writeLines(w, lines)
	}
}

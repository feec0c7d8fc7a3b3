package summary

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/analysis/report"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/base/text"
)

// writeFindings writes the findings, or the verdict if there are none.
func writeFindings(w io.Writer, r *report.Report, prefix string, room length) {
	all := r.Notable()
	for i := range all[:min(len(all), room.findings)] {
		writeFinding(w, r, prefix, &all[i], room)
		if room == long {
			fmt.Fprintln(w)
		}
	}
	var kinds []string
	for _, f := range all[min(len(all), room.findings):] {
		// The failure has told of its root cause.
		if !f.IsRoot {
			kinds = append(kinds, f.Kind.Title())
		}
	}
	if kinds != nil {
		writeWrapped(w, fmt.Sprintf("and %s: %s", quantity.Count(int64(len(kinds)), "more finding"), strings.Join(slices.Compact(kinds), ", ")))
	}
	if verdict := r.Verdict(); len(all) == 0 && verdict != "" {
		if len(r.Warnings().Serious()) == 0 {
			verdict += peakInBrief(r)
		}
		fmt.Fprintf(w, "%s%s\n", prefix, verdict)
		writeWrapped(w, r.TooFewSteps())
	}
}

// writeFinding writes what happened, where the memory comes from, what holds it, and what to do.
func writeFinding(w io.Writer, r *report.Report, prefix string, f *findings.Finding, room length) {
	fmt.Fprintf(w, "%s%s\n", prefix, text.Printable(heading(f, room)))
	writeWrapped(w, f.What)
	if f.Kind == findings.OOM {
		writeOrigins(w, r, f, room)
		// The first screen has this with the card.
		if split := f.Evidence.Split; split != nil && room == long {
			writeWrapped(w, failureTotals(split))
		}
	} else if f.HostCauses != nil {
		writeHostCauses(w, f.HostCauses, room)
	} else {
		if f.Stack != nil {
			writeMembers(w, f, room)
		}
		writeHoldersOf(w, "It is held by", f.Holders, f.Evidence.HoldersSeconds, room)
	}
	writeAdvice(w, f.Advice, room)
}

func heading(f *findings.Finding, room length) string {
	words := fmt.Sprintf("%s in %s %d", f.Kind.Title(), f.Process.Name, f.Process.PID)
	if f.Process.Rank != "" {
		words += ", rank " + f.Process.Rank
	}
	if room == long {
		words += " on " + f.Process.Host
	}
	if f.Device != nil {
		words += ", device " + f.Device.Label()
	}
	return words + unlessEmpty(": ", f.Evidence.RootCause.Title())
}

// writeOrigins leads with the root cause of a failure. The request is often only the one that came last.
func writeOrigins(w io.Writer, r *report.Report, f *findings.Finding, room length) {
	root := &f.Root
	isRequest := root.Stack != nil && f.Stack != nil && root.Process == f.Process && slices.Equal(ownLines(root.Stack, 1), ownLines(f.Stack, 1))
	switch {
	case root.Stack != nil:
		writeRoot(w, r, f, room)
	case f.Stack != nil && f.Evidence.RootCause == "":
		writeStack(w, f.Stack, room)
		isRequest = true
	}
	writeHoldersOf(w, "It is held by", root.Holders, f.Evidence.HoldersSeconds, room)
	switch {
	case f.Stack == nil:
	case room == long && (root.Stack != nil || !isRequest):
		fmt.Fprint(w, "  The request came from:\n")
		writeStack(w, f.Stack, room)
	case !isRequest:
		writeInnermost(w, "The request came from:", f.Stack)
	}
	samePath := func(a, b query.Holder) bool { return a.Path == b.Path && a.Bytes == b.Bytes }
	if room == long && !slices.EqualFunc(root.Holders, f.Holders, samePath) || len(root.Holders) == 0 && BlamesOwnBlocks(f) {
		writeHoldersOf(w, "The memory in use was held by", f.Holders, f.Evidence.HoldersSeconds, room)
	}
}

// BlamesOwnBlocks reports whether the memory that the process had in use may be why it failed.
func BlamesOwnBlocks(f *findings.Finding) bool {
	return f.Evidence.RootCause != findings.RootOtherProcess && f.Evidence.RootCause != findings.RootFragmentation
}

func writeAdvice(w io.Writer, all []findings.Advice, room length) {
	label := "What to do: "
	for _, a := range all[:min(len(all), room.advice)] {
		writeWrapped(w, label+AdviceText(a))
		label = "Also: "
	}
}

// AdviceText returns a row of advice with what it saves.
func AdviceText(a findings.Advice) string {
	if saving := quantity.Bytes(a.SavesBytes); a.SavesBytes > 0 && !strings.Contains(a.Text, saving) {
		return a.Text + " This saves about " + saving + "."
	}
	return a.Text
}

package findings

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/vramprof/vramprof/internal/base/text"
)

// Who is a process in the evidence of a finding. Its names are a promise to users.
type Who struct {
	PID     uint32 `json:"pid"`
	Process string `json:"process,omitempty"`
	Rank    string `json:"rank,omitempty"`
}

// mostNamed is how many PIDs or runs of numbers a sentence lists.
const mostNamed = 3

// nameProcesses names processes of one name, at the start of a sentence. noun is what to call several that have no ranks.
func nameProcesses(all []Who, noun string) string {
	var pids, ranks []string
	for _, p := range all {
		pids, ranks = append(pids, strconv.Itoa(int(p.PID))), append(ranks, text.Printable(p.Rank))
	}
	hasRanks := !slices.Contains(ranks, "") && len(distinct(ranks)) == len(all)
	details := numbered("PID", pids)
	if all[0].Process != "" {
		details = text.Printable(all[0].Process) + ", " + details
	}
	switch {
	case hasRanks && len(all) > mostNamed:
		return numbered("Rank", ranks)
	case hasRanks:
		return fmt.Sprintf("%s (%s)", numbered("Rank", ranks), details)
	case len(all) > 1:
		return fmt.Sprintf("%d %s (%s)", len(all), noun, details)
	case all[0].Process != "":
		return fmt.Sprintf("Process %s (%s)", pids[0], text.Printable(all[0].Process))
	default:
		return "Process " + pids[0]
	}
}

// distinct sorts numbers by their value, and drops repeats.
func distinct(numbers []string) []string {
	return slices.Compact(slices.SortedFunc(slices.Values(numbers), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) }))
}

// numbered lists things by their numbers, as in "device 0" or "ranks 1 to 3 and 7".
func numbered(noun string, numbers []string) string {
	if numbers = distinct(numbers); len(numbers) == 1 {
		return noun + " " + numbers[0]
	}
	var runs []string
	for len(numbers) > 0 && len(runs) < mostNamed {
		first, err := strconv.Atoi(numbers[0])
		n := 1
		for err == nil && n < len(numbers) && numbers[n] == strconv.Itoa(first+n) {
			n++
		}
		if n > 2 {
			runs, numbers = append(runs, numbers[0]+" to "+numbers[n-1]), numbers[n:]
		} else {
			runs, numbers = append(runs, numbers[0]), numbers[1:]
		}
	}
	if len(numbers) > 0 {
		runs = append(runs, fmt.Sprintf("%d more", len(numbers)))
	}
	last := len(runs) - 1
	if last == 0 {
		return noun + "s " + runs[0]
	}
	return noun + "s " + strings.Join(runs[:last], ", ") + " and " + runs[last]
}

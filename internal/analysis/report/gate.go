package report

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/analysis/query"
	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

// Gate is the conditions that a run must meet. With none, it is NoLeaks.
type Gate struct {
	NoLeaks, NoUnfreed, NoOOM bool
	MaxPeak, MaxReserved      *int64
	// Ignore leaves out the stacks that have a matching function or file, and IgnoreCategories those of some categories.
	// Neither applies to NoOOM and MaxReserved, which are about a whole device.
	Ignore           []*regexp.Regexp
	IgnoreCategories []string
}

// Validate refuses a gate that has an unknown category, or that could not fail.
func (g *Gate) Validate() error {
	for _, pattern := range g.Ignore {
		if pattern.MatchString("") {
			return fmt.Errorf("the pattern to ignore, %q, matches every stack, so the check could not fail", pattern)
		}
	}
	for _, name := range g.IgnoreCategories {
		if !slices.Contains(stacks.Categories, name) {
			return fmt.Errorf("there is no category %q to ignore; the categories are %s", name, strings.Join(stacks.Categories, ", "))
		}
	}
	if !slices.ContainsFunc(stacks.Categories, func(name string) bool { return !slices.Contains(g.IgnoreCategories, name) }) {
		return errors.New("every category is ignored, so the check could not fail")
	}
	return nil
}

func (g *Gate) checksLeaks() bool {
	return g.NoLeaks || !g.NoUnfreed && !g.NoOOM && g.MaxPeak == nil && g.MaxReserved == nil
}

func (g *Gate) ignores(stack *stacks.Stack) bool {
	if stack == nil {
		return false
	}
	return slices.Contains(g.IgnoreCategories, stack.Category) || slices.ContainsFunc(g.Ignore, func(pattern *regexp.Regexp) bool {
		return slices.ContainsFunc(stack.Frames(), func(f stacks.Frame) bool {
			return pattern.MatchString(f.Function) || f.File != "" && pattern.MatchString(f.File)
		})
	})
}

// counted returns the blocks that are not ignored, and words for the others, if there are any.
func (g *Gate) counted(v query.View) (kept query.View, note string) {
	kept = v.Blocks().Where(func(e *query.Entry) bool { return !g.ignores(e.Path) })
	if ignored := v.Blocks().Totals().Used.Bytes - kept.Totals().Used.Bytes; ignored > 0 {
		note = "; that leaves out " + quantity.Bytes(ignored) + " that is ignored"
	}
	return kept, note
}

// remainderOf returns nil if all stacks of a finding are ignored. If only some are, the finding is about the others.
func (g *Gate) remainderOf(f findings.Finding) *findings.Finding {
	members := f.Members
	if len(members) == 0 {
		members = []findings.Member{{Stack: f.Stack}}
	}
	kept := slices.DeleteFunc(slices.Clone(members), func(m findings.Member) bool { return g.ignores(m.Stack) })
	if len(kept) == 0 {
		return nil
	}
	if len(kept) < len(members) {
		var bytes, most int64
		for i, m := range kept {
			if bytes += m.Bytes; i == 0 || m.Bytes > most {
				f.Stack, most = m.Stack, m.Bytes
			}
		}
		if f.Members = kept; bytes > 0 {
			f.What += fmt.Sprintf(" Of that, %s is not ignored.", quantity.Bytes(bytes))
		}
	}
	return &f
}

package top

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vramprof/vramprof/internal/model/stacks"
)

// matcher returns a test for sites that have each word of a filter in their
// process, labels, functions or files.
func matcher(filter string) func(site, *stack) bool {
	var tests []func(site, *stack) bool
	for word := range strings.FieldsSeq(strings.ToLower(filter)) {
		tests = append(tests, wordMatcher(word))
	}
	return func(h site, s *stack) bool {
		return !slices.ContainsFunc(tests, func(matches func(site, *stack) bool) bool { return !matches(h, s) })
	}
}

// wordMatcher runs at each key that is typed, so it looks only once at what
// sites share.
func wordMatcher(word string) func(site, *stack) bool {
	has := func(text string) bool { return strings.Contains(strings.ToLower(text), word) }
	inProcess := remember(func(p process) bool { return has(p.String()) })
	inLocation := remember(func(l *stacks.Location) bool {
		return slices.ContainsFunc(l.Frames, func(f stacks.Frame) bool { return has(fmt.Sprintf("%s %s:%d", f.Function, f.File, f.Line)) })
	})
	inStack := remember(func(s *stack) bool {
		return slices.ContainsFunc(s.labels(), func(l [2]string) bool { return has(l[1]) }) || slices.ContainsFunc(s.Locations, inLocation)
	})
	return func(h site, s *stack) bool { return inStack(s) || inProcess(h.process) }
}

func remember[K comparable](test func(K) bool) func(K) bool {
	results := map[K]bool{}
	return func(key K) bool {
		result, known := results[key]
		if !known {
			result = test(key)
			results[key] = result
		}
		return result
	}
}

package report

import (
	"regexp"
	"strings"
	"testing"

	"github.com/vramprof/vramprof/internal/analysis/findings"
	"github.com/vramprof/vramprof/internal/model/stacks"
)

func TestGroupedLeakIsIgnoredOnlyIfAllOfItIs(t *testing.T) {
	member := func(function, category string, bytes int64) findings.Member {
		location := &stacks.Location{Frames: []stacks.Frame{{Function: function}}}
		return findings.Member{Stack: &stacks.Stack{Locations: []*stacks.Location{location}, Category: category}, Bytes: bytes}
	}
	leak := findings.Finding{Kind: findings.Leak, Members: []findings.Member{
		member("plan", stacks.Workspace, 900), member("log", stacks.Other, 20), member("keep", stacks.Activations, 80),
	}}
	leak.Stack = leak.Members[0].Stack
	for _, c := range []struct {
		pattern, categories string
		// function is that of the stack that is left, and says is what is added to the finding.
		function, says string
	}{
		{"nothing", "", "plan", ""},
		{"plan", "", "keep", " Of that, 100 B is not ignored."},
		{"keep", "workspace", "log", " Of that, 20 B is not ignored."},
		{"log", "", "plan", " Of that, 980 B is not ignored."},
		{"log", "workspace activations", "", ""},
		{"plan|log|keep", "", "", ""},
	} {
		gate := Gate{Ignore: []*regexp.Regexp{regexp.MustCompile(c.pattern)}, IgnoreCategories: strings.Fields(c.categories)}
		var function, says string
		if rest := gate.remainderOf(leak); rest != nil {
			function, says = rest.Stack.Frames()[0].Function, rest.What
		}
		if function != c.function || says != c.says {
			t.Errorf("%+v leaves %q, and says %q", c, function, says)
		}
	}
}

//go:build frameworks

package e2e

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// knownCase is a program of testdata/cases with its right answer.
type knownCase struct {
	command     string // the script and its arguments
	environment string // torch216 if empty
	capacity    string
	devices     int // 1 if 0
	flags       []string

	// kind and root are those of the answer. Without a kind, nothing is wrong.
	kind, root string
	// screen has patterns that the first screen must match, and notOnScreen those that it must not. Its white space counts as one space.
	screen, notOnScreen []string
	// atLine asks for the line that the script marks with "# ALLOCATES" on the first screen.
	atLine bool
	check  func(r *result, d document)

	// cures has codes of advice that must be given. The script follows one if FIX is set to it. It must then
	// succeed with no alarm, or with the kind of answer that remains.
	cures   []string
	remains string
	// cureFlags is for advice that is followed with vramprof's own flags.
	cureFlags []string
	// checkCure compares the two runs, where the cure of a healthy program shows only in its numbers.
	checkCure func(before, after *result, followed advice)
}

var knownCases []knownCase

func addCases(all ...knownCase) { knownCases = append(knownCases, all...) }

// The sources take turns, and a fixed program has the other one.
func TestKnownAnswers(t *testing.T) {
	t.Parallel()
	for _, c := range knownCases {
		name := strings.Join(slices.Concat(strings.Fields(c.command), c.flags, []string{c.capacity}), "_")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			turn := len(name)
			r := c.run(t, sources[turn%len(sources)], "")
			d := r.document()
			c.wantAnswer(r, d)
			for _, code := range c.cures {
				c.wantCure(r, d, code, sources[(turn+1)%len(sources)])
			}
		})
	}
}

func (c *knownCase) script(t *testing.T) string {
	return filepath.Join(workload(t, ".."), "cases", strings.Fields(c.command)[0])
}

func (c *knownCase) run(t *testing.T, s source, fix string) *result {
	t.Helper()
	flags := c.flags
	if fix != "" {
		flags = slices.Concat(flags, c.cureFlags)
	}
	if slices.Contains(flags, "--host") {
		s = shimSource
	}
	j := newJob(t, s)
	j.flags = flags
	j.setenv("CUDASIM_CAPACITY", c.capacity)
	j.setenv("CUDASIM_DEVICES", strconv.Itoa(max(c.devices, 1)))
	j.setenv("HF_HUB_OFFLINE", "1")
	j.setenv("USE_HUB_KERNELS", "NO")
	j.setenv("FIX", fix)
	python := j.inEnvironment(cmp.Or(c.environment, "torch216"), "python")
	return j.start(slices.Concat(python, []string{c.script(t)}, strings.Fields(c.command)[1:])...).wait()
}

// tracingLine comes before the program's own output, such as a traceback.
var tracingLine = regexp.MustCompile(`(?m)^vramprof: tracing with .*\n`)

// firstScreen returns what vramprof printed after the program, in one line.
func (r *result) firstScreen() string {
	_, summary, _ := strings.Cut("\n"+tracingLine.ReplaceAllString(r.stderr, ""), "\nvramprof: ")
	return strings.Join(strings.Fields(summary), " ")
}

// wantOneScreen counts the rows of a terminal with 80 columns. Warnings come on top, and the folder's name is the test's own.
func (r *result) wantOneScreen() {
	r.t.Helper()
	const columns, mostRows = 80, 26
	screen := tracingLine.ReplaceAllString(r.stderr, "")
	_, screen, _ = strings.Cut("\n"+screen, "\nvramprof: ")
	screen = regexp.MustCompile(`\n(vramprof: (note|warning|incomplete): .*\n)+`).ReplaceAllString("vramprof: "+screen, "")
	rows := 0
	for line := range strings.Lines(screen) {
		rows += max(1, (utf8.RuneCountInString(line)-1+columns-1)/columns)
	}
	if rows > mostRows || !strings.Contains(screen, "To see more") {
		r.t.Errorf("the first screen has %d rows, want at most %d with the commands:\n%s", rows, mostRows, screen)
	}
	if matches(screen, `\[backward pass\]\n {0,4}\S`) {
		r.t.Errorf("a stack ends in [backward pass]:\n%s", screen)
	}
}

func (c *knownCase) wantAnswer(r *result, d document) {
	r.t.Helper()
	answer, screen := cmp.Or(d.Answer, &finding{}), r.firstScreen()
	r.job.wantEqual("the answer", []string{answer.Kind, answer.Evidence.RootCause}, []string{c.kind, c.root})
	r.wantOneScreen()
	wantMatches(r.t, "the first screen", screen, c.screen...)
	for _, pattern := range c.notOnScreen {
		if matches(screen, pattern) {
			r.t.Errorf("the first screen matches %s:\n%s", pattern, screen)
		}
	}
	if c.atLine {
		before, _, found := strings.Cut(contents(c.script(r.t)), "# ALLOCATES")
		r.job.wantEqual("whether the script marks a line", found, true)
		place := fmt.Sprintf("%s:%d", filepath.Base(c.script(r.t)), strings.Count(before, "\n")+1)
		wantMatches(r.t, "the first screen", screen, regexp.QuoteMeta(place)+`\b`)
	}
	if c.check != nil {
		c.check(r, d)
	}
}

func (c *knownCase) wantCure(before *result, d document, code string, s source) {
	t := before.t
	t.Helper()
	given := d.advice()
	i := slices.IndexFunc(given, func(a advice) bool { return a.Code == code })
	if i < 0 {
		t.Errorf("there is no advice %s in %+v", code, given)
		return
	}
	after := c.run(t, s, code).wantStatus(0)
	fixed := after.document()
	answer := cmp.Or(fixed.Answer, &finding{})
	// Results that are moved to the CPU really pile up there. Whether so short a run shows that depends on its speed.
	if isMoved := code == "move_to_cpu" && answer.Kind == "host_growth"; answer.Kind != c.remains && !isMoved {
		t.Errorf("after following %s, the answer is %q, want %q: %s", code, answer.Kind, c.remains, answer.Message)
	}
	if c.checkCure != nil {
		c.checkCure(before, after, given[i])
	} else if c.kind == c.remains {
		t.Errorf("nothing shows that %s has helped; the case needs checkCure", code)
	}
}

// advice returns that of the answer, or else that for the peak.
func (d *document) advice() []advice {
	if d.Answer != nil {
		return d.Answer.Advice
	}
	return d.Peak.Advice
}

package e2e

import (
	"regexp"
	"strings"
	"testing"
)

// statusUnsupported is how a scenario says that the GPU lacks what it needs.
const statusUnsupported = 77

// result is what a run of vramprof left behind.
type result struct {
	t              *testing.T
	job            *job
	status         int
	stdout, stderr string
	heap, pinned   *heapProfile // nil if the file was not written
}

// wait lets vramprof end, and reads its profiles.
func (p *process) wait() *result {
	j := p.job
	j.t.Helper()
	r := &result{t: j.t, job: j, status: p.exit(), stdout: p.stdout(), stderr: p.stderr()}
	if bundle != "" && r.status == statusUnsupported {
		j.t.Skip(r.stdout)
	}
	if bundle != "" {
		// Whether NVML knows our PIDs is up to the machine.
		r.stderr = regexp.MustCompile(`vramprof: note: NVML (does|did) not list.*`).ReplaceAllString(r.stderr, "")
	}
	r.stderr = regexp.MustCompile(`vramprof: warning: this kernel places probes.*\n`).ReplaceAllString(r.stderr, "")
	r.wantNoStderr(`WARNING: DATA RACE|(?m)^panic: `)
	r.heap = readProfile(j.t, j.path(j.out, "heap.pb.gz"))
	r.pinned = readProfile(j.t, j.path(j.out, "pinned.pb.gz"))
	j.results = append(j.results, r)
	return r
}

func (r *result) wantStatus(status int) *result {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("the exit status is %d, want %d", r.status, status)
	}
	return r
}

// wantStderr checks that each pattern matches somewhere in standard error.
func (r *result) wantStderr(patterns ...string) {
	r.t.Helper()
	wantMatches(r.t, "standard error", r.stderr, patterns...)
}

// wantInReport checks that each pattern matches somewhere in the full report.
func (r *result) wantInReport(patterns ...string) {
	r.t.Helper()
	text, err := r.job.command(vramprof(), "report", r.job.out).Output()
	must(r.t, err)
	wantMatches(r.t, "the report", string(text), patterns...)
}

func (r *result) wantNoStderr(pattern string) {
	r.t.Helper()
	if found := regexp.MustCompile(pattern).FindString(r.stderr); found != "" {
		r.t.Errorf("standard error has %q", found)
	}
}

func matches(text, pattern string) bool { return regexp.MustCompile(pattern).MatchString(text) }

func wantMatches(t testing.TB, what, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !matches(text, pattern) {
			t.Errorf("nothing in %s matches %s:\n%s", what, pattern, tail(text))
		}
	}
}

// wantIncomplete checks that the summary and the profile both admit to a gap.
func (r *result) wantIncomplete(reason string) {
	r.t.Helper()
	r.wantStderr("incomplete: .*" + reason)
	wantMatches(r.t, "the profile's comments", r.comments(), "incomplete: .*"+reason)
}

func (r *result) wantComplete() {
	r.t.Helper()
	r.wantNoStderr("incomplete: .*")
	if strings.Contains(r.comments(), "incomplete") {
		r.t.Errorf("the profile says:\n%s", r.comments())
	}
}

func (r *result) comments() string {
	r.t.Helper()
	if r.heap == nil {
		r.t.Fatal("heap.pb.gz was not written")
	}
	return strings.Join(r.heap.Comments, "\n")
}

package vramprof_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vramprof/vramprof"
)

const outsideProgram = `package main

import (
	"fmt"
	"os"

	"github.com/vramprof/vramprof"
)

func main() {
	report, err := vramprof.Open(os.Args[1:]...)
	if err != nil {
		panic(err)
	}
	for _, f := range report.Findings() {
		fmt.Println(f.Kind, f.Stack[0].Function)
	}
}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOutsideModuleNeedsNoCgo(t *testing.T) {
	checkout, err := os.Getwd()
	must(t, err)
	sums, err := os.ReadFile("go.sum")
	must(t, err)
	requirements, err := os.ReadFile("go.mod")
	must(t, err)
	// It takes our versions of the dependencies, so that nothing has to be downloaded.
	module := strings.Replace(string(requirements), "module github.com/vramprof/vramprof", "module example.com/outside", 1) +
		"require github.com/vramprof/vramprof v0.0.0\nreplace github.com/vramprof/vramprof => " + checkout + "\n"
	dir := t.TempDir()
	for name, content := range map[string]string{"go.mod": module, "go.sum": string(sums), "main.go": outsideProgram} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	run := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env, cmd.Stderr = dir, append(os.Environ(), "CGO_ENABLED=0"), t.Output()
		output, err := cmd.Output()
		must(t, err)
		return string(output)
	}
	want := "leak ask_for\noom ask_for\nheld_at_exit take_linear\nheld_at_exit everything\n"
	if diff := cmp.Diff(want, run("run", ".", filepath.Join(checkout, sample))); diff != "" {
		t.Error(diff)
	}
	if found := regexp.MustCompile(`.*(nvml|ebpf|/internal/(binary|target|capture|app)/).*`).FindAllString(run("list", "-deps", "."), -1); found != nil {
		t.Errorf("reading a recording depends on %v", found)
	}
}

func TestBadInputGetsAnError(t *testing.T) {
	r, err := vramprof.Open(sample)
	must(t, err)
	open := func(paths ...string) error { _, err := vramprof.Open(paths...); return err }
	profile := func(o vramprof.ProfileOptions) error { _, err := r.Profile(o); return err }
	check := func(c vramprof.Checks) error {
		result, err := r.Check(c)
		if result.Outcome == vramprof.Pass {
			t.Errorf("%+v passes", c)
		}
		return err
	}
	for want, err := range map[string]error{
		"name a folder":              open(),
		"does not exist":             open("nowhere"),
		"not a vramprof recording":   open("go.mod"),
		"would count twice":          open(sample, sample),
		`no profile named "leaks"`:   profile(vramprof.ProfileOptions{Name: "leaks"}),
		`"noon"`:                     profile(vramprof.ProfileOptions{At: "noon"}),
		`"-1s"`:                      profile(vramprof.ProfileOptions{Since: "-1s"}),
		"after the end":              profile(vramprof.ProfileOptions{At: "1h"}),
		"which is after the moment":  profile(vramprof.ProfileOptions{At: "0", Since: "1ms"}),
		"only GPU memory has a peak": profile(vramprof.ProfileOptions{Name: "pinned", At: "peak"}),
		"matches every stack":        check(vramprof.Checks{Ignore: []*regexp.Regexp{regexp.MustCompile(".*")}}),
		"is nil":                     check(vramprof.Checks{Ignore: []*regexp.Regexp{nil}}),
		`no category "weights"`:      check(vramprof.Checks{IgnoreCategories: []string{"weights"}}),
		"-2 bytes":                   check(vramprof.Checks{MaxReserved: new(int64(-2))}),
		"is negative":                check(vramprof.Checks{MaxPeak: new(int64(-1))}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the error is %v, want one with %s", err, want)
		}
	}
}

func TestAnswerHasItsRootCause(t *testing.T) {
	r, err := vramprof.Open(sample)
	must(t, err)
	answer := r.Answer()
	if answer == nil {
		t.Fatal("there is no answer")
	}
	result, err := r.Check(vramprof.Checks{NoOOM: true})
	must(t, err)
	oom := result.Reasons[0].Finding
	if result.Outcome != vramprof.Fail || oom == nil || oom.Kind != vramprof.OOM {
		t.Fatalf("the check gives %+v", result)
	}
	if root := oom.RootCause; root == nil || root.Name != "leak" || root.Share < 0.5 || root.Stack[0].Function != "ask_for" {
		t.Errorf("the root cause is %+v", root)
	}
	if len(answer.Advice) == 0 || !strings.HasSuffix(answer.Message, answer.Advice[0].Text) || answer.Advice[0].Code == "" {
		t.Errorf("the answer is %+v", answer)
	}
	d := r.Devices()[0]
	for limit, want := range map[int64]vramprof.Outcome{d.Fullest.Used + d.Fullest.Cached: vramprof.Pass, d.Peak.Used - 1: vramprof.Fail} {
		if result, _ := r.Check(vramprof.Checks{MaxReserved: &limit}); result.Outcome != want {
			t.Errorf("a limit of %d gives %+v", limit, result)
		}
	}
}

func TestCallersShareNothing(t *testing.T) {
	ask := func(r *vramprof.Report) []any {
		p, err := r.Profile(vramprof.ProfileOptions{AllFrames: true, Since: "0"})
		if err != nil {
			t.Error(err)
		}
		return []any{p.String(), r.Findings(), r.Devices(), r.Warnings()}
	}
	untouched, err := vramprof.Open(sample)
	must(t, err)
	want := ask(untouched)
	r, err := vramprof.Open(sample)
	must(t, err)
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			if diff := cmp.Diff(want, ask(r)); diff != "" {
				t.Error(diff)
			}
			for _, f := range r.Findings() {
				if clear(f.Stack); f.Split != nil {
					*f.Split.Free = 0
					clear(f.Split.Categories)
				}
			}
		})
	}
	callers.Wait()
}

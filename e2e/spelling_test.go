package e2e

import (
	"strings"
	"testing"
)

func TestOutputThatCannotBeWritten(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.run(program("tree"), "leaf")
		j.wrapper = []string{"sh", "-c", `exec "$@" >/dev/full`, "sh"}
		for command, status := range map[string]int{
			"diff out out": 1, "report out": 1, "report -o /dev/full out": 1, "export -o - out": 1, "export -o /dev/full out": 1,
			"top out": 1, "check --max-peak 8G out": 2, "doctor": statusOwnFailure, "version": statusOwnFailure,
			"--help": statusOwnFailure, "help run": statusOwnFailure, "completion bash": statusOwnFailure,
		} {
			wantMatches(t, "the output of "+command, j.wrapped(status, strings.Fields(command)...), "^vramprof: .*no space left on device\n$")
		}
		j.wrapper = []string{"sh", "-c", `exec "$@" >&-`, "sh"}
		wantMatches(t, "the output of diff", j.wrapped(1, "diff", "out", "out"), "cannot write to standard output: bad file descriptor")
	})
}

func TestFormatFollowsTheFileName(t *testing.T) {
	const text, json, html, gzip = `^no leak`, `^\{\s*"schema_version"`, `(?i)^<!doctype html`, "^\x1f"
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.run(program("tree"), "leaf")
		for command, want := range map[string]struct{ content, warning string }{
			"report -o r.html":                {html, "^$"},
			"report -o R.HTM":                 {html, "^$"},
			"report -o r.json":                {json, "^$"},
			"report -o r.txt":                 {text, "^$"},
			"report -o html":                  {text, "^$"},
			"report --format text -o t.html":  {text, "^$"},
			"report --format JSON -o j.pb.gz": {json, "^$"},
			"report -o r.pb.gz":               {text, "r.pb.gz gets plain text.*vramprof export"},
			"export -o e.pb.gz":               {gzip, "^$"},
			"export -o e.pb":                  {"inuse_space", "^$"},
			"export -o e.json":                {gzip, "e.json gets a pprof profile.*vramprof report"},
		} {
			words := strings.Fields(command)
			_, stderr := j.invoke(0, append(words, "out")...)
			wantMatches(t, "the file of "+command, contents(j.path(words[len(words)-1])), want.content)
			wantMatches(t, "the warnings of "+command, stderr, want.warning)
		}
	})
}

func TestOtherSpellingsGiveTheSameResult(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.source.name = "Shim"
		j.run("sh", "-c", `"$0" leaf; sleep 0.4`, program("tree")).wantStderr("tracing with the shim")
		for typed, plain := range map[string]string{
			"report --format JSON":                              "report --format json",
			"Report --format TXT":                               "report",
			"export -o - --at Peak --frames ALL --layer Driver": "export -o - --at peak --frames all --layer driver",
			"export -o - --at PEAK --profile Heap":              "export -o - --at peak",
			"export -o - --at End --profile Objects":            "export -o - --profile objects",
			"export -o - --at 0.0001hr --since 0.000001d":       "export -o - --at 360ms --since 86.4ms",
			"check --max-peak 1gigabyte":                        "check --max-peak 1GB",
		} {
			got, _ := j.invoke(0, append(strings.Fields(typed), "out")...)
			if want, _ := j.invoke(0, append(strings.Fields(plain), "out")...); got != want || got == "" {
				t.Errorf("%s and %s give different output, or none", typed, plain)
			}
		}
	})
}

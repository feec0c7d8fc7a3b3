package outdir

import (
	"os"
	"testing"
)

func TestExpand(t *testing.T) {
	host, err := os.Hostname()
	must(t, err)
	t.Setenv("JOB", "a/%p")
	env := []string{"SLURM_PROCID=1", "RANK=9", "JOB=theirs"}
	for pattern, want := range map[string]string{
		"out": "out", "job/rank%r": "job/rank9", "%h-%p": host + "-42", "%q{JOB}/x": "a/%p/x", "%%p%%%p": "%p%42",
		"100%": "100%", "50%-off%d%20": "50%-off%d%20", "%q": "%q", "%q{JOB": "%q{JOB",
	} {
		if got, err := Expand(pattern, 42, env); got != want || err != nil {
			t.Errorf("%s gives %q, %v; want %q", pattern, got, err, want)
		}
	}
}

func TestPlaceholderWithoutAValue(t *testing.T) {
	t.Setenv("EMPTY", "")
	for _, c := range []struct{ pattern, variable, words string }{
		{"%r", "A=1", "SLURM_PROCID"}, {"%r", "RANK=../../etc", "not a number"}, {"%q{EMPTY}/out", "EMPTY=theirs", `"EMPTY" is empty or not set`},
	} {
		_, err := Expand(c.pattern, 1, []string{c.variable})
		wantFailure(t, err, c.words)
	}
}

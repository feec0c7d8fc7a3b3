//go:build frameworks

package e2e

import (
	"path/filepath"
	"testing"
)

func TestPlainAgainstAutocast(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		script, err := filepath.Abs(filepath.Join(repository, "testdata", "cases", "plain_against_autocast.py"))
		must(t, err)
		peaks := map[string]int64{}
		for _, j.out = range []string{"plain", "autocast"} {
			peaks[j.out] = j.run(append(j.inEnvironment("torch216", "python"), script, j.out)...).printed("peak")
		}
		d := j.difference("plain", "autocast")
		j.wantEqual("the change", d.ChangeBytes, peaks["autocast"]-peaks["plain"])
		j.wantEqual("the first category", d.Categories[0].Category, "activations")
		j.wantEqual("the first layer", d.Layers[0].Path, "model.layers.*.self_attn")
		for _, row := range d.Stacks {
			if row.Stack[0].Function == "softmax" {
				t.Errorf("the softmax is the same in both runs, but has the row %+v", row)
			}
		}
	})
}

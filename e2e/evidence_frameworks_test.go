//go:build frameworks

package e2e

import (
	"encoding/json"
	"testing"
)

// The weights come from torch.load, the gradients are gone at the end, and each step keeps a slice of its output.
func TestFindingsNameHoldersAndCategoriesComeFromEvidence(t *testing.T) {
	type counters struct{ Parameters, Gradients, Optimizer, Kept, Viewed int64 }
	type holder struct {
		Path, Shape string
		Bytes       int64
		FreesBytes  int64 `json:"frees_bytes"`
		ViewBytes   int64 `json:"view_bytes"`
	}
	eachCase(t, []string{"torch216"}, func(t *testing.T, j *job, version string) {
		j.varies = true
		r, c := runWorkload[counters](j, j.inEnvironment(version, "python"), "torch_features.py", "exit")
		r.wantHealthy()
		r.wantFindings("leak")
		r.wantStderr(`Block\.forward  torch_features\.py:\d+\n(.*\n)? +step  torch_features\.py:\d+\n +<module>  torch_features\.py:\d+\n  It is held by:\n`,
			`features\[\*\]\n +30 blocks, float32 512, each a view of a larger storage`)
		r.wantNoStderr(`_call_impl`)
		r.wantInReport(`layers\.\*\.base \(4 x Linear\)`)

		var d struct{ Findings []struct{ Holders []holder } }
		text, _ := j.invoke(0, "report", "--format", "json", j.out)
		must(t, json.Unmarshal([]byte(text), &d))
		j.wantEqual("the leak's holders", d.Findings[0].Holders, []holder{{"features[*]", "512", c.Kept, c.Kept, c.Viewed}})

		peak := r.document().Devices[0].Peak.Categories
		j.wantEqual("parameters, gradients and optimizer at the peak",
			[]int64{peak["parameters"], peak["gradients"], peak["optimizer"]}, []int64{c.Parameters, c.Gradients, c.Optimizer})
	})
}

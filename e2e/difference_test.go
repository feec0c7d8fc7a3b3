package e2e

import "encoding/json"

type change struct {
	Before, After struct{ Bytes, Objects int64 }
	ChangeBytes   int64 `json:"change_bytes"`
	Category      string
	Path          string
	Stack         []struct{ Function string }
}

// difference is the JSON of `vramprof diff`.
type difference struct {
	change
	Categories, Layers, Stacks []change
}

// difference compares two recordings, and checks that each list adds up.
func (j *job) difference(before, after string) (d difference) {
	j.t.Helper()
	text, _ := j.invoke(0, "diff", "--format", "json", before, after)
	must(j.t, json.Unmarshal([]byte(text), &d))
	j.wantEqual("the change", d.ChangeBytes, d.After.Bytes-d.Before.Bytes)
	for name, rows := range map[string][]change{"categories": d.Categories, "layers": d.Layers, "stacks": d.Stacks} {
		var sum int64
		for _, row := range rows {
			sum += row.ChangeBytes
		}
		if name != "layers" || len(rows) > 0 {
			j.wantEqual("the sum of the "+name, sum, d.ChangeBytes)
		}
	}
	return d
}

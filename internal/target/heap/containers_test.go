package heap

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
)

func TestContainersWeighWhatTracemallocCounts(t *testing.T) {
	onEachInterpreter(t, func(t *testing.T, python string) {
		p := start(t, python, "containers.py")
		heap, err := Read(t.Context(), p.Process, Options{Containers: true})
		must(t, err)
		got := map[string]float64{}
		for _, c := range heap.Containers {
			got[c.Path.String()] = float64(c.Bytes)
		}
		_, err = fmt.Fprintln(p.stdin)
		must(t, err)
		var want map[string]float64
		must(t, json.NewDecoder(p.stdout).Decode(&want))
		for path, bytes := range want {
			if math.Abs(got[path]-bytes) > 0.15*bytes {
				t.Errorf("%s weighs %.0f bytes, want %.0f", path, got[path], bytes)
			}
		}
	})
}

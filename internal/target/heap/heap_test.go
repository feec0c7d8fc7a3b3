package heap

import (
	"encoding/json"
	"testing"
)

func TestPathsAndDropsEqualTheProgramsOwn(t *testing.T) {
	onEachInterpreter(t, func(t *testing.T, python string) {
		p := start(t, python, "kinds.py")
		heap, err := Read(t.Context(), p.Process, Options{}, standIn)
		must(t, err)
		if heap.Partial {
			t.Error("the walk is partial")
		}
		reported := map[uint64][]any{}
		for _, tensor := range heap.Tensors {
			reported[tensor.Address] = []any{tensor.Path.Parts(), tensor.FreedBy}
			if tensor.Bytes != 64 || tensor.DType != "uint8" || tensor.Shape != "64" || tensor.ViewBytes != 0 {
				t.Errorf("got %+v", tensor)
			}
		}
		must(t, json.NewEncoder(p.stdin).Encode(reported))
		var verdict struct {
			Faults       []string
			Cases, Drops int
		}
		must(t, json.NewDecoder(p.stdout).Decode(&verdict))
		for _, fault := range verdict.Faults {
			t.Error(fault)
		}
		if verdict.Cases < 70 || verdict.Drops < 100 {
			t.Errorf("only %d tensors and %d drops were checked", verdict.Cases, verdict.Drops)
		}
	})
}

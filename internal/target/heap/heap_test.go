package heap

import (
	"encoding/json"
	"fmt"
	"testing"
)

func TestPathsAndDropsEqualTheProgramsOwn(t *testing.T) {
	onEachInterpreter(t, func(t *testing.T, python string) {
		askProgram(t, start(t, python, "kinds.py"), 70, 100)
	})
}

// Counting a pointer that owns nothing could make a live object look like garbage, or hide a second holder.
func TestNothingIsGarbageAfterACollection(t *testing.T) {
	onEachInterpreter(t, func(t *testing.T, python string) {
		w := walk(t, start(t, python, "libraries.py"), wholeHeap)
		tiers, wrong := map[tier]int{}, map[string]int{}
		for i, b := range w.tree().branches {
			tiers[b.tier]++
			if n := w.nodes.at(id(i)); i != 0 && n.kind == 0 && (b.tier == garbage || n.unexplained < 0) {
				wrong[fmt.Sprint(w.source.objects.TypeOf(n.address).Name, " with ", n.unexplained)]++
			}
		}
		if len(wrong) > 0 || tiers[named] < 10_000 {
			t.Errorf("%d objects have a path; these are garbage, or have too many edges: %v", tiers[named], wrong)
		}
	})
}

// askProgram walks a program, and has it check the result. It must check at least so many tensors and drops.
func askProgram(t *testing.T, p *program, tensors, drops int) {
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
	if verdict.Cases < tensors || verdict.Drops < drops {
		t.Errorf("only %d tensors and %d drops were checked", verdict.Cases, verdict.Drops)
	}
}

package event

import (
	"maps"
	"testing"

	"pgregory.net/rapid"
)

func TestLabelsBehaveLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.SampledFrom([]string{"", "a", "ab", "b", "c"})
		var sets [2]Labels
		want := [2]map[string]string{{}, {}}
		for range rapid.IntRange(0, 8).Draw(t, "count") {
			i, name, value := rapid.IntRange(0, 1).Draw(t, "set"), word.Draw(t, "name"), word.Draw(t, "value")
			sets[i], want[i][name] = sets[i].With(name, value), value
			if got := maps.Collect(sets[i].All()); !maps.Equal(got, want[i]) {
				t.Fatalf("the set is %v, want %v", got, want[i])
			}
		}
		// The order of making must not matter.
		var again Labels
		for name, value := range want[0] {
			again = again.With(name, value)
		}
		if again != sets[0] || (sets[0] == sets[1]) != maps.Equal(want[0], want[1]) {
			t.Fatalf("%v and %v do not compare as their contents do", want[0], want[1])
		}
	})
}

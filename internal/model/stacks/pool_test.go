package stacks

import "testing"

func setOf(stacks ...string) *Set {
	set := NewSet()
	for _, text := range stacks {
		locations := parse(text)
		for _, l := range locations {
			if l.File != nil {
				l.File = new(*l.File) // each recording has its own
			}
		}
		set.Add(Whole{Locations: locations})
	}
	return set
}

func TestRecordingsShareLocationsAndKeepTheirOwnStacks(t *testing.T) {
	var pool Pool
	job := pool.Share(setOf("app!load /train.py!main"))
	first := job.Append(pool.Share(setOf("app!load /train.py!main", "/train.py!evaluate")))
	if &job.Whole(0).Locations[0] != &job.Whole(first).Locations[0] {
		t.Error("two recordings have a copy each of the same stack")
	}
	if a, b := job.Stack(0), job.Stack(first); a == b || a.Key() != b.Key() {
		t.Errorf("the recordings' stacks are %p and %p, with the keys %x and %x", a, b, a.Key(), b.Key())
	}
	if got := job.Stack(first + 1).Frames(); len(got) != 1 || got[0].Function != "evaluate" {
		t.Errorf("a stack of only one recording has the frames %v", got)
	}
}

func TestPoolJoinsNothingInsideARecording(t *testing.T) {
	var pool Pool
	for range 2 {
		if set := pool.Share(setOf("/train.py!main", "/train.py!main")); set.Stack(0) == set.Stack(1) {
			t.Error("two locations that a recording kept apart are one")
		}
	}
}

package source

import (
	"testing"
	"time"
)

func TestWaitsGrowWhileThereAreNoCalls(t *testing.T) {
	var idleness Idleness
	began := time.Now()
	for _, c := range []struct {
		at        time.Duration
		afterCall bool
		want      int
	}{{0, false, 1}, {time.Second, false, 5}, {time.Hour, false, 10}, {time.Hour, true, 1}, {time.Hour + time.Second, false, 5}} {
		if c.afterCall {
			idleness.NoteCall()
		}
		if got := idleness.Rounds(began.Add(c.at)); got != c.want {
			t.Errorf("%+v: a wait may last %d rounds", c, got)
		}
	}
}

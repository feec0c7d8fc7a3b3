package top

import (
	"fmt"
	"slices"
	"testing"
)

func everything(site, *stack) bool { return true }

func TestHistoryIsBoundedAndKeepsItsBaseline(t *testing.T) {
	const seconds = 3000
	var h history
	h.restart(readingAt(0, held(mib, "leak")))
	for second := 1; second <= seconds; second++ {
		h.add(readingAt(second, held(int64(1+second)*mib, "leak"), held(1, "brief", fmt.Sprint("pid=", 100+second))))
	}
	if len(h.times) > maxMoments || len(h.series) > maxMoments+1 {
		t.Errorf("%d moments and %d sites are kept", len(h.times), len(h.series))
	}
	leak := h.stacks(everything, orders[0])[0]
	if leak.growth != seconds*mib {
		t.Errorf("the growth is %d", leak.growth)
	}
	if got := h.sparkline(leak.history, len(bars)); got != string(bars) {
		t.Errorf("steady growth is drawn as %s", got)
	}
}

func TestSparklineIsEvenInTime(t *testing.T) {
	var h history
	h.restart(readingAt(0))
	for _, second := range []int{50, 97, 98, 99, 100} {
		h.add(readingAt(second))
	}
	for want, values := range map[string][]int64{"▁▁█": {0, 0, 9, 9, 9, 9}, "█▁▅": {20, 10, 10, 10, 10, 15}, "▁▁▁": {5, 5, 5, 5, 5, 5}} {
		if got := h.sparkline(values, 3); got != want {
			t.Errorf("%v is drawn as %s, want %s", values, got, want)
		}
	}
}

func TestMomentThatIsReadAgainCountsOnce(t *testing.T) {
	var h history
	h.restart(readingAt(0, held(1, "f")))
	for range 3 {
		h.add(readingAt(1, held(2, "f")))
	}
	if got := h.stacks(everything, byName)[0].history; !slices.Equal(got, []int64{1, 2}) {
		t.Errorf("the history is %v", got)
	}
}

func TestANewCategoryIsNoGrowth(t *testing.T) {
	var h history
	h.restart(readingAt(0, held(10, "load", "category=other")))
	h.add(readingAt(1, held(1, "load", "category=other"), held(6, "load", "category=parameters"), held(3, "load", "category=optimizer")))
	h.add(readingAt(2, held(1, "load", "category=other"), held(8, "load", "category=parameters"), held(3, "load", "category=optimizer")))
	var growth []int64
	for _, row := range h.stacks(everything, orders[0]) {
		growth = append(growth, row.growth)
	}
	if slices.Sort(growth); !slices.Equal(growth, []int64{0, 0, 2}) {
		t.Errorf("the rows grew by %v", growth)
	}
}

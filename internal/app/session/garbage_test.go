package session

import "testing"

func TestOnlyALargeHeapIsCollectedMoreOften(t *testing.T) {
	for live, want := range map[int64]int{0: 100, roomyHeap / 2: 100, roomyHeap / 3 * 2: 50, roomyHeap: leastGarbage, 1 << 40: leastGarbage} {
		if got := garbagePercent(live); got != want {
			t.Errorf("with %d live bytes, garbage may take %d%%, want %d%%", live, got, want)
		}
	}
}

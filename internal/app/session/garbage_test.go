package session

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
)

// A limit that stayed below the live heap would make the collector run all the time.
func TestTheHeapLimitFollowsTheLiveHeap(t *testing.T) {
	followLiveHeap(math.MaxInt64)
	collectUntil := func(what string, test func(limit int64) bool) {
		for tries := 0; !test(debug.SetMemoryLimit(-1)); tries++ {
			if runtime.GC(); tries == 1000 {
				t.Fatalf("the limit is %d, and has not %s", debug.SetMemoryLimit(-1), what)
			}
		}
	}
	large := make([]byte, 2*roomyHeap) // it is never touched, and so takes no memory
	collectUntil("risen", func(limit int64) bool { return limit > 2*roomyHeap })
	runtime.KeepAlive(large)
	collectUntil("fallen", func(limit int64) bool { return limit == roomyHeap })
}

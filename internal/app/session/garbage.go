package session

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets the heap grow to twice what is live before it collects garbage. With very many stacks, that takes hundreds
// of megabytes from the traced program. So garbage may only fill the heap up to roomyHeap, or take leastGarbage percent.
const (
	roomyHeap                 = 260 << 20
	leastGarbage, mostGarbage = 25, 100
)

func garbagePercent(live int64) int {
	return int(min(max(100*(roomyHeap-live)/max(live, 1), leastGarbage), mostGarbage))
}

// limitGarbage leaves the collector alone if the user has set GOGC.
var limitGarbage = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		adjustCollector(struct{}{})
	}
})

// adjustCollector runs again after each collection, which frees the object that it leaves behind.
func adjustCollector(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(garbagePercent(int64(live[0].Value.Uint64())))
	runtime.AddCleanup(new(*byte), adjustCollector, struct{}{})
}

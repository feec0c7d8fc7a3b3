package session

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Go lets the heap grow to twice what is live before it collects garbage. With very many stacks, that takes hundreds
// of megabytes from the traced program. So beyond roomyHeap, garbage may only add 1/garbageShare to what is live.
const roomyHeap, garbageShare = 280 << 20, 4

func heapLimit(live int64) int64 { return max(roomyHeap, live+live/garbageShare) }

// limitGarbage leaves the collector alone if the user has set GOGC. It never raises a limit that is already set.
var limitGarbage = sync.OnceFunc(func() {
	if os.Getenv("GOGC") == "" {
		followLiveHeap(debug.SetMemoryLimit(-1))
	}
})

// followLiveHeap runs again after each collection, which frees the object that it leaves behind.
func followLiveHeap(ceiling int64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetMemoryLimit(min(heapLimit(int64(live[0].Value.Uint64())), ceiling))
	runtime.AddCleanup(new(*byte), followLiveHeap, ceiling)
}

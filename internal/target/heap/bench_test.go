package heap

import (
	"runtime"
	"syscall"
	"testing"
	"time"
)

// measure reports the CPU time of a walk, and all the memory that it allocates, which is more than its peak.
func measure(b *testing.B, p *program, options Options) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	began, reads := cpu(), 0
	for b.Loop() {
		heap, err := Read(b.Context(), withEvent(p.Process, &reads, 0, nil), options, standIn)
		must(b, err)
		if heap.Partial != options.FramesOnly || len(heap.Tensors) == 0 {
			b.Fatalf("partial is %t, with %d tensors", heap.Partial, len(heap.Tensors))
		}
	}
	b.ReportMetric((cpu()-began).Seconds()/float64(b.N), "cpu-s/op")
	b.ReportMetric(float64(reads/b.N), "reads/op")
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.TotalAlloc-before.TotalAlloc)/1e6/float64(b.N), "MB/op")
}

func BenchmarkFiveMillionObjects(b *testing.B) {
	measure(b, start(b, systemPython(b), "large.py", "5000000"), Options{})
}

package elftest

import (
	"os"
	"runtime/debug"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
)

// LargeFile returns the file that a benchmark compares two readers on. The
// environment variable BENCH_FILE names it, since a useful one is too large to
// keep with the tests.
func LargeFile(b *testing.B) string {
	b.Helper()
	path := os.Getenv("BENCH_FILE")
	if path == "" {
		b.Skip("set BENCH_FILE to the path of a large ELF file")
	}
	return path
}

// Spread returns count addresses at equal distances in a file's .text section.
func Spread(b *testing.B, path string, count uint64) []uint64 {
	b.Helper()
	text, ok := Open(b, path).Section(".text")
	if !ok {
		b.Fatalf("%s has no .text section", path)
	}
	addresses := make([]uint64, count)
	for i := range count {
		addresses[i] = text.Address + i*text.Size/count
	}
	return addresses
}

// Measure runs a job as a sub-benchmark. It reports the job's mean CPU time,
// which includes garbage collection, and the most that it added to the
// resident memory of the process.
func Measure(b *testing.B, name string, job func(b *testing.B)) {
	b.Run(name, func(b *testing.B) {
		var cpu time.Duration
		var peak uint64
		for b.Loop() {
			debug.FreeOSMemory()
			const resetPeak = "5"
			if err := os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0); err != nil {
				b.Fatal(err)
			}
			cpuBefore, peakBefore := usage(b)
			job(b)
			cpuAfter, peakAfter := usage(b)
			cpu, peak = cpu+cpuAfter-cpuBefore, max(peak, max(peakAfter, peakBefore)-peakBefore)
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(1000*cpu.Seconds()/float64(b.N), "cpu-ms/op")
		b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
	})
}

func usage(b *testing.B) (cpu time.Duration, peakBytes uint64) {
	var used syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &used); err != nil {
		b.Fatal(err)
	}
	self, err := procfs.Self()
	if err != nil {
		b.Fatal(err)
	}
	status, err := self.NewStatus()
	if err != nil {
		b.Fatal(err)
	}
	return time.Duration(used.Utime.Nano() + used.Stime.Nano()), status.VmHWM
}

// Must returns a value, and panics if there is an error. It keeps the code that
// benchmarks compare with short.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

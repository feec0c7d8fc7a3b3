// This program prints an address in itself, with the frames that its runtime gives it.
package main

// static void in_c(void) {}
import "C"

import "runtime"

//go:noinline
func report() {
	pcs := make([]uintptr, 3)
	runtime.Callers(2, pcs)
	print(pcs[0] - 1)
	frames := runtime.CallersFrames(pcs)
	for range pcs {
		f, _ := frames.Next()
		print("|", f.Function, "@", f.File, "@", f.Line)
	}
	println()
}

func inner() {
	report()
}

func middle() {
	inner()
}

func main() {
	middle()
	C.in_c()
}

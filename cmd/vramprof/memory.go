package main

import (
	"os"
	"runtime/debug"
)

// readerGCPercent is far below Go's default. Most of a reader's heap is the recordings, which stay until the end,
// and the default would let garbage take as much again.
const readerGCPercent = 20

// collectSooner is for the commands that read recordings and then exit. A user's own GOGC still counts.
func collectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(readerGCPercent)
	}
}

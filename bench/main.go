// Command bench runs vramprof and its peers in turn on the same work, and prints
// medians and ratios. See docs/performance.md.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
)

var (
	rounds = flag.Int("rounds", 5, "how often each contender runs")
	only   = flag.String("run", "", "run only the parts whose name matches `REGEXP`")
)

var parts = []struct {
	name string
	run  func()
}{
	{"shim", shimAgainstHeaptrack},
	{"ebpf", ebpfAgainstBpftrace},
	{"tensor", tensorAgainstHistory},
	{"step", trainingStep},
	{"host", hostSampling},
	{"startup", startUp},
	{"analyzer", analyzerAlone},
	{"scaling", scaling},
	{"stacks", manyStacks},
	{"idle", idleProgram},
	{"json", jsonOfManyStacks},
	{"ranks", reportOnManyRanks},
	{"forks", forkedWorkers},
	{"loader", dataLoader},
	{"generated", generatedCode},
	{"attach", pauseAtAttach},
	{"clients", clientsOfThePage},
	{"pauses", pausesDuringWalks},
}

// root is the checkout, and scratch a folder for the runs' output.
var root, scratch string

func main() {
	log.SetFlags(0)
	flag.Parse()
	root = must(os.Getwd())
	scratch = filepath.Join(root, "build", "bench")
	check(os.MkdirAll(scratch, 0o777))
	wanted := must(regexp.Compile(*only))
	for _, part := range parts {
		if wanted.MatchString(part.name) {
			part.run()
			fmt.Println()
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// ratio marks one that misses its target.
func ratio(value, atMost float64) string {
	if value > atMost {
		return fmt.Sprintf("%.2f (missed)", value)
	}
	return fmt.Sprintf("%.2f", value)
}

// row prints a line of a Markdown table. A number is given in seconds, and shown in a unit.
func row(unit float64, cells ...any) {
	for _, cell := range cells {
		if seconds, ok := cell.(float64); ok {
			cell = fmt.Sprintf("%.0f", seconds/unit)
		}
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}

func heading(title string, columns ...any) {
	fmt.Print(title, "\n\n")
	row(1, columns...)
	for range columns {
		fmt.Print("|---")
	}
	fmt.Println("|")
}

const (
	nanosecond  = 1e-9
	microsecond = 1e-6
	millisecond = 1e-3
)

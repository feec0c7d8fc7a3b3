package vramprof_test

import (
	"fmt"
	"log"
	"regexp"

	"github.com/vramprof/vramprof"
)

// sample is a run of a C program that leaks until the GPU is full.
const sample = "testdata/recordings/format-1"

func Example() {
	report, err := vramprof.Open(sample)
	if err != nil {
		log.Fatal(err)
	}
	for _, w := range report.Warnings() {
		fmt.Printf("%s: %s\n", w.Level, w.Message)
	}
	for _, f := range report.Findings() {
		if f.Kind == vramprof.Leak {
			fmt.Printf("%d MiB leaked in %s, line %d\n", f.Bytes>>20, f.Stack[0].Function, f.Stack[0].Line)
		}
	}
	// Output: 7860 MiB leaked in ask_for, line 39
}

func ExampleReport_Devices() {
	report, err := vramprof.Open(sample)
	if err != nil {
		log.Fatal(err)
	}
	for _, d := range report.Devices() {
		fmt.Printf("device %s peaked at %d MiB", d.Label, d.Peak.Used>>20)
		if d.Peak.Capacity != nil {
			fmt.Printf(" of %d MiB", *d.Peak.Capacity>>20)
		}
		fmt.Println()
	}
	// Output: device 0 peaked at 7925 MiB of 8192 MiB
}

func ExampleReport_Profile() {
	report, err := vramprof.Open(sample)
	if err != nil {
		log.Fatal(err)
	}
	p, err := report.Profile(vramprof.ProfileOptions{Name: "oom"})
	if err != nil {
		log.Fatal(err)
	}
	// p.Write would save it for `go tool pprof`.
	const inUseBytes = 3
	byState := map[string]int64{}
	for _, s := range p.Sample {
		byState[s.Label["state"][0]] += s.Value[inUseBytes] >> 20
	}
	fmt.Println(byState)
	// Output: map[unexplained:256 used:7924]
}

func ExampleReport_Check() {
	report, err := vramprof.Open(sample)
	if err != nil {
		log.Fatal(err)
	}
	result, err := report.Check(vramprof.Checks{
		NoLeaks: true,
		MaxPeak: new(int64(32 << 20)),
		Ignore:  []*regexp.Regexp{regexp.MustCompile("^ask_for$")},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Outcome)
	for _, reason := range result.Reasons {
		fmt.Printf("  %v: %s\n", reason.Outcome, reason.Message)
	}
	// Output:
	// FAIL
	//   PASS: no leak found
	//   FAIL: device 0 peaked at 65 MiB (68,157,440 bytes), above the limit of 33,554,432 bytes
}

package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	pprof "github.com/google/pprof/profile"

	"github.com/vramprof/vramprof/internal/model/stacks"
)

// run is one timed execution. Times are in seconds.
type run struct {
	wall float64
	// unit is what the program says that a unit of its work took.
	unit float64
	// programCPU is the program's, and toolCPU all the rest.
	programCPU, toolCPU float64
	output              string
}

// contender makes one run.
type contender func() run

func command(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = scratch
	cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+filepath.Join(scratch, "lib"))
	return cmd
}

var result = regexp.MustCompile(`(?m)^result (\S+) (\S+)$`)

func execute(cmd *exec.Cmd) run {
	began := time.Now()
	output, err := cmd.CombinedOutput()
	if err != nil {
		log.Fatalf("bench: %s: %v\n%s", cmd, err, output)
	}
	r := run{wall: time.Since(began).Seconds(), output: string(output)}
	if m := result.FindStringSubmatch(r.output); m != nil {
		r.unit, r.programCPU = must(strconv.ParseFloat(m[1], 64)), must(strconv.ParseFloat(m[2], 64))
	}
	r.toolCPU = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds() - r.programCPU
	return r
}

func plain(words ...[]string) contender {
	return func() run { return execute(command(slices.Concat(words...)...)) }
}

// profiled fails unless the profile is complete and passes a test of its own.
func profiled(source string, verify func(run, *pprof.Profile) error, words ...string) contender {
	return func() run {
		r := plain([]string{filepath.Join(root, "bin", "vramprof"), "run", "--force", "--lossless", "-o", "out", "--source", source, "--"}, words)()
		if err := verifyProfile("heap.pb.gz", r, verify); err != nil {
			log.Fatalf("bench: the profile of %q is wrong: %v\n%s", words, err, r.output)
		}
		return r
	}
}

// verifyProfile checks that one of the last run's profiles is complete, and passes a test of its own.
func verifyProfile(name string, r run, verify func(run, *pprof.Profile) error) error {
	p := must(pprof.ParseData(must(os.ReadFile(filepath.Join(scratch, "out", name)))))
	if slices.ContainsFunc(p.Comments, func(c string) bool { return strings.HasPrefix(c, "incomplete") }) {
		return fmt.Errorf("it says %q", p.Comments)
	}
	if slices.ContainsFunc(p.Function, func(f *pprof.Function) bool { return f.Name == stacks.Truncated }) {
		return fmt.Errorf("a stack ends in %s", stacks.Truncated)
	}
	return verify(r, p)
}

// peakMegabytes returns the peak resident memory of a command that a function runs.
func peakMegabytes(cmd *exec.Cmd, run func()) float64 {
	// Linux starts a child's peak at that of its parent, so we shrink, and reset our own.
	debug.FreeOSMemory()
	check(os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	run()
	return float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
}

// race runs the contenders in turn, so that all meet the same noise, and returns each one's medians.
func race(contenders ...contender) []run {
	all := make([][]run, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			all[i] = append(all[i], c())
		}
	}
	medians := make([]run, len(all))
	for i, runs := range all {
		medians[i] = run{
			wall: median(runs, func(r run) float64 { return r.wall }), unit: median(runs, func(r run) float64 { return r.unit }),
			programCPU: median(runs, func(r run) float64 { return r.programCPU }), toolCPU: median(runs, func(r run) float64 { return r.toolCPU }),
		}
	}
	return medians
}

func median[T any](all []T, measure func(T) float64) float64 {
	var values []float64
	for _, item := range all {
		values = append(values, measure(item))
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// environment returns the folder of a conda environment, which it may have to download.
func environment(name string) string {
	cmd := exec.Command(filepath.Join(root, "scripts", "conda-env.sh"), name)
	cmd.Stderr = os.Stderr
	return strings.TrimSpace(string(must(cmd.Output())))
}

func work(name string) string { return filepath.Join(root, "bench", "work", name) }

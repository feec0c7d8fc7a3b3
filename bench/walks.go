package main

import (
	"fmt"
	"log"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/vramprof/vramprof/internal/analysis/recording"
	"github.com/vramprof/vramprof/internal/model/holders"
	"github.com/vramprof/vramprof/internal/model/snapshot"
)

var exitsAt = regexp.MustCompile(`exits at (\S+)`)

// timeToEnd makes a run's wall time that from the program's last line to the end of the command.
func timeToEnd(words ...[]string) run {
	r := plain(words...)()
	r.wall = float64(time.Now().UnixNano())*nanosecond - must(strconv.ParseFloat(exitsAt.FindStringSubmatch(r.output)[1], 64))
	return r
}

func pausesDuringWalks() {
	words := append(slices.Clone(python()), work("pauses.py"), "8")
	traced := func(source string, walks bool) contender {
		return func() run {
			r := timeToEnd([]string{
				filepath.Join(root, "bin", "vramprof"), "run", "--force", "--lossless", "-o", "out", "--source", source, fmt.Sprint("--no-holders=", !walks), "--",
			}, words)
			censuses := must(recording.Open(filepath.Join(scratch, "out"))).Censuses
			for _, occasion := range []holders.Occasion{holders.NearPeak, holders.AtExit} {
				if slices.ContainsFunc(censuses, func(c snapshot.Census) bool { return c.Occasion == occasion }) != walks {
					log.Fatalf("bench: the walks of the occasion %q are not as asked for\n%s", occasion, r.output)
				}
			}
			return r
		}
	}
	r := race(func() run { return timeToEnd(words) }, traced("shim", false), traced("shim", true), traced("ebpf", false), traced("ebpf", true))
	heading("A program that leaks for 8 s, with transformers imported. The target for a pause is 20 ms.",
		"Source", "Holders", "Longest pause, ms", "Time to end, ms", "CPU of the teardown and vramprof, ms")
	for i, name := range [][2]string{{"None", ""}, {"Shim", "No"}, {"Shim", "Yes"}, {"eBPF", "No"}, {"eBPF", "Yes"}} {
		row(millisecond, name[0], name[1], r[i].unit, r[i].wall, r[i].toolCPU)
	}
}

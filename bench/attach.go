package main

import (
	"bufio"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

// longestPause returns that of work/steady.c, in seconds, while something is done to it.
func longestPause(meanwhile func(pid int)) float64 {
	cmd := command(filepath.Join(scratch, "steady"))
	stdin, stdout := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	must(stdout.ReadString('\n'))
	meanwhile(cmd.Process.Pid)
	check(stdin.Close())
	output := must(io.ReadAll(stdout))
	check(cmd.Wait())
	return must(strconv.ParseFloat(string(result.FindSubmatch(output)[1]), 64))
}

func pauseAtAttach() {
	const tries, target = 10, 50 * millisecond
	var alone, attached []float64
	for range tries {
		alone = append(alone, longestPause(func(int) { time.Sleep(time.Second) }))
		attached = append(attached, longestPause(func(pid int) {
			execute(command(filepath.Join(root, "bin", "vramprof"), "attach", "--force", "-o", "out", "--duration", "1s", fmt.Sprint(pid)))
		}))
	}
	heading("The longest pause of a thread that allocates every 100 µs, over 10 attaches and detaches. The target is 50 ms.",
		"Untraced, ms", "Attached", "Ratio to the target")
	row(millisecond, slices.Max(alone), slices.Max(attached), ratio(slices.Max(attached)/target, 1))
}

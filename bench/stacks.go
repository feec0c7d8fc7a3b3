package main

import (
	"bufio"
	"bytes"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// under returns the command that profiles some work, with no files left from an earlier run.
func under(vramprof, source string, words ...string) *exec.Cmd {
	check(os.RemoveAll(filepath.Join(scratch, "out")))
	return command(append([]string{vramprof, "run", "--lossless", "-o", "out", "--source", source, "--"}, words...)...)
}

// checkProfiles fails unless the run's profiles are complete and exact.
func (s size) checkProfiles(when string) {
	for _, name := range []string{"heap.pb.gz", "peak.pb.gz"} {
		if err := verifyProfile(name, run{}, s.verify); err != nil {
			log.Fatalf("bench: %s is wrong %s: %v", name, when, err)
		}
	}
}

// ending is what a run costs up to its very end.
type ending struct {
	wait     float64 // seconds from the command's last line until vramprof returns
	resident float64 // vramprof's peak, in MB
}

// ending lets the command go on for some seconds after its work.
func (s size) ending(vramprof, source string, lingers int) ending {
	script := fmt.Sprintf(`"$@"; sleep %d; date +%%s%%N >ended`, lingers)
	cmd := under(vramprof, source, append([]string{"sh", "-ec", script, "sh"}, s.command()...)...)
	resident := peakMegabytes(cmd, func() { execute(cmd) })
	returned := time.Now()
	ended := must(strconv.ParseInt(string(bytes.TrimSpace(must(os.ReadFile(filepath.Join(scratch, "ended"))))), 10, 64))
	s.checkProfiles("at the end")
	for _, name := range []string{"objects.pb.gz", "report.html", "run.vram"} {
		must(os.Stat(filepath.Join(scratch, "out", name)))
	}
	return ending{returned.Sub(time.Unix(0, ended)).Seconds(), resident}
}

func manyStacks() {
	const mostResident, mostWait = 400, 0.2
	heading(fmt.Sprintf("100,000 stacks. A command that lingers has its live profiles written too. Memory is the highest of all rounds. "+
		"The targets are %d MB, and %.1f for the wait after the command.", mostResident, mostWait),
		"Source", "Lingers, s", "MB", "Of the target", "MB at "+release, "Wait, ms", "At "+release, "Ratio")
	s := size{0, 100_000, 100_000, 1}
	for _, source := range []string{"shim", "ebpf"} {
		for _, lingers := range []int{0, 5} {
			var ours, earlier []ending
			for range *rounds {
				if ours = append(ours, s.ending(filepath.Join(root, "bin", "vramprof"), source, lingers)); released() != "" {
					earlier = append(earlier, s.ending(released(), source, lingers))
				}
			}
			now := summed(ours)
			cells := []any{source, lingers, int(now.resident), ratio(now.resident/mostResident, 1), "", now.wait, "", ""}
			if earlier != nil {
				then := summed(earlier)
				cells[4], cells[6], cells[7] = int(then.resident), then.wait, ratio(now.wait/then.wait, mostWait)
			}
			row(millisecond, cells...)
		}
	}
}

func summed(all []ending) (sum ending) {
	for _, e := range all {
		sum.resident = max(sum.resident, e.resident)
	}
	sum.wait = median(all, func(e ending) float64 { return e.wait })
	return sum
}

// An idle program is first left alone until its profiles have been written, and is then watched.
const settling, watching = 10 * time.Second, 20 * time.Second

// idleShare returns the share of a core that vramprof and its writer use while the program sleeps with all its blocks.
func (s size) idleShare(vramprof, source string) float64 {
	cmd := under(vramprof, source, filepath.Join(scratch, "idle"), strconv.Itoa(s.stacks))
	// With this folder, NVML lists the program as it would on a GPU, and vramprof checks each reading against its blocks.
	state := must(os.MkdirTemp(scratch, "state"))
	defer os.RemoveAll(state)
	cmd.Env = append(cmd.Env, "CUDASIM_STATE="+state)
	stdin, stdout := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	check(cmd.Start())
	must(stdout.ReadString('\n'))
	time.Sleep(settling)
	began, before := time.Now(), ownCPU(cmd.Process.Pid)
	time.Sleep(watching)
	share := (ownCPU(cmd.Process.Pid) - before) / time.Since(began).Seconds()

	if age := time.Since(must(os.Stat(filepath.Join(scratch, "out", "run.vram"))).ModTime()); age > 3*time.Second {
		log.Fatalf("bench: run.vram of an idle program is %v old", age)
	}
	s.checkProfiles("while the program is idle")
	check(stdin.Close())
	check(cmd.Wait())
	s.checkProfiles("at the end")
	return share
}

// ownCPU returns the seconds that vramprof and its writer have used.
func ownCPU(pid int) (seconds float64) {
	for _, p := range must(procfs.AllProcs()) {
		if stat, err := p.Stat(); err == nil && (stat.PID == pid || stat.PPID == pid && stat.Comm == "vramprof-writer") {
			seconds += stat.CPUTime()
		}
	}
	return seconds
}

func idleProgram() {
	heading(fmt.Sprintf("An idle program with 30,000 stacks, once for %v. The target is 1%% of a core.", watching),
		"Source", "% of a core", "At "+release)
	s := size{0, 30_000, 30_000, 1}
	for _, source := range []string{"shim", "ebpf"} {
		now, then := ratio(100*s.idleShare(filepath.Join(root, "bin", "vramprof"), source), 1), ""
		if released() != "" {
			then = fmt.Sprintf("%.2f", 100*s.idleShare(released(), source))
		}
		row(1, source, now, then)
	}
}

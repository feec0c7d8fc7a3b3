package e2e

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// inLoop makes bash run the job's command line twice, each time to a new folder.
func (j *job) inLoop() {
	j.out = ""
	j.wrapper = append(j.wrapper, testenv.Tool(j.t, "bash"), "-c", `for i in 1 2; do "$@"; echo "round $i: $?"; done`, "bash")
}

// interrupt signals the whole group, as Ctrl-C does.
func (p *process) interrupt() {
	p.job.t.Helper()
	must(p.job.t, syscall.Kill(-p.pid, syscall.SIGINT))
}

// wantInterrupted does not close standard input, so a second round would not end by itself.
func (p *process) wantInterrupted() {
	p.job.t.Helper()
	p.job.await("the end, or the next round", func() bool { return p.hasEnded() || strings.Contains(p.stdout(), "round 1") })
	p.exit()
	if status := p.cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGINT {
		p.job.t.Errorf("it ended with %v, and not by SIGINT", p.cmd.ProcessState)
	}
}

func wantLoopStops(j *job) {
	j.t.Helper()
	j.inLoop()
	p := j.start(program("tree"), "pauses")
	p.awaitOutput("holding")
	p.interrupt()
	p.wantInterrupted()
	folder := p.awaitStderr(`vramprof report (\S+)`)[1]
	j.wantEqual("the profile", inUse(readProfile(j.t, j.path(folder, "heap.pb.gz")).at("keep")), 1*mib)
}

func TestInterruptStopsALoop(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) { wantLoopStops(j) })
}

func TestInterruptStopsALoopWithSudo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		withPrivateSudo(j, true)
		j.flags = []string{"--sudo"}
		wantLoopStops(j)
	})
}

func TestLoopGoesOnAfterAHandledInterrupt(t *testing.T) {
	eachCase(t, []string{"0", "130"}, func(_ *testing.T, j *job, status string) {
		j.inLoop()
		p := j.start("sh", "-c", `trap 'exit `+status+`' INT; echo ready; read line; exit 4`)
		p.awaitOutput("ready")
		p.interrupt()
		p.awaitOutput("ready\nround 1: " + status + "\nready")
		j.wantEqual("the loop's status", p.exit(), 0)
	})
}

func TestInterruptAfterTheCommandHasEnded(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		// The command fills the pipe of standard error, so vramprof waits at its summary.
		var ends [2]int
		must(t, syscall.Pipe2(ends[:], syscall.O_CLOEXEC))
		read, write := os.NewFile(uintptr(ends[0]), "read"), os.NewFile(uintptr(ends[1]), "write")
		defer read.Close()
		cmd := j.command(j.commandLine("sh", "-c", "timeout 0.3 cat /dev/zero >&2; exit 0")...)
		cmd.Stderr = write
		p := j.spawn(cmd)
		write.Close()
		j.await("the last file", func() bool { return contents(j.path("out/report.html")) != "" })
		p.interrupt()
		j.await("vramprof to take the signal", func() bool {
			return matches(contents(fmt.Sprintf("/proc/%d/status", p.pid)), `ShdPnd:\s*0+\n`)
		})
		summary, _ := io.ReadAll(read)
		p.wantInterrupted()
		wantMatches(t, "the summary", string(summary), "no CUDA call was seen")
	})
}

func TestInterruptStopsALoopOfTimedAttaches(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		s := j.startService(program("service"))
		j.inLoop()
		p := j.spawn(j.command(slices.Concat(j.wrapper, []string{vramprof(), "attach", "--duration", "1h", fmt.Sprint(s.pid)})...))
		p.awaitStderr("Ctrl-C detaches")
		p.interrupt()
		p.wantInterrupted()
		p.awaitStderr("no CUDA call was seen since the attach")
	})
}

package e2e

import (
	"net/http"
	"os"
	"strconv"
	"syscall"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// disk is a file system of a case's own, which it can freeze.
type disk struct{ *process }

// newDisk mounts one at disk/. Its script thaws and unmounts it once its input
// ends, so that also happens if the tests are killed.
func (j *job) newDisk() disk {
	j.t.Helper()
	needSimulator(j.t)
	needRoot(j.t)
	cmd := j.command("sh", "-c", `
		truncate -s 16M image && "$0" -q image && mkdir disk && mount -o loop image disk && chmod 777 disk || exit
		echo mounted
		while read -r flag; do "$1" "$flag" disk && echo "done $flag"; done
		"$1" --unfreeze disk; umount --lazy disk`, testenv.Tool(j.t, "mkfs.ext4"), testenv.Tool(j.t, "fsfreeze"))
	cmd.SysProcAttr.Credential = nil
	p := j.spawn(cmd)
	j.await("the disk", func() bool { return p.hasEnded() || p.stdout() != "" })
	if p.hasEnded() {
		testenv.Lacks(j.t, "loop devices: %s", p.stderr())
	}
	return disk{p}
}

func (d disk) do(flag string) {
	d.job.t.Helper()
	d.send(flag + "\n")
	d.awaitOutput("done " + flag)
}

func (s server) awaitHealth(status int, pattern string) {
	s.job.t.Helper()
	s.job.await("/healthz to say "+pattern, func() bool {
		got, text := s.ask("/healthz")
		return got == status && matches(text, pattern)
	})
}

// stall freezes the folder under a service, which then leaks twice.
func (d disk) stall(web server, s *service) {
	j := d.job
	j.t.Helper()
	d.do("--freeze")
	s.order("l")
	web.awaitHealth(http.StatusServiceUnavailable, `^the output folder has not responded for \d+s\n$`)
	s.order("l")
	j.wantEqual("the metric", web.metric("vramprof_memory_bytes", `state="used"`), serviceStart+2*serviceRound)
	j.wantEqual("the leak", inUse(web.profile("heap").at("keep_result")), 2*serviceRound)
	web.get("/")
}

// wantGivenUp checks that vramprof ends while the disk is frozen, and that the results come afterwards.
func (d disk) wantGivenUp(p *process, status int) {
	j := d.job
	j.t.Helper()
	j.await("vramprof to end", p.hasEnded)
	j.wantEqual("the exit status", p.exit(), status)
	wantMatches(j.t, "standard error", p.stderr(), "Peak on device 0")
	if matches(p.stderr(), "To see more") {
		j.t.Error("it suggests commands for files that are not there")
	}
	writer, _ := strconv.Atoi(p.awaitStderr(`gave up on disk/out, whose file system has not responded for \d+s; process (\d+) keeps running`)[1])
	d.do("--unfreeze")
	j.await("the writer to end", func() bool { return !groupLives(writer) })
	j.wantEqual("the recorded leak", inUse(j.exported("end.pb.gz", j.out).at("keep_result")), 2*serviceRound)
	_, err := os.Stat(j.path(j.out, "report.html"))
	must(j.t, err)
}

func TestStalledFolder(t *testing.T) {
	eachCase(t, []string{"thaws", "signal_to_the_command", "signal_after_the_command"}, func(t *testing.T, j *job, name string) {
		d := j.newDisk()
		defer d.exit()
		j.out = "disk/out"
		web, s := j.serveService()
		d.stall(web, s)
		switch name {
		case "thaws":
			d.do("--unfreeze")
			web.awaitHealth(http.StatusOK, "ok")
			j.awaitRecorded(serviceStart + 2*serviceRound)
			web.wait().wantStatus(0).wantExact()
		case "signal_to_the_command":
			web.signal(syscall.SIGTERM)
			d.wantGivenUp(web.process, statusOwnFailure)
		default:
			web.closeStdin()
			web.awaitStderr("waiting for disk/out, .*Ctrl-C or SIGTERM gives up")
			must(t, syscall.Kill(-web.pid, syscall.SIGINT))
			// It dies of the signal, so that a shell's loop stops.
			d.wantGivenUp(web.process, -1)
			web.wantInterrupted()
		}
	})
}

func TestStalledFolderThroughSudo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		d := j.newDisk()
		defer d.exit()
		withPrivateSudo(j, true)
		j.out = "disk/out"
		web, s := j.serveService("--sudo")
		d.stall(web, s)
		web.signal(syscall.SIGTERM)
		d.wantGivenUp(web.process, statusOwnFailure)
	})
}

func TestStalledFolderAfterAnAttach(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		d := j.newDisk()
		defer d.exit()
		j.out = "disk/out"
		s := j.startService(program("service"))
		web := j.attach(s.pid, "--listen", "0").asServer()
		d.do("--freeze")
		s.order("ll")
		web.awaitHealth(http.StatusServiceUnavailable, "has not responded")
		j.wantEqual("the metric", web.metric("vramprof_memory_bytes", `state="used"`), 2*serviceRound)
		web.signal(syscall.SIGINT)
		d.wantGivenUp(web.process, 1)
	})
}

func TestFolderThatIsStalledFromTheStart(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		d := j.newDisk()
		defer d.exit()
		j.out = "disk/out"
		d.do("--freeze")
		p := j.start("echo", "started")
		p.awaitStderr("waiting for disk/out")
		p.signal(syscall.SIGTERM)
		p.exit()
		j.wantEqual("the output", p.stdout(), "")
	})
}

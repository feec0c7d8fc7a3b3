package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func TestCapabilitiesWithoutRoot(t *testing.T) {
	t.Parallel()
	for _, scenario := range []string{"forks", "spawns", "execs_from_thread"} {
		t.Run(scenario, func(t *testing.T) {
			onSource(t, ebpfSource, func(t *testing.T, j *job) {
				needRoot(t)
				j.dropPrivileges()
				cmd := j.command(j.commandLine(program("tree"), scenario)...)
				cmd.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_BPF, unix.CAP_PERFMON}
				j.spawn(cmd).wait().wantStatus(0).wantExact()
			})
		})
	}
}

func TestDoctor(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		needSimulator(t)
		j.setenv("CUDA_VISIBLE_DEVICES", "1,0")
		p := j.spawn(j.command(vramprof(), "doctor"))
		if status := p.exit(); status != 0 {
			t.Errorf("the exit status is %d", status)
		}
		wantMatches(t, "the report", p.stdout(),
			`ok +eBPF`, `ok +CUDA driver +`+library("libcuda.so.1"), `ok +NVML`,
			`ok +GPU 1 +Simulated GPU, `+simulatedUUID(1), `in order, GPU 1, 0`)
	})
}

func TestDoctorGivesFixes(t *testing.T) {
	onSource(t, source{name: "auto"}, func(t *testing.T, j *job) {
		needSimulator(t)
		if j.user == nil && mayTrace() == nil {
			t.Skip("this user has the privileges, and cannot turn into another")
		}
		j.setenv("CUDASIM_NVML_ERROR", "9")
		doctor, run := j.spawn(j.command(vramprof(), "doctor")), j.start("true")
		if works, predicted := run.exit() == 0, doctor.exit() == 0; works != predicted {
			t.Errorf("run works: %t; doctor says so: %t", works, predicted)
		}
		wantMatches(t, "the report", doctor.stdout(), `no +eBPF .*CAP_BPF.*--sudo`, `note +NVML .*device=unknown`)
	})
}

// The user that the sudo cases act as, and a second group of theirs.
const (
	sudoUser  = 61001
	sudoGroup = 61002
)

// withPrivateSudo makes the job's commands run as sudoUser, whom the real sudo
// lets become root, or not. The accounts and rules exist only in a mount
// namespace that ends with the command.
func withPrivateSudo(j *job, allowed bool) {
	j.t.Helper()
	needSimulator(j.t)
	needRoot(j.t)
	testenv.Tool(j.t, "sudo")
	rules := "Defaults env_reset, !fqdn, !pam_acct_mgmt, !pam_session, !syslog\n"
	if allowed {
		rules += "tester ALL=(ALL) NOPASSWD: " + vramprof() + "\n"
	}
	must(j.t, os.Chmod(j.write("etc/sudoers", rules), 0o440))
	j.write("etc/passwd", fmt.Sprintf("root:x:0:0::/:/bin/sh\ntester:x:%d:%[1]d::%s:/bin/sh\n", sudoUser, j.dir))
	j.write("etc/group", fmt.Sprintf("root:x:0:\ntester:x:%d:\ngpu:x:%d:tester\n", sudoUser, sudoGroup))
	unshare := []string{testenv.Tool(j.t, "unshare"), "--mount", "--propagation=private"}
	if output, err := j.command(append(unshare, "true")...).CombinedOutput(); err != nil {
		testenv.Lacks(j.t, "mount namespaces: %s", output)
	}
	j.wrapper = append(unshare, "sh", "-ec", `
		for file in etc/*; do mount --bind "$file" "/$file"; done
		mount -t tmpfs private /run
		exec "$@"`, "sh",
		testenv.Tool(j.t, "setpriv"), "--reuid=tester", "--regid=tester", "--init-groups", "--")
}

// wantSudoUser checks who ran the command, which has printed `id`, and who owns the output.
func wantSudoUser(r *result) {
	r.t.Helper()
	wantMatches(r.t, "the command's output", r.stdout,
		fmt.Sprintf(`uid=%d\(tester\) gid=%[1]d\(tester\) groups=%[1]d\(tester\),%d\(gpu\)\n`, sudoUser, sudoGroup),
		"(?m)^HOME="+r.job.dir+"$")
	files, _ := filepath.Glob(r.job.path(r.job.out, "*"))
	for _, path := range append(files, r.job.path(r.job.out), filepath.Dir(r.job.path(r.job.out))) {
		var stat syscall.Stat_t
		must(r.t, syscall.Stat(path, &stat))
		if stat.Uid != sudoUser || stat.Gid != sudoUser {
			r.t.Errorf("%s belongs to %d:%d", path, stat.Uid, stat.Gid)
		}
	}
}

func TestRunWithSudoFlag(t *testing.T) {
	onSource(t, ebpfSource, func(t *testing.T, j *job) {
		withPrivateSudo(j, true)
		j.out, j.flags = "runs/first", []string{"--sudo"}
		j.setenv("CUDA_VISIBLE_DEVICES", "1")
		j.setenv("PATH", j.getenv("PATH")+":/opt/mine")
		j.unsetenv("SCENARIO_TALLY")
		r := j.start("sh", "-c", `id; env; "$0" forks; "$1" pinned; exit 3`, program("tree"), program("runtime")).wait()
		wantSudoUser(r.wantStatus(3).wantExact())
		wantMatches(t, "the environment", r.stdout, "(?m)^CUDA_VISIBLE_DEVICES=1$", "(?m)^PATH=.*:/opt/mine$")
		r.wantNoStderr("warning.*")
	})
}

func TestListenThroughSudo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		withPrivateSudo(j, true)
		web, s := j.serveService("--sudo", "--token-file", j.write("token", "sesame"))
		s.order("l")
		status, _ := web.ask("/metrics")
		j.wantEqual("the status without the token", status, http.StatusUnauthorized)
		web.url = strings.Replace(web.url, "//", "//anyone:sesame@", 1)
		j.wantEqual("the leak", inUse(web.profile("heap").at("keep_result")), serviceRound)
		web.wait().wantStatus(0)
	})
}

func TestSudoFlagWhenSudoRefuses(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		withPrivateSudo(j, false)
		j.flags = []string{"--sudo"}
		// With no terminal, sudo cannot ask for a password.
		j.wrapper = append(j.wrapper, testenv.Tool(j.t, "setsid"), "--wait")
		wantRefused(j, "sudo did not start the tracer")
		wantNoFolder(j)
	})
}

func TestPlainSudo(t *testing.T) {
	onSource(t, ebpfSource, func(_ *testing.T, j *job) {
		withPrivateSudo(j, true)
		j.out, j.wrapper = "runs/first", append(j.wrapper, "sudo")
		// sudo drops the simulator's settings, so vramprof finds no NVML.
		r := j.run(slices.Concat([]string{"sh", "-c", `id; env; env "$@"`, "sh"}, j.env, []string{program("tree"), "forks"})...)
		wantSudoUser(r.wantExact(anyDevice))
		r.wantStderr("warning: .*CUDA_VISIBLE_DEVICES.*--sudo")
	})
}

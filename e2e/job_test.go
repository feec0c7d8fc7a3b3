package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// nobody is the user and group that root turns into to give up its privileges.
const nobody = 65534

// job says how to run vramprof. A case changes what it needs, and calls run or start.
type job struct {
	t      *testing.T
	source source
	dir    string   // the working folder, which any user can write
	out    string   // the value of -o
	flags  []string // further flags of `vramprof run`
	env    []string // the whole environment; see setenv
	user   *syscall.Credential
	// wrapper is a command that vramprof's own command line is appended to.
	wrapper []string
	// varies is set by a case whose profile is not the same on every run, so
	// that the sources' profiles cannot be compared.
	varies  bool
	results []*result
}

func newJob(t *testing.T, s source) *job {
	t.Helper()
	skipIfOutOfTime(t)
	if s.privileged {
		needEBPF(t)
	}
	must(t, fillStage())
	dir, err := os.MkdirTemp(stage, "job-")
	must(t, err)
	must(t, os.Chmod(dir, 0o777))
	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	j := &job{t: t, source: s, dir: dir, out: "out"}
	j.setenv("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin")
	j.setenv("HOME", dir)
	j.setenv("GORACE", "atexit_sleep_ms=0")
	j.setenv("SCENARIO_TALLY", j.path(tallyFile))
	// The simulator's NVML then has a figure for each process, as a GPU's does, also under a bundle.
	j.setenv("CUDASIM_STATE", j.path("devices"))
	must(t, os.Mkdir(j.path("devices"), 0o777))
	must(t, os.Chmod(j.path("devices"), 0o777))
	if bundle == "" {
		j.setenv("LD_LIBRARY_PATH", library(""))
		j.setenv("CUDASIM_REPORT", j.path(reportFile))
	} else {
		j.useMachinesGPUs()
	}
	if !s.privileged {
		j.dropPrivileges()
	}
	return j
}

// isolateGPUs gives each process devices of its own, and spares the simulator
// the files and system calls through which processes share them.
func (j *job) isolateGPUs() { j.unsetenv("CUDASIM_STATE") }

func (j *job) useMachinesGPUs() {
	j.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
	if visible, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		j.setenv("CUDA_VISIBLE_DEVICES", visible)
	}
	j.useBundlesRuntime()
}

func (j *job) dropPrivileges() {
	if os.Geteuid() == 0 {
		j.user = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
}

// keepUser makes an unprivileged job run as root with every capability dropped,
// and not as nobody. It is for programs in folders that only our user can enter.
func (j *job) keepUser() {
	if j.user != nil {
		j.user = nil
		j.wrapper = []string{testenv.Tool(j.t, "setpriv"), "--bounding-set=-all", "--inh-caps=-all", "--"}
	}
}

func (j *job) setenv(name, value string) {
	j.unsetenv(name)
	j.env = append(j.env, name+"="+value)
}

func (j *job) getenv(name string) string {
	for _, variable := range j.env {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

func (j *job) unsetenv(name string) {
	j.env = slices.DeleteFunc(j.env, func(v string) bool { return strings.HasPrefix(v, name+"=") })
}

// path returns the full path of a file in the working folder.
func (j *job) path(name ...string) string {
	return filepath.Join(append([]string{j.dir}, name...)...)
}

// write makes an executable file in the working folder, and returns its path.
func (j *job) write(name, content string) string {
	j.t.Helper()
	must(j.t, os.MkdirAll(filepath.Dir(j.path(name)), 0o755))
	// While the file is open for writing, a child that another test forks would
	// inherit the descriptor, and exec of the file would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	err := os.WriteFile(j.path(name), []byte(content), 0o755)
	syscall.ForkLock.RUnlock()
	must(j.t, err)
	return j.path(name)
}

// copy puts a copy of a file in the working folder, and returns its path.
func (j *job) copy(from, name string) string {
	j.t.Helper()
	content, err := os.ReadFile(from)
	must(j.t, err)
	return j.write(name, string(content))
}

// commandLine returns the words that profile a command.
func (j *job) commandLine(command ...string) []string {
	run := []string{vramprof(), "run", "--source", j.source.name}
	if j.out != "" {
		run = append(run, "-o", j.out)
	}
	return slices.Concat(j.wrapper, run, j.flags, []string{"--"}, command)
}

// command prepares any program to run with the job's user, folder and environment.
func (j *job) command(words ...string) *exec.Cmd {
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = j.dir, j.env
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: j.user, Setpgid: true}
	return cmd
}

// start profiles a command in the background.
func (j *job) start(command ...string) *process {
	j.t.Helper()
	return j.spawn(j.command(j.commandLine(command...)...))
}

// run profiles a command, which must succeed.
func (j *job) run(command ...string) *result {
	j.t.Helper()
	return j.start(command...).wait().wantStatus(0)
}

// invoke runs another of vramprof's commands, which must end with a status.
func (j *job) invoke(status int, args ...string) (stdout, stderr string) {
	j.t.Helper()
	return j.outputOf(status, append([]string{vramprof()}, args...)...)
}

// outputOf runs any program in the job, which must end with a status.
func (j *job) outputOf(status int, words ...string) (stdout, stderr string) {
	j.t.Helper()
	p := j.spawn(j.command(words...))
	if got := p.exit(); got != status {
		j.t.Fatalf("%q gave the status %d, want %d:\n%s%s", words, got, status, p.stdout(), p.stderr())
	}
	return p.stdout(), p.stderr()
}

// printedBy is like outputOf, and returns all that the program printed.
func (j *job) printedBy(status int, words ...string) string {
	j.t.Helper()
	stdout, stderr := j.outputOf(status, words...)
	return stdout + stderr
}

func (j *job) exported(name string, args ...string) *heapProfile {
	j.t.Helper()
	j.invoke(0, append([]string{"export", "-o", name}, args...)...)
	return readProfile(j.t, j.path(name))
}

package e2e

import (
	"slices"
	"strconv"
	"testing"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// withPrivateFolders gives the job an empty /tmp and /dev/shm, with these mount
// options, and a read-only home. All that exists only in its own mount namespace.
func withPrivateFolders(j *job, tmp, shm string) {
	j.t.Helper()
	needRoot(j.t)
	unshare := []string{testenv.Tool(j.t, "unshare"), "--mount", "--propagation=private"}
	j.user = nil
	if output, err := j.command(append(unshare, "true")...).CombinedOutput(); err != nil {
		testenv.Lacks(j.t, "mount namespaces: %s", output)
	}
	j.setenv("HOME", j.path("home"))
	// The stage may lie under /tmp, so it is carried over as the working folder.
	j.wrapper = append(unshare, "sh", "-ec", `
		job=$PWD
		cd "$1"
		mount -t tmpfs -o "$2" private /tmp
		mount -t tmpfs -o "$3" private /dev/shm
		mkdir -p "$1"
		mount --no-canonicalize --bind . "$1"
		cd "$job"
		mkdir "$HOME"
		mount -t tmpfs -o ro private "$HOME"
		shift 3
		exec "$@"`, "sh", stage, tmp, shm,
		testenv.Tool(j.t, "setpriv"), "--reuid="+strconv.Itoa(nobody), "--regid="+strconv.Itoa(nobody), "--clear-groups", "--")
}

func TestShimFindsAPlaceToBeLoadedFrom(t *testing.T) {
	cases := map[string]struct{ tmp, shm, place string }{
		"read_only_home": {"exec", "exec", "/tmp/"},
		"noexec_tmp":     {"noexec", "exec", "/dev/shm/"},
		"nowhere":        {"noexec", "ro", "/proc/"},
	}
	eachShimCase(t, keys(cases), func(t *testing.T, j *job, name string) {
		c := cases[name]
		withPrivateFolders(j, c.tmp, c.shm)
		r := j.run("sh", "-ec", `echo "$LD_AUDIT"; "$0" closes_descriptors "$1"`, shimCase("opener"), shimCase("simple-shared"))
		r.wantExact().wantNoStderr("ld.so.*")
		wantMatches(t, "the shim's path", r.stdout, "^"+c.place)
		if warning := "warning: .*loaded from vramprof's memory"; name == "nowhere" {
			r.wantStderr(warning)
		} else {
			r.wantNoStderr(warning)
		}
	})
}

func TestShimInsideShimWithNowhereToWrite(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		withPrivateFolders(j, "noexec", "noexec")
		outer, inner := runNested(j, shimSource, "sh", "-ec", `echo "$LD_AUDIT"; "$0"`, shimCase("simple-shared"))
		inner.wantExact()
		wantMatches(t, "the auditors", outer.stdout, `^/proc/\d+/fd/\d+\n$`)
	})
}

func TestChildClosesEveryDescriptor(t *testing.T) {
	commands := map[string]func() []string{
		"forked": func() []string { return []string{shimCase("opener"), "closes_descriptors"} },
		"execed": func() []string { return []string{shimCase("opener"), "closes_descriptors", shimCase("simple-shared")} },
		"python": func() []string {
			return []string{"python3", "-c", "import subprocess, sys; subprocess.run(sys.argv[1:], check=True)", shimCase("simple-shared")}
		},
	}
	eachCase(t, keys(commands), func(t *testing.T, j *job, name string) {
		needSimulator(t)
		testenv.Tool(t, commands[name]()[0])
		j.isolateGPUs()
		j.run(commands[name]()...).wantExact()
	})
}

// containerWords start a command as process 1 of a container with its own /proc.
func containerWords(j *job) []string {
	j.t.Helper()
	needSimulator(j.t)
	words := []string{testenv.Tool(j.t, "unshare"), "--map-root-user", "--pid", "--fork", "--mount-proc"}
	if output, err := j.command(append(words, "true")...).CombinedOutput(); err != nil {
		testenv.Lacks(j.t, "user namespaces: %s", output)
	}
	return words
}

// The processes of all the containers have the same PIDs in their own eyes.
func TestContainersWithTheirOwnProc(t *testing.T) {
	const containers = 8
	onEachSource(t, func(t *testing.T, j *job) {
		script := `for i in $(seq "$0"); do "$@" & done; wait`
		r := j.run(slices.Concat([]string{"sh", "-c", script, strconv.Itoa(containers)}, containerWords(j),
			[]string{"env", "env", shimCase("simple-shared")})...)
		if got := r.wantExact(anyPID).ledger(); len(got) != containers {
			t.Errorf("want %d processes, have %v", containers, got)
		}
	})
}

func TestShimInsideAContainer(t *testing.T) {
	onSource(t, shimSource, func(_ *testing.T, j *job) {
		j.wrapper = containerWords(j)
		j.run(program("tree"), "forks").wantExact()
	})
}

func TestAutoPicksTheShimWithoutPrivileges(t *testing.T) {
	onSource(t, source{name: "auto"}, func(t *testing.T, j *job) {
		if j.user == nil && mayTrace() == nil {
			t.Skip("this user has the privileges, and cannot turn into another")
		}
		j.run(shimCase("simple-shared")).wantExact().wantStderr(`tracing with the shim \(.*CAP_BPF.*\)`)
	})
}

func TestProgramsWithNoCUDAPresent(t *testing.T) {
	onEachSource(t, func(_ *testing.T, j *job) {
		j.unsetenv("LD_LIBRARY_PATH")
		r := j.run("sh", "-c", "/bin/true && cat /proc/self/maps")
		r.wantComplete()
		r.wantNoStderr("ld.so.*")
		j.wantEqual("the shim is mapped", matches(r.stdout, "r-xp .*vramprof-shim"), j.source.name == "shim")
	})
}

// By then there is nobody to connect to, and the loader must find nothing to complain of.
func TestDescendantStartsProgramsAfterTheRun(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		p := j.start("sh", "-c", `exec 3<&0; (read line <&3; "$0" 2>&1; echo "status $?") &`, shimCase("simple-shared"))
		j.await("vramprof to end", p.hasEnded)
		p.wait().wantStatus(0)
		j.await("the descendant to finish", func() bool { return matches(p.stdout(), "status .*\n") })
		wantMatches(t, "its output", p.stdout(), "^status 0\n$")
	})
}

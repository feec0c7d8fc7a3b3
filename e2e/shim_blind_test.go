package e2e

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

// blindSpot is a program that the shim cannot follow.
type blindSpot struct {
	command func(*job) []string
	status  int
	output  string
	reason  string // a pattern for what vramprof says
}

func plainBuiltWith(compiler string, flags ...string) func(*job) []string {
	return func(j *job) []string { return []string{compileShimCase(j, compiler, "plain.c", flags...), "argument"} }
}

// setuidToStranger returns a program that turns into a user who owns nothing.
func setuidToStranger(j *job) []string {
	const stranger = 61003
	needRoot(j.t)
	var mount unix.Statfs_t
	if must(j.t, unix.Statfs(j.dir, &mount)); mount.Flags&unix.ST_NOSUID != 0 {
		testenv.Lacks(j.t, "a temporary folder that is not mounted nosuid")
	}
	path := j.copy(shimCase("plain"), "plain")
	must(j.t, os.Chown(path, stranger, stranger))
	must(j.t, os.Chmod(path, 0o755|os.ModeSetuid))
	return []string{path, "argument"}
}

func withoutNewCode(j *job) []string {
	needSimulator(j.t)
	if j.spawn(j.command(shimCase("confined"), "denies_code", "true")).exit() == statusUnsupported {
		j.t.Skip("needs Linux 6.3, for PR_SET_MDWE")
	}
	return []string{shimCase("confined"), "denies_code", shimCase("simple-shared")}
}

func withEnvironmentChanged(options ...string) func(*job) []string {
	return func(*job) []string {
		return append(append([]string{"env"}, options...), shimCase("plain"), "argument")
	}
}

const plainStatus, plainOutput = 7, "[argument]\n"

var blindSpots = map[string]blindSpot{
	"static":     {plainBuiltWith("gcc", "-static"), plainStatus, plainOutput, "plain, which is statically linked"},
	"static_pie": {plainBuiltWith("gcc", "-static-pie"), plainStatus, plainOutput, "plain, which is statically linked"},
	"musl":       {plainBuiltWith("musl-gcc"), plainStatus, plainOutput, "plain, which is linked against musl"},
	"setuid":     {setuidToStranger, plainStatus, plainOutput, "plain, which is setuid"},
	"cleared_environment": {withEnvironmentChanged("-i"), plainStatus, plainOutput,
		"plain, which was started without LD_AUDIT and VRAMPROF_SHIM .*pass these variables"},
	"no_address": {withEnvironmentChanged("-u", "VRAMPROF_SHIM"), plainStatus, plainOutput,
		"plain, which was started without LD_AUDIT and VRAMPROF_SHIM .*pass these variables"},
	"refused_patch": {command: withoutNewCode, reason: "libcuda.so.1 may be missing: .*PR_SET_MDWE"},
	"unknown_prologue": {
		command: func(*job) []string { return []string{shimCase("opener"), "odd_driver", shimCase("odd/libcuda.so.1")} },
		reason:  "cannot patch cuMemAlloc_v2: it starts with 48 83 c6 01",
	},
}

func (b blindSpot) check(r *result) {
	r.t.Helper()
	r.wantStatus(b.status).wantIncomplete(b.reason + adviceToUseEBPF)
	r.wantNoStderr("ld.so.*")
	if r.stdout != b.output {
		r.t.Errorf("the program prints %q, want %q", r.stdout, b.output)
	}
}

func TestShimAdmitsToACommandItCannotSee(t *testing.T) {
	eachShimCase(t, keys(blindSpots), func(_ *testing.T, j *job, name string) {
		blindSpots[name].check(j.start(blindSpots[name].command(j)...).wait())
	})
}

func TestShimAdmitsToAChildItCannotSee(t *testing.T) {
	eachShimCase(t, keys(blindSpots), func(t *testing.T, j *job, name string) {
		shell := []string{"sh", "-c", `"$@"; status=$?; "$0" && exit $status`, shimCase("simple-shared")}
		r := j.start(append(shell, blindSpots[name].command(j)...)...).wait()
		blindSpots[name].check(r)
		if got := total(r.heap.at("allocate")).AllocObjects; got != 2 {
			t.Errorf("its sibling made %d allocations, want 2", got)
		}
	})
}

func TestShimPatchesTheRestOfAnOddLibrary(t *testing.T) {
	onSource(t, shimSource, func(t *testing.T, j *job) {
		r := j.run(blindSpots["unknown_prologue"].command(j)...)
		if got := r.heap.only(t, "odd_driver"); got.label("kind") != "managed" || got.counts().InUseBytes != 8192 {
			t.Errorf("odd_driver holds %+v of %s memory, want 8192 bytes of managed", got.counts(), got.label("kind"))
		}
	})
}

package e2e

import (
	"path/filepath"
	"testing"
)

// usePackageSource lets the job's Pythons import the package from the checkout.
func (j *job) usePackageSource() {
	j.t.Helper()
	needSimulator(j.t) // the GPU bundle does not include the package
	source, err := filepath.Abs(filepath.Join(repository, "python"))
	must(j.t, err)
	j.keepUser()
	j.setenv("PYTHONPATH", source)
	j.setenv("PYTHONDONTWRITEBYTECODE", "1")
}

func (j *job) packageAlone(args ...string) []string {
	j.t.Helper()
	j.usePackageSource()
	return append([]string{askPython(j.t, "python3", "sys.executable"), j.pythonScript("package_alone.py")}, args...)
}

func TestPackageWithoutVramprof(t *testing.T) {
	onSource(t, shimSource, func(_ *testing.T, j *job) {
		const want = "False False vramprof: there is no report, because this program is not running under `vramprof run`\n"
		j.wantEqual("the output", j.printedBy(0, j.packageAlone()...), want)
		// A daemon keeps the variable after vramprof has ended.
		j.setenv("VRAMPROF_SOCKET", "vramprof-has-ended-"+filepath.Base(j.dir))
		j.wantEqual("the output with a socket that is gone", j.printedBy(0, j.packageAlone()...), want)
	})
}

func TestPackageUnderVramprof(t *testing.T) {
	onEachSource(t, func(t *testing.T, j *job) {
		j.flags = []string{"--quiet"}
		r := j.run(j.packageAlone()...)
		wantMatches(t, "the output", r.stdout, `^True True vramprof: `)
		j.wantEqual("what a quiet vramprof printed", r.stderr, "")
	})
}

func TestSocketIsOnlyForTheCommandsUser(t *testing.T) {
	needRoot(t)
	onSource(t, shimSource, func(t *testing.T, j *job) {
		j.user = nil
		r := j.run(j.packageAlone("as_stranger")...)
		wantMatches(t, "the output", r.stdout, `^False False vramprof: there is no report, because vramprof did not answer`)
	})
}

package outdir

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func shell(t *testing.T, script string) {
	t.Helper()
	if output, err := exec.Command("sh", "-ec", script).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
}

// begun returns a run that has written to job/out, in a new working folder.
func begun(t *testing.T, force bool, owner *Owner) *Dir {
	t.Helper()
	t.Chdir(t.TempDir())
	d, err := Claim("job/out", force, owner)
	must(t, err)
	t.Cleanup(d.Close)
	must(t, write(d, Recording, "first,"))
	must(t, write(d, "peak.pb.gz", "peak"))
	must(t, write(d, draft, "draft"))
	return d
}

func TestResultsSurviveTheCommand(t *testing.T) {
	for _, script := range []string{
		"rm job/out/*", "rm -r job/out", "rm -r job", "rm -r job/out; mkdir job/out", "mv job/out old", "mv job/out old; mkdir job/out",
		"cp -R job/out copy; rm -r job/out; mv copy job/out", "rm -r job/out; mkdir other; ln -s ../other job/out",
		": >job/out/run.vram", "echo more >>job/out/run.vram", "printf FIRST,draft >job/out/run.vram",
		"echo other >new; mv new job/out/run.vram",
	} {
		for _, goesOn := range []bool{false, true} {
			t.Run(script, func(t *testing.T) {
				d := begun(t, false, nil)
				shell(t, script)
				if d.Put(Recording, []byte("second,")); goesOn {
					must(t, write(d, "heap.pb.gz", "old"))
				}
				d.Put(Recording, []byte("last"))
				d.Put("heap.pb.gz", []byte("heap"))
				must(t, finish(d))
				wantFiles(t, "job/out", map[string]string{Recording: "first,second,last", "heap.pb.gz": "heap", "peak.pb.gz": "peak"})
			})
		}
	}
}

func TestTheCommandsOwnRmAndMkdirSucceed(t *testing.T) {
	d := begun(t, false, nil)
	shell(t, "rm job/out/*")
	must(t, write(d, "heap.pb.gz", "heap"))
	shell(t, "rmdir job/out")
	must(t, write(d, Recording, "second"))
	shell(t, "mkdir job/out")
	must(t, write(d, draft, "."))
	wantFiles(t, "job/out", map[string]string{Recording: "first,second.", "heap.pb.gz": "heap", "peak.pb.gz": "peak"})
}

func TestFilesComeBackDuringTheRun(t *testing.T) {
	d := begun(t, false, nil)
	shell(t, "rm job/out/*")
	must(t, write(d, Recording, "second"))
	d.pausedUntil = time.Now()
	must(t, write(d, draft, "."))
	wantFiles(t, "job/out", map[string]string{Recording: "first,second.", "peak.pb.gz": "peak"})
}

func TestWorkingFolderIsReplaced(t *testing.T) {
	d := begun(t, false, nil)
	dir, err := os.Getwd()
	must(t, err)
	shell(t, `here=$PWD; cd /; rm -r "$here"; mkdir "$here"`)
	must(t, finish(d))
	wantFiles(t, filepath.Join(dir, "job/out"), map[string]string{Recording: "first,draft", "peak.pb.gz": "peak"})
}

func wantFailure(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func TestAnotherRunInTheNewFolder(t *testing.T) {
	for _, force := range []bool{false, true} {
		d := begun(t, force, nil)
		shell(t, "mv job/out old")
		other := claim(t, "job/out", false)
		must(t, write(other, Recording, "theirs"))
		must(t, write(other, "oom.pb.gz", "theirs"))
		wantFailure(t, finish(d), "another vramprof")
		other.Close()
		if force {
			must(t, finish(d))
			wantFiles(t, "job/out", map[string]string{Recording: "first,draft", "peak.pb.gz": "peak"})
		} else {
			wantFailure(t, finish(d), "another recording")
			wantFiles(t, "job/out", map[string]string{Recording: "theirs", "oom.pb.gz": "theirs"})
		}
	}
}

func TestRootIsNotLedAstray(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "root")
	}
	owner := &Owner{61001, 61001}
	for script, refusal := range map[string]string{
		"rm -r job/out; ln -s ../roots job/out; chown -h 61001 job/out": "does not belong to user 61001",
		"rm -r job; ln -s roots job; chown -h 61001 job":                "does not belong to user 61001",
		"rm -r job/out; ln -s ../roots job/out; chown -h 61002 job/out": "link of user 61002",
	} {
		d := begun(t, false, owner)
		shell(t, "mkdir roots; "+script)
		wantFailure(t, finish(d), refusal)
		wantFiles(t, "roots", nil)
	}
	for _, script := range []string{"rm -r job", "rm -r job; mkdir own; ln -s own job; chown -h 61001 job own"} {
		d := begun(t, false, owner)
		shell(t, script)
		must(t, finish(d))
		wantFiles(t, "job/out", map[string]string{Recording: "first,draft", "peak.pb.gz": "peak"})
		shell(t, `test -z "$(find job/ ! -user 61001)"`)
	}
}

func TestAProfileComesBackWithoutNewData(t *testing.T) {
	for _, script := range []string{"rm job/out/heap.pb.gz", ": >job/out/heap.pb.gz", "echo other data >new; mv new job/out/heap.pb.gz"} {
		t.Run(script, func(t *testing.T) {
			d := begun(t, false, nil)
			must(t, write(d, "heap.pb.gz", "idle"))
			shell(t, script)
			must(t, d.Flush(false, func() {}))
			if data, err := os.ReadFile("job/out/heap.pb.gz"); string(data) != "idle" {
				t.Errorf("the profile is %q, %v", data, err)
			}
		})
	}
}

package container

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

func TestIdentify(t *testing.T) {
	named, other := strings.Repeat("a1", 32), strings.Repeat("b2", 32)
	const uid = "0f3c5a1e-7b2d-4c8f-9e6a-1d2b3c4d5e6f"
	logs := t.TempDir()
	if err := os.Symlink("/nowhere", filepath.Join(logs, "trainer-0_ml_main-worker-"+named+".log")); err != nil {
		t.Fatal(err)
	}
	slice := "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod" + strings.ReplaceAll(uid, "-", "_") + ".slice"
	for group, want := range map[string]Identity{
		"/user.slice/user-1000.slice/session-3.scope":     {},
		"/docker/" + other:                                {Container: "b2b2b2b2b2b2"},
		"/system.slice/docker-" + other + ".scope":        {Container: "b2b2b2b2b2b2"},
		"/machine.slice/libpod-" + other + ".scope/inner": {Container: "b2b2b2b2b2b2"},
		"/docker/" + named + "/" + other:                  {Container: "b2b2b2b2b2b2"},
		"/kubepods/besteffort/pod" + uid + "/" + other:    {Container: "b2b2b2b2b2b2", Pod: uid},
		slice + "/crio-" + other + ".scope":               {Container: "b2b2b2b2b2b2", Pod: uid},
		slice + "/cri-containerd-" + named + ".scope":     {"main-worker", "trainer-0", "ml"},
		"/../../pod" + uid + "/" + named:                  {"main-worker", "trainer-0", "ml"},
	} {
		if got := identify([]string{"/", group}, logs); got != want {
			t.Errorf("%s is %+v, want %+v", group, got, want)
		}
	}
}

func TestFindGroup(t *testing.T) {
	dir := t.TempDir()
	if err := os.MkdirAll(filepath.Join(dir, "jobs", "cgroup.procs"), 0o755); err != nil {
		t.Fatal(err)
	}
	// The last is the host's hierarchy, as a container with a cgroup namespace sees it.
	for root, want := range map[string]Group{"/": "/jobs", "/docker": "/docker/jobs", "/../..": ""} {
		for _, path := range []string{"/jobs", dir + "/jobs/"} {
			got, err := findGroup(path, []*procfs.MountInfo{{FSType: "cgroup2", Root: root, MountPoint: dir}})
			if got != want || (err != nil) != (want == "") {
				t.Errorf("%s under the root %s is %q (%v), want %q", path, root, got, err, want)
			}
		}
	}
}

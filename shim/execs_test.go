package shim

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAProgramIsLookedUpInItsOwnRoot(t *testing.T) {
	dir := t.TempDir()
	for _, err := range []error{
		os.WriteFile(filepath.Join(dir, "setuid"), nil, 0o755),
		os.Chmod(filepath.Join(dir, "setuid"), 0o755|os.ModeSetuid),
		os.WriteFile(filepath.Join(dir, "script"), []byte("#!/link\n"), 0o755),
		os.Symlink("/setuid", filepath.Join(dir, "link")),
		os.Symlink("/bin/sh", filepath.Join(dir, "ours")),
		unix.Mkfifo(filepath.Join(dir, "fifo"), 0o755),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.OpenFile(dir, unix.O_PATH, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer root.Close()
	for path, want := range map[string]string{"/script": "is setuid or setgid", "/ours": "", "/fifo": ""} {
		if obstacle, runs := obstacleIn(root, path, maxInterpreters); obstacle != want || runs != (want != "") {
			t.Errorf("%s gives %q, %t", path, obstacle, runs)
		}
	}
}

func TestUnseenProgramsDoNotPileUp(t *testing.T) {
	e := execs{awaited: map[uint32]awaitedExec{}}
	for pid := range uint32(maxAwaited + 1) {
		e.await(pid, "app", string(rune(pid)), true, false)
	}
	if len(e.awaited) != 1 || len(e.unseen) != maxUnseen {
		t.Errorf("%d are awaited, and %d unseen", len(e.awaited), len(e.unseen))
	}
}

package safepath

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/testenv"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPathsStayInsideARoot(t *testing.T) {
	outside := t.TempDir()
	inside := filepath.Join(outside, "root")
	must(t, os.MkdirAll(inside+"/usr/lib", 0o777))
	must(t, os.WriteFile(outside+"/file", []byte("outside"), 0o666))
	must(t, os.WriteFile(inside+"/file", []byte("inside"), 0o666))
	must(t, unix.Mkfifo(inside+"/fifo", 0o666))
	for link, target := range map[string]string{
		"lib": "/usr/lib", "usr/lib/absolute": "/file", "usr/lib/up": "../../../file", "ours": outside + "/file", "loop": "loop",
	} {
		must(t, os.Symlink(target, filepath.Join(inside, link)))
	}
	root, err := os.OpenFile(inside, unix.O_PATH, 0)
	must(t, err)
	defer root.Close()

	defer func() { openat2 = unix.Openat2 }()
	for _, kernel := range []string{"with openat2", "without"} {
		for path, want := range map[string]error{
			"/file": nil, "file": nil, "/../file": nil, "/lib/absolute": nil, "/lib/up": nil, "//lib/./../../file": nil,
			"/ours": unix.ENOENT, "/lib/../file": unix.ENOENT, "/loop": unix.ELOOP, "/file/": unix.ENOTDIR,
			"/fifo": ErrNotRegular, "/lib": ErrNotRegular, "/..": ErrNotRegular,
		} {
			file, err := Open(root, path)
			if !errors.Is(err, want) {
				t.Errorf("%s, %s gives %v, want %v", kernel, path, err, want)
			} else if err == nil {
				if text, _ := io.ReadAll(file); string(text) != "inside" {
					t.Errorf("%s, %s holds %q", kernel, path, text)
				}
				file.Close()
			}
		}
		openat2 = func(int, string, *unix.OpenHow) (int, error) { return -1, unix.ENOSYS }
	}
}

func TestDevicesAndTheKernelsFilesAreNotRead(t *testing.T) {
	for _, path := range []string{"/dev/null", "/proc/self/status"} {
		if _, err := Open(nil, path); !errors.Is(err, ErrNotRegular) {
			t.Errorf("%s gives %v", path, err)
		}
	}
}

func TestOutputFollowsOurOwnLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("real", 0o777))
	must(t, os.Symlink("real", "folder"))
	must(t, os.Symlink("../folder/new", "real/link"))
	must(t, WriteFile("folder/link", []byte("long text")))
	must(t, WriteFile("folder/link", []byte("text")))
	if text, _ := os.ReadFile("real/new"); string(text) != "text" {
		t.Errorf("the file holds %q", text)
	}

	read, write, err := os.Pipe()
	must(t, err)
	defer read.Close()
	must(t, WriteFile(strings.Replace(Through(write), "/proc/self", "/dev", 1), []byte("piped")))
	write.Close()
	if text, _ := io.ReadAll(read); string(text) != "piped" {
		t.Errorf("the pipe gave %q", text)
	}
}

func TestOutputFollowsNoPlantedLink(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Lacks(t, "root")
	}
	const stranger = 61003
	t.Chdir(t.TempDir())
	must(t, os.WriteFile("victim", []byte("intact"), 0o666))
	for link, target := range map[string]string{"file": "victim", "folder": ".", "dangling": "new"} {
		must(t, os.Symlink(target, link))
		must(t, os.Lchown(link, stranger, stranger))
	}
	must(t, os.Symlink("file", "ours"))
	for _, path := range []string{"file", "folder/victim", "dangling", "ours"} {
		if err := WriteFile(path, nil); err == nil || !strings.Contains(err.Error(), "link of user 61003") {
			t.Errorf("%s gives %v", path, err)
		}
	}
	if text, _ := os.ReadFile("victim"); string(text) != "intact" {
		t.Errorf("the victim holds %q", text)
	}
	t.Setenv("SUDO_UID", "61003")
	must(t, WriteFile("dangling", nil))
}

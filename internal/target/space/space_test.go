package space

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/binary/elffile/elftest"
)

func TestParseRegions(t *testing.T) {
	got, err := parseRegions(strings.NewReader(`00400000-00401000 r--p 00000000 fd:01 12                         /bin/app
00401000-00402000 r-xp 00001000 fd:01 12                         /bin/app
7f0000000000-7f0000001000 r-xp 0001a000 103:02 34                /my  libs/lib x.so (deleted)
7f0000002000-7f0000003000 rwxp 00000000 00:00 0 
ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0                  [vsyscall]
`), everywhere)
	want := []region{
		{0x401000, 0x402000, 0x1000, "fd:01", 12, "/bin/app", false},
		{0x7f0000000000, 0x7f0000001000, 0x1a000, "103:02", 34, "/my  libs/lib x.so", false},
		{0x7f0000002000, 0x7f0000003000, 0, "00:00", 0, "", true},
		{0xffffffffff600000, 0xffffffffff601000, 0, "00:00", 0, "[vsyscall]", false},
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if regions, err := parseRegions(strings.NewReader("nonsense r-xp\n"), everywhere); err == nil {
		t.Errorf("nonsense gave %+v", regions)
	}
}

func TestRegionsAreThoseOfTheText(t *testing.T) {
	text, err := os.ReadFile("/proc/self/maps")
	if err != nil {
		t.Fatal(err)
	}
	got, err := readRegions("/proc/self/maps", everywhere)
	want, _ := parseRegions(bytes.NewReader(text), everywhere)
	// The kernel lists that page, which is no mapping, only in the text.
	isGate := func(r region) bool { return r.path == "[vsyscall]" }
	if got, want = slices.DeleteFunc(got, isGate), slices.DeleteFunc(want, isGate); err != nil || len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestDeletedProgramWhoseMainThreadHasEnded(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "my program")
	elftest.Run(t, "cc", "-pthread", "-o", path, "testdata/leaderless.c")
	cmd := exec.Command(path)
	ready, err := cmd.StdoutPipe()
	must(err)
	must(cmd.Start())
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	_, err = ready.Read(make([]byte, 1))
	must(err)
	must(os.Remove(path))

	// The kernel wakes a joining thread just before it drops the memory.
	s := &Space{}
	for first := true; first || len(s.Mappings) > 0 && !s.Leaderless; first = false {
		s, err = Read(uint32(cmd.Process.Pid), nil)
		must(err)
	}
	if !s.Any(func(m *Mapping) bool { return m.Path == path && m.Module != nil && s.Find(m.End-1) == m }) {
		t.Errorf("the program is not among %+v", s.Mappings)
	}
}

func TestAnExecIsNotTheEndOfTheMainThread(t *testing.T) {
	cmd := exec.Command(elftest.Build(t, "cc", "testdata/execs.c"))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	withCode := 0
	for i := range 2000 {
		s, err := Read(uint32(cmd.Process.Pid), nil)
		if err != nil {
			continue // an exec can also make the reading fail
		}
		if s.Release(); s.Leaderless {
			t.Fatalf("reading %d says that the only thread has ended", i)
		}
		if len(s.Mappings) > 0 {
			withCode++
		}
	}
	if withCode == 0 {
		t.Error("no reading found the program's code")
	}
}

func FuzzParseRegions(f *testing.F) {
	f.Add([]byte("1000-2000 r-xp 0001a000 103:02 34   /my  libs/lib x.so (deleted)\n3000-4000 rwxp 00000000 00:00 0 \n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		regions, _ := parseRegions(bytes.NewReader(text), everywhere)
		for _, r := range regions {
			if strings.Contains(r.path, "\n") || !strings.Contains(string(text), r.path) {
				t.Errorf("the path %q is on no line", r.path)
			}
		}
	})
}

func TestAnotherFileAtTheMappedPathIsNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "library")
	var stat syscall.Stat_t
	if err := errors.Join(os.WriteFile(path, nil, 0o666), syscall.Stat(path, &stat)); err != nil {
		t.Fatal(err)
	}
	for inode, isMapped := range map[uint64]bool{stat.Ino: true, stat.Ino + 1: false} {
		file, err := openMapped(uint32(os.Getpid()), region{path: path, inode: inode})
		if file.Close(); (err == nil) != isMapped {
			t.Errorf("the inode %d of %d gives %v", inode, stat.Ino, err)
		}
	}
}

// The oracle is a whole reading of the same process.
func TestExtendFindsWhatReadFinds(t *testing.T) {
	pid := uint32(os.Getpid())
	before, err := Read(pid, nil)
	if err != nil {
		t.Fatal(err)
	}
	mapCode := func() (Range, []byte) {
		file, err := os.Open(elftest.Build(t, "cc", "-shared", "-fPIC", "testdata/leaderless.c"))
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		code, err := syscall.Mmap(int(file.Fd()), 0, 4096, syscall.PROT_READ|syscall.PROT_EXEC, syscall.MAP_PRIVATE)
		if err != nil {
			t.Fatal(err)
		}
		first := uint64(uintptr(unsafe.Pointer(&code[0])))
		return Range{first, first + 4095}, code
	}
	within, code := mapCode()
	extended, added := before.Extend(pid, within)
	whole, err := Read(pid, before)
	if err != nil || extended == nil || len(added) != 1 || added[0].Start != within.First || added[0].Path == "" {
		t.Fatalf("it added %+v; a whole reading gave the error %v", added, err)
	}
	if !slices.EqualFunc(extended.Mappings, whole.Mappings, func(a, b Mapping) bool { return a.Start == b.Start && a.End == b.End && a.Path == b.Path }) {
		t.Errorf("got %+v\nwant %+v", extended.Mappings, whole.Mappings)
	}

	// Other code at a known address is more than an addition.
	if _, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&code[0]), 4096, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED); err != nil {
		t.Fatal(err)
	}
	defer syscall.Munmap(code) //nolint:errcheck // the test is over
	if again, _ := extended.Extend(pid, within); again != nil {
		t.Error("a replaced mapping went unnoticed")
	}
}

func TestMappedFileThatIsDeletedOrCutShort(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "library"), bytes.Repeat([]byte("code"), 4096)
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
	open := func() *os.File {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	writer, f := open(), &File{id: fileID{size: int64(len(content))}, open: open()}
	defer writer.Close()
	spareCount.Add(int64(maxSpare()))
	defer spareCount.Add(-int64(maxSpare()))
	if f.spare(); f.Descriptor() != nil || os.Remove(path) != nil {
		t.Fatal("the file still has a descriptor, or a path")
	}
	got := make([]byte, len(content)+1)
	if n, err := f.ReadAt(got, 0); !bytes.Equal(got[:n], content) || !errors.Is(err, io.EOF) {
		t.Errorf("it gave %d bytes and %v", n, err)
	}
	if err := writer.Truncate(10); err != nil {
		t.Fatal(err)
	}
	if n, err := f.ReadAt(got[:100], 8192); err == nil {
		t.Errorf("it gave %d bytes from beyond its end", n)
	}
}

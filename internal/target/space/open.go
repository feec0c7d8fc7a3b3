package space

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/safepath"
	"github.com/vramprof/vramprof/internal/binary/elffile"
)

// IsRewritten reports whether the module's file has been written over since it was opened.
func (m *Module) IsRewritten() bool { return m.File != nil && m.File.isRewritten() }

// modules holds them weakly, so that a build which runs thousands of programs
// does not use up our descriptors.
var modules = weakMap[fileID, Module]{}

// byMapping finds a file that has been deleted since a parent mapped it.
var byMapping = weakMap[mappedID, Module]{}

// roots has the root folders of other mount namespaces, which many modules share.
var roots = weakMap[fileID, os.File]{}

// mappedID is a file as /proc/PID/maps names it.
type mappedID struct {
	device string
	inode  uint64
}

func openMappedModule(pid uint32, r region) (*Module, error) {
	id := mappedID{r.device, r.inode}
	file, stat, err := openMapped(pid, r)
	if err != nil {
		// While we hold the file, its inode cannot be another's.
		if module := byMapping.get(id); module != nil {
			return module, nil
		}
		return nil, err
	}
	module, err := moduleIn(file, stat, r.path, func() *os.File { return foreignRoot(pid) })
	if err != nil {
		return nil, err
	}
	return byMapping.add(id, module, true), nil
}

// OpenModule opens a file that no process need have mapped.
func OpenModule(path string) (*Module, error) {
	file, err := safepath.Open(nil, path)
	if err != nil {
		return nil, err
	}
	var stat syscall.Stat_t
	if err := syscall.Fstat(int(file.Fd()), &stat); err != nil {
		file.Close()
		return nil, err
	}
	return moduleIn(file, &stat, path, func() *os.File { return nil })
}

// moduleIn takes over an open file.
func moduleIn(file *os.File, stat *syscall.Stat_t, path string, root func() *os.File) (*Module, error) {
	id := idOf(stat)
	if known := modules.get(id); known != nil {
		file.Close()
		return known, nil
	}
	contents := &File{id: id, open: file}
	elf, err := elffile.Open(contents, stat.Size)
	if err != nil {
		file.Close()
		return nil, err
	}
	module := newModule(path, elf)
	module.File, module.root = contents, root()
	first := modules.add(id, module, false)
	if first != module {
		file.Close()
	}
	return first, nil
}

// openMapped opens the very file that is mapped. map_files needs privileges;
// the other paths may by now lead elsewhere, which the inode shows.
func openMapped(pid uint32, r region) (*os.File, *syscall.Stat_t, error) {
	proc := fmt.Sprintf("/proc/%d/", pid)
	root, _ := safepath.RootOf(pid) // nil once the process has gone
	defer root.Close()
	sameInode := func(stat *syscall.Stat_t) bool { return stat.Ino == r.inode }
	// The kernel writes a path from our root if the process is only under chroot.
	// But in another root that path is another file, whose inode may have the same number.
	inOurRoot := func(stat *syscall.Stat_t) bool {
		return sameInode(stat) && (root == nil || r.device == fmt.Sprintf("%02x:%02x", unix.Major(stat.Dev), unix.Minor(stat.Dev)))
	}
	cause := errors.New("it was deleted or replaced")
	for i, place := range []struct {
		root     *os.File
		path     string
		isMapped func(*syscall.Stat_t) bool
	}{
		{nil, fmt.Sprintf("%smap_files/%x-%x", proc, r.start, r.end), func(*syscall.Stat_t) bool { return true }},
		{root, r.path, sameInode}, {nil, r.path, inOurRoot}, {nil, proc + "exe", sameInode},
	} {
		file, stat, err := openIf(place.root, place.path, place.isMapped)
		if err == nil {
			return file, stat, nil
		}
		if i > 0 && !errors.Is(err, os.ErrNotExist) {
			cause = cmp.Or(errors.Unwrap(err), err)
		}
	}
	return nil, nil, cause
}

// openIf takes a file that fails the test for one that is not there.
func openIf(root *os.File, path string, test func(*syscall.Stat_t) bool) (*os.File, *syscall.Stat_t, error) {
	handle, err := safepath.Find(root, path)
	if err != nil {
		return nil, nil, err
	}
	defer handle.Close()
	var stat syscall.Stat_t
	if syscall.Fstat(int(handle.Fd()), &stat) != nil || !test(&stat) {
		return nil, nil, os.ErrNotExist
	}
	file, err := safepath.Reopen(handle)
	return file, &stat, err
}

// foreignRoot returns the process's root folder if it is not ours.
func foreignRoot(pid uint32) *os.File {
	root, err := safepath.RootOf(pid)
	if err != nil {
		return nil
	}
	var theirs, ours syscall.Stat_t
	if syscall.Fstat(int(root.Fd()), &theirs) != nil || syscall.Stat("/", &ours) != nil {
		return root
	}
	var shared *os.File
	if theirs.Dev != ours.Dev || theirs.Ino != ours.Ino {
		shared = roots.add(fileID{device: theirs.Dev, inode: theirs.Ino}, root, false)
	}
	if shared != root {
		root.Close()
	}
	return shared
}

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

// mappedID is a file as /proc/PID/maps names it.
type mappedID struct {
	device string
	inode  uint64
}

// openMappedModule returns a retained module.
func openMappedModule(pid uint32, r region) (*Module, error) {
	id := mappedID{r.device, r.inode}
	var module *Module
	file, err := openMapped(pid, r)
	if err == nil {
		if module, err = moduleIn(file, r.path, pid); err != nil {
			return nil, err
		}
	}
	cache.Lock()
	defer cache.Unlock()
	if err != nil {
		// While we have the file open, no other file can get its inode.
		if known := cache.byMapping[id]; known.retainLocked() {
			return known, nil
		}
	} else if cache.byMapping[id] != module {
		cache.byMapping[id], module.mappedAs = module, append(module.mappedAs, id)
	}
	return module, err
}

// OpenModule opens a file by its path. The caller must call Release.
func OpenModule(path string) (*Module, error) {
	file, err := safepath.Open(nil, path)
	if err != nil {
		return nil, err
	}
	return moduleIn(file, path, uint32(os.Getpid()))
}

// moduleIn returns the retained module for a file that a process uses. It keeps or closes the file.
func moduleIn(file *os.File, path string, pid uint32) (*Module, error) {
	contents := &File{id: idOf(file), open: file}
	cache.Lock()
	known := cache.byFile[contents.id]
	isKnown := known.retainLocked()
	if cache.Unlock(); isKnown {
		file.Close()
		return known, nil
	}
	elf, err := elffile.Open(contents, contents.id.size)
	if err != nil {
		file.Close()
		return nil, err
	}
	module, root := newModule(path, elf), rootOf(pid)

	cache.Lock()
	defer cache.Unlock()
	// Another goroutine may have opened the same file meanwhile.
	if known := cache.byFile[contents.id]; known.retainLocked() {
		file.Close()
		root.folder.Close()
		return known, nil
	}
	if shared := cache.roots[root.id]; shared != nil {
		root.folder.Close()
		root = shared
	}
	root.users++
	module.File, module.root, module.users = contents, root, 1
	cache.byFile[contents.id], cache.roots[root.id] = module, root
	return module, nil
}

// openMapped opens exactly the file that is mapped. map_files needs privileges. The other paths may lead to a
// different file by now, so their inodes are checked.
func openMapped(pid uint32, r region) (*os.File, error) {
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
		file, err := safepath.OpenIf(place.root, place.path, place.isMapped)
		if err == nil {
			return file, nil
		}
		if i > 0 && !errors.Is(err, os.ErrNotExist) {
			cause = cmp.Or(errors.Unwrap(err), err)
		}
	}
	return nil, cause
}

// rootOf opens the process's root folder, unless that is also ours.
func rootOf(pid uint32) *root {
	folder, err := safepath.RootOf(pid)
	if err != nil {
		return &root{}
	}
	var ours syscall.Stat_t
	theirs := idOf(folder)
	if theirs == (fileID{}) || syscall.Stat("/", &ours) == nil && theirs.device == ours.Dev && theirs.inode == ours.Ino {
		folder.Close()
		return &root{}
	}
	return &root{folder: folder, id: fileID{device: theirs.device, inode: theirs.inode}}
}

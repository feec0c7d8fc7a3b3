package safepath

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// RootOf returns a handle on a process's root folder.
func RootOf(pid uint32) (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/%d/root", pid), unix.O_PATH|unix.O_DIRECTORY, 0)
}

// openat2 is a variable so that tests can simulate a kernel without it.
var openat2 = unix.Openat2

// Find resolves a path inside a root folder, or in our own if root is nil. It returns an O_PATH handle, because
// really opening a device or a FIFO can block or have side effects.
func Find(root *os.File, path string) (*os.File, error) {
	if root == nil {
		return os.OpenFile(path, unix.O_PATH, 0)
	}
	at := int(root.Fd())
	fd, err := openat2(at, path, &unix.OpenHow{Flags: handleFlags, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS})
	// openat2 needs Linux 5.6, some seccomp filters refuse it, and any concurrent rename can make it fail.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN) {
		fd, err = (&walker{root: at, confined: true}).open(at, path, handleFlags)
	}
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Cause removes the path from an error, for a message that names the file in its own way.
func Cause(err error) error {
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// ErrNotRegular is the error for a file that is not read because it is not a regular file.
var ErrNotRegular = errors.New("not a regular file")

// Files in these file systems look regular, but reading one can block or consume its data.
var kernelFileSystems = []int64{unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.TRACEFS_MAGIC, unix.DEBUGFS_MAGIC}

// Through returns a path that leads to the handle's file, even if that has been renamed or deleted.
func Through(handle *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", handle.Fd()) }

// Reopen opens a handle's file for reading, if it is regular.
func Reopen(handle *os.File) (*os.File, error) {
	info, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || slices.Contains(kernelFileSystems, fileSystemOf(int(handle.Fd()))) {
		return nil, &os.PathError{Op: "open", Path: handle.Name(), Err: ErrNotRegular}
	}
	// Without O_NONBLOCK, the file's owner could block us with a lease.
	return os.OpenFile(Through(handle), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

// Open is Find and then Reopen.
func Open(root *os.File, path string) (*os.File, error) {
	return OpenIf(root, path, func(*syscall.Stat_t) bool { return true })
}

// OpenIf is like Open, but returns os.ErrNotExist for a file that fails the test.
func OpenIf(root *os.File, path string, test func(*syscall.Stat_t) bool) (*os.File, error) {
	handle, err := Find(root, path)
	if err != nil {
		return nil, err
	}
	defer handle.Close()
	var stat syscall.Stat_t
	if syscall.Fstat(int(handle.Fd()), &stat) != nil || !test(&stat) {
		return nil, os.ErrNotExist
	}
	return Reopen(handle)
}

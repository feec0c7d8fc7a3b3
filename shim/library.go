package shim

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/model/stacks"
)

// library is the shim in a place that the loader can map it from.
type library struct {
	path  string
	memfd *os.File // nil if it is a file in a folder
}

// installLibrary prefers a permanent file, because descendants may outlive vramprof, and the loader prints a
// warning if a file in LD_AUDIT does not exist.
func installLibrary() (*library, error) {
	ownFolder := fmt.Sprintf("vramprof-%d", os.Geteuid())
	dirs := []string{filepath.Join(os.TempDir(), ownFolder), filepath.Join("/dev/shm", ownFolder)}
	// Home folders are shared across a cluster, but a command under sudo cannot read root's.
	if cache, err := os.UserCacheDir(); err == nil && os.Geteuid() != 0 {
		dirs = slices.Insert(dirs, 0, filepath.Join(cache, "vramprof"))
	}
	name := fmt.Sprintf("%s%.8x.so", stacks.ShimPrefix, sha256.Sum256(image))
	for _, dir := range dirs {
		if path := filepath.Join(dir, name); filepath.IsAbs(path) && !strings.ContainsAny(path, ":$") && install(path) == nil {
			return &library{path: path}, nil
		}
	}

	fd, err := unix.MemfdCreate(name, unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	l := &library{path: ownDescriptor(uintptr(fd)), memfd: os.NewFile(uintptr(fd), name)}
	if _, err = l.memfd.Write(image); err == nil {
		err = verify(l.path)
	}
	if err != nil {
		l.memfd.Close()
		return nil, err
	}
	return l, nil
}

// ownDescriptor names one of our descriptors for other processes, which then
// need not keep one open.
func ownDescriptor(fd uintptr) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), fd) }

func install(path string) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// Whoever can write to the folder can run code in the command.
	info, err := os.Lstat(dir)
	if err != nil || !info.IsDir() || info.Mode()&0o022 != 0 || int(info.Sys().(*syscall.Stat_t).Uid) != os.Geteuid() {
		return errors.New("other users can change the folder")
	}
	if verify(path) == nil {
		return nil
	}
	file, err := os.CreateTemp(dir, ".shim")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(image)
	if err = errors.Join(err, file.Chmod(0o644), file.Close()); err == nil {
		err = verify(file.Name())
	}
	if err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// verify maps the file as the loader will, which fails on a noexec mount.
func verify(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Size() != int64(len(image)) {
		return errors.New("the file is not this shim")
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, len(image), unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	defer unix.Munmap(mapped) //nolint:errcheck // it was just mapped
	if !bytes.Equal(mapped, image) {
		return errors.New("the file is not this shim")
	}
	return nil
}

package safepath

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// WriteFile is like os.WriteFile, but does not follow untrusted symbolic links.
func WriteFile(path string, data []byte) error {
	file, err := openOutput(path, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC, os.Geteuid(), nil)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// Folder returns a handle on a folder that is written for a user, and does not follow untrusted symbolic links.
// It calls mkdir for each part of the path that is missing.
func Folder(path string, user int, mkdir func(parent int, name string) error) (*os.File, error) {
	return openOutput(path, unix.O_PATH|unix.O_DIRECTORY, user, mkdir)
}

func openOutput(path string, flags, user int, missing func(int, string) error) (*os.File, error) {
	root, err := unix.Open("/", handleFlags, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	w := walker{root: root, check: linkCheck(root, user), missing: missing}
	fd, err := w.open(unix.AT_FDCWD, path, flags)
	if err != nil {
		return nil, &os.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// linkCheck lets root follow only its own links and the user's. For other users it applies the rule of
// fs.protected_symlinks, so that a colleague's links work.
func linkCheck(root, user int) func(name string, link, folder *unix.Stat_t) error {
	var system unix.Stat_t
	_ = unix.Fstat(root, &system) // in a user namespace, its owner need not be 0
	trusted := []int{0, int(system.Uid), os.Geteuid(), user}
	if id, err := strconv.Atoi(os.Getenv("SUDO_UID")); err == nil {
		trusted = append(trusted, id)
	}
	return func(name string, link, folder *unix.Stat_t) error {
		if slices.Contains(trusted, int(link.Uid)) || os.Geteuid() != 0 && (folder.Mode&unix.S_IWOTH == 0 || folder.Uid == link.Uid) {
			return nil
		}
		return fmt.Errorf("%s is a symbolic link of user %d, who could point it anywhere", name, link.Uid)
	}
}

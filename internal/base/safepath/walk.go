// Package safepath opens paths that other users can influence: those that a traced process names, and those of
// our output.
package safepath

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// maxLinks is how many the kernel follows in one path.
const maxLinks = 40

// walker resolves a path one name at a time, from descriptors, so that nothing
// can be swapped between a check and its use.
type walker struct {
	root int
	// confined keeps ".." within root, as it is for the process whose root that is.
	confined bool
	// check, if not nil, may refuse a link in a folder.
	check func(name string, link, folder *unix.Stat_t) error
	// missing, if not nil, creates a part of the path that does not exist.
	missing func(folder int, name string) error

	folders []int // from where the walk began to where it is
}

const handleFlags = unix.O_PATH | unix.O_CLOEXEC

func (w *walker) here() int { return w.folders[len(w.folders)-1] }

func (w *walker) keep(depth int) {
	for _, fd := range w.folders[depth:] {
		unix.Close(fd)
	}
	w.folders = w.folders[:depth]
}

func (w *walker) restart(from int) error {
	w.keep(0)
	fd, err := unix.Openat(from, ".", handleFlags, 0)
	if err == nil {
		w.folders = append(w.folders, fd)
	}
	return err
}

// open resolves a path, and opens its last name with the flags.
func (w *walker) open(start int, path string, flags int) (int, error) {
	defer w.keep(0)
	if path == "" {
		return -1, unix.ENOENT
	}
	if strings.HasPrefix(path, "/") {
		start = w.root
	}
	if err := w.restart(start); err != nil {
		return -1, err
	}
	for links := 0; ; {
		name, rest, more := strings.Cut(strings.TrimLeft(path, "/"), "/")
		if path = rest; name == "" || name == ".." && w.confined {
			if name == ".." {
				w.keep(max(len(w.folders)-1, 1))
			}
			name = "."
		}
		target, follow, err := w.examine(name)
		if err != nil {
			return -1, err
		}
		if target != "" {
			if links++; links > maxLinks {
				return -1, unix.ELOOP
			}
			if path = target; more {
				path += "/" + rest
			}
			if strings.HasPrefix(target, "/") {
				if err := w.restart(w.root); err != nil {
					return -1, err
				}
			}
			continue
		}
		if !more {
			return unix.Openat(w.here(), name, flags|follow|unix.O_CLOEXEC, 0o666)
		}
		if name != "." {
			fd, err := unix.Openat(w.here(), name, handleFlags|unix.O_DIRECTORY|follow, 0)
			if err != nil {
				return -1, err
			}
			w.folders = append(w.folders, fd)
		}
	}
}

// examine returns where a link leads, or else the flag to open the name with.
func (w *walker) examine(name string) (target string, follow int, err error) {
	fd, err := unix.Openat(w.here(), name, handleFlags|unix.O_NOFOLLOW, 0)
	if errors.Is(err, unix.ENOENT) && w.missing != nil {
		return "", unix.O_NOFOLLOW, w.missing(w.here(), name)
	} else if err != nil {
		return "", unix.O_NOFOLLOW, nil // opening it returns the error, or creates it
	}
	defer unix.Close(fd)
	var link, folder unix.Stat_t
	if err := errors.Join(unix.Fstat(fd, &link), unix.Fstat(w.here(), &folder)); err != nil || link.Mode&unix.S_IFMT != unix.S_IFLNK {
		return "", unix.O_NOFOLLOW, err
	}
	// Only the kernel makes these, and only it can follow one such as /proc/self/fd/1.
	if fileSystemOf(fd) == unix.PROC_SUPER_MAGIC {
		if w.confined {
			return "", 0, unix.ELOOP
		}
		return "", 0, nil
	}
	if w.check != nil {
		if err := w.check(name, &link, &folder); err != nil {
			return "", 0, err
		}
	}
	text := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(fd, "", text)
	return string(text[:max(n, 0)]), unix.O_NOFOLLOW, err
}

func fileSystemOf(fd int) int64 {
	var stat unix.Statfs_t
	_ = unix.Fstatfs(fd, &stat) // an unknown file system gets no special treatment
	return stat.Type
}

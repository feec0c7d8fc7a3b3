package space

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"weak"

	"github.com/vramprof/vramprof/internal/descriptors"
)

// File is a module's file. A compiler such as Triton loads thousands of
// libraries, and few of them ever appear in a stack. So only the latest of those
// that nothing depends on stay open, and the others are opened again when they are read.
type File struct {
	id fileID

	mu   sync.Mutex
	open *os.File // nil while it is closed
	// reopen finds the file through the last process that mapped it.
	reopen func() (*os.File, *syscall.Stat_t, error)
	kept   bool
}

// fileID tells a file from another, and from itself after a rewrite in place.
type fileID struct {
	device, inode uint64
	size          int64
	modified      syscall.Timespec
}

func idOf(stat *syscall.Stat_t) fileID { return fileID{stat.Dev, stat.Ino, stat.Size, stat.Mtim} }

var errReplaced = errors.New("it was deleted or replaced")

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (int, error) {
	f.mu.Lock()
	if f.kept && f.open != nil {
		f.mu.Unlock()
		return f.open.ReadAt(p, offset)
	}
	if f.open == nil {
		defer f.mayClose()
	}
	defer f.mu.Unlock()
	if err := f.ensureOpen(); err != nil {
		return 0, err
	}
	return f.open.ReadAt(p, offset)
}

// Keep returns the open file, which stays open as long as f is in use.
func (f *File) Keep() (*os.File, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept = true
	err := f.ensureOpen()
	return f.open, err
}

func (f *File) ensureOpen() error {
	if f.open != nil {
		return nil
	}
	file, stat, err := f.reopen()
	if err != nil {
		return err
	}
	if idOf(stat) != f.id {
		file.Close()
		return errReplaced
	}
	f.open = file
	return nil
}

func (f *File) reopenWith(reopen func() (*os.File, *syscall.Stat_t, error)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.reopen = reopen
}

// keepIfOpen reports whether the file was open.
func (f *File) keepIfOpen() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.kept = f.kept || f.open != nil
	return f.open != nil
}

// stat needs the lock.
func (f *File) stat() (stat syscall.Stat_t, ok bool) {
	return stat, f.open != nil && syscall.Fstat(int(f.open.Fd()), &stat) == nil
}

func (f *File) isRewritten() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	stat, ok := f.stat()
	return ok && idOf(&stat) != f.id
}

// spareFiles is how many files stay open although nothing depends on them.
var spareFiles = sync.OnceValue(func() int { return descriptors.Share(256) })

// spare lists those files, oldest first.
var spare struct {
	sync.Mutex
	files []weak.Pointer[File]
}

// mayClose lets the file be closed once enough others have followed it.
func (f *File) mayClose() {
	var oldest *File
	spare.Lock()
	if spare.files = append(spare.files, weak.Make(f)); len(spare.files) > spareFiles() {
		oldest, spare.files = spare.files[0].Value(), spare.files[1:]
	}
	spare.Unlock()
	if oldest != nil {
		oldest.closeUnlessNeeded()
	}
}

// A file that has been deleted could not be opened again without privileges.
func (f *File) closeUnlessNeeded() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if stat, ok := f.stat(); ok && !f.kept && f.reopen != nil && stat.Nlink > 0 {
		f.open.Close()
		f.open = nil
	}
}

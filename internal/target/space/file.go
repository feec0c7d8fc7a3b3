package space

import (
	"errors"
	"io"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/descriptors"
)

// File is a module's file, which stays readable if its path is deleted or replaced. A compiler such as Triton
// loads thousands of small libraries. To save descriptors, those beyond the first maxSpare are mapped and
// closed.
type File struct {
	id fileID

	mu     sync.RWMutex
	open   *os.File // nil once it is mapped or closed
	mapped []byte
	// isSpare says that the file is counted in spareCount.
	isSpare bool
}

// fileID identifies a file. It changes when the file is overwritten in place.
type fileID struct {
	device, inode uint64
	size          int64
	modified      syscall.Timespec
}

// idOf returns zeros if the file cannot be examined, and it then reads as empty.
func idOf(file *os.File) fileID {
	var stat syscall.Stat_t
	_ = syscall.Fstat(int(file.Fd()), &stat)
	return fileID{stat.Dev, stat.Ino, stat.Size, stat.Mtim}
}

var errUnreadable = errors.New("it was cut short, or its file system has failed")

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.mapped == nil {
		return f.open.ReadAt(p, offset) // this fails once the file is closed
	}
	if offset < 0 || offset >= int64(len(f.mapped)) {
		return 0, io.EOF
	}
	// Where a read would fail, touching the mapping raises SIGBUS.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil {
			n, err = 0, errUnreadable
		}
	}()
	if n = copy(p, f.mapped[offset:]); n < len(p) {
		err = io.EOF
	}
	return n, err
}

// Descriptor returns the open file. That of a program, or of a library with hooks, is never nil.
func (f *File) Descriptor() *os.File {
	f.mu.RLock()
	defer f.mu.RUnlock()
	return f.open
}

func (f *File) isRewritten() bool {
	f.mu.RLock()
	defer f.mu.RUnlock()
	if f.open == nil {
		return false
	}
	now := idOf(f.open)
	return now != f.id && now != fileID{}
}

const (
	// Few libraries are larger than this, and what is read through a mapping counts as our memory.
	largestMapped = 64 << 20
	// maxMapped is well below the kernel's usual limit on mappings, which Go's runtime must not reach.
	maxMapped = 30_000
)

// maxSpare is how many libraries without hooks keep their descriptors.
var maxSpare = sync.OnceValue(func() int { return descriptors.Share(256) })

var spareCount atomic.Int64

// mayMap is false under ulimit -v, where Go's runtime needs what address space there is.
var mayMap = sync.OnceValue(func() bool {
	var limit unix.Rlimit
	return unix.Getrlimit(unix.RLIMIT_AS, &limit) == nil && limit.Cur == unix.RLIM_INFINITY
})

// spare says that no probe needs the file's descriptor, so the file may be mapped and closed.
func (f *File) spare() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isSpare = f.open != nil; !f.isSpare {
		return
	}
	if count := spareCount.Add(1); count > int64(maxSpare()) && count <= maxMapped && f.id.size <= largestMapped && mayMap() {
		if mapped, err := unix.Mmap(int(f.open.Fd()), 0, int(f.id.size), unix.PROT_READ, unix.MAP_PRIVATE); err == nil {
			f.open.Close()
			f.open, f.mapped = nil, mapped
		}
	}
}

func (f *File) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.isSpare {
		spareCount.Add(-1)
	}
	// It has only one of the two, and the other call fails harmlessly.
	f.open.Close()
	_ = unix.Munmap(f.mapped)
	f.open, f.mapped = nil, nil
}

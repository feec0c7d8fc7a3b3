package shim

// #cgo CFLAGS: -I${SRCDIR}/c -I${SRCDIR}/../internal/capture/wire
// #include "channel.h"
import "C"

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/vramprof/vramprof/internal/base/quantity"
	"github.com/vramprof/vramprof/internal/capture/wire"
)

// channel is the file that all shims of a tree map. They can write anything
// there, so nothing that is read from it is trusted.
type channel struct {
	file   *os.File
	token  string
	header *C.struct_header
	rules  *wire.RuleCache
	// alive ends when abandon calls cancel.
	alive  context.Context
	cancel context.CancelFunc
}

func word32(field *C.u32) *atomic.Uint32 { return (*atomic.Uint32)(unsafe.Pointer(field)) }
func word64(field *C.u64) *atomic.Uint64 { return (*atomic.Uint64)(unsafe.Pointer(field)) }

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

func openChannel() (*channel, error) {
	fd, err := unix.MemfdCreate("vramprof", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, fmt.Errorf("memfd_create: %w", err)
	}
	c := &channel{file: os.NewFile(uintptr(fd), "channel"), token: rand.Text()[:C.TOKEN_BYTES]}
	c.alive, c.cancel = context.WithCancel(context.Background())
	memory, err := c.extend(0, C.RINGS_OFFSET)
	if err == nil {
		// If the file shrank, every process that maps it would get SIGBUS.
		_, err = unix.FcntlInt(c.file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err == nil {
		c.header = (*C.struct_header)(unsafe.Pointer(&memory[0]))
		copy(bytesOf(&c.header.token), c.token)
		c.header.order = 1
		wire.WriteHookTable(bytesOf(&c.header.hooks))
		writeHostHooks(&c.header.host_hooks)
		c.rules = wire.NewRuleCache(memory[C.RULES_OFFSET:])
		err = c.holdRobustFutex()
	}
	if err != nil {
		c.file.Close()
		return nil, err
	}
	return c, nil
}

// extend adds a part to the end of the file and maps it. It is never unmapped.
func (c *channel) extend(offset, size int64) ([]byte, error) {
	if err := c.file.Truncate(offset + size); errors.Is(err, unix.EFBIG) {
		return nil, fmt.Errorf("ulimit -f also limits shared memory, of which the shim needs %s and %s for each process; "+
			"raise that limit, or %s", quantity.Bytes(C.RINGS_OFFSET), quantity.Bytes(ringBytes), useEBPF)
	} else if err != nil {
		return nil, err
	}
	return unix.Mmap(int(c.file.Fd()), offset, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// holdRobustFutex makes header.owner a robust futex of a thread that lives until the channel is closed.
// However vramprof dies, the kernel then marks the futex, and waiting programs continue.
func (c *channel) holdRobustFutex() error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		list := &robustList
		list.first, list.entry = uintptr(unsafe.Pointer(&list.entry)), uintptr(unsafe.Pointer(list))
		list.offset = uintptr(unsafe.Pointer(&c.header.owner)) - list.first
		word32(&c.header.owner).Store(uint32(unix.Gettid()))
		if _, _, errno := unix.Syscall(unix.SYS_SET_ROBUST_LIST, uintptr(unsafe.Pointer(list)), unsafe.Offsetof(list.entry), 0); errno != 0 {
			result <- fmt.Errorf("set_robust_list: %w", errno)
			return
		}
		result <- nil
		<-c.alive.Done()
	}()
	return <-result
}

// robustList is the kernel's robust_list_head, followed by its one entry. The
// kernel reads it as the thread dies, so it is never freed. A process has one
// channel at a time.
var robustList struct{ first, offset, pending, entry uintptr }

// abandon tells the shims to continue unobserved.
func (c *channel) abandon() {
	word32(&c.header.owner).Store(C.OWNER_DIED)
	c.cancel()
}

func (c *channel) isClosed() bool { return c.alive.Err() != nil }

const silenceLimit = C.SILENCE_LIMIT_SECONDS

// hasTimedOut says that the shims waited too long for us, and now run unobserved.
func (c *channel) hasTimedOut() bool { return word32(&c.header.timed_out).Load() != 0 }

// isMapped reports whether some process of the tree is still there. That includes forked children that never connected.
func (c *channel) isMapped() bool {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: C.PRESENCE_BYTE, Len: 1}
	if unix.FcntlFlock(c.file.Fd(), unix.F_OFD_GETLK, &lock) != nil || lock.Type == unix.F_UNLCK {
		return false
	}
	// The lock lasts as long as the address space, and a reader of /proc or another tracer can
	// keep that for a while after the process has ended. So a living process must confirm it.
	var file unix.Stat_t
	_ = unix.Fstat(int(c.file.Fd()), &file)
	self := identify(uint32(os.Getpid()))
	all, _ := procfs.AllProcs()
	return slices.ContainsFunc(all, func(p procfs.Proc) bool {
		if other := identify(uint32(p.PID)); other == self || other.started < self.started {
			return false
		}
		mappings, _ := p.ProcMaps()
		return slices.ContainsFunc(mappings, func(m *procfs.ProcMap) bool { return m.Dev == file.Dev && m.Inode == file.Ino })
	})
}

// nextOrder returns the position, among the shims' records, of something that vramprof has just seen.
func (c *channel) nextOrder() uint64 { return word64(&c.header.order).Add(1) - 1 }

// lockHolder returns the process that has locked a byte of the file, or 0 if
// the kernel does not say. free is true if it is certain that none has.
func (c *channel) lockHolder(offset uint64) (pid uint32, free bool) {
	lock := unix.Flock_t{Type: unix.F_WRLCK, Start: int64(offset), Len: 1}
	if unix.FcntlFlock(c.file.Fd(), unix.F_GETLK, &lock) != nil {
		return 0, false
	}
	return uint32(max(lock.Pid, 0)), lock.Type == unix.F_UNLCK
}

const opFutexWait, opFutexWake = 0, 1

func futexWait(word *C.u32, whileEqual uint32, limit time.Duration) {
	timeout := unix.NsecToTimespec(int64(limit))
	_, _, _ = unix.Syscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opFutexWait, uintptr(whileEqual),
		uintptr(unsafe.Pointer(&timeout)), 0, 0)
}

func futexWake(word *C.u32) {
	_, _, _ = unix.Syscall(unix.SYS_FUTEX, uintptr(unsafe.Pointer(word)), opFutexWake, math.MaxInt32)
}

// incrementAndWake also keeps a thread that is just about to wait from doing so.
func incrementAndWake(counter *C.u32) {
	word32(counter).Add(1)
	futexWake(counter)
}

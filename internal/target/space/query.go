package space

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// query is the kernel's struct procmap_query.
type query struct {
	size, flags, address                             uint64
	start, end, permissions, pageSize, offset, inode uint64
	major, minor, nameSize, buildIDSize              uint32
	name                                             *byte
	buildID                                          uint64
}

const (
	procmapQuery   = 0xc0686611
	isWritable     = 0x02
	isExecutable   = 0x04
	coveringOrNext = 0x10
)

// queryRegions asks the kernel for only the executable regions, which works from Linux 6.11. A framework's
// process has ten times as many other regions, and it waits for this at each dlopen.
func queryRegions(maps *os.File, within Range) (regions []region, ok bool) {
	name := make([]byte, unix.PathMax)
	var pinner runtime.Pinner
	defer pinner.Unpin()
	pinner.Pin(&name[0])
	fd := maps.Fd()
	for address := within.First; !within.isComplete(regions); {
		q := query{flags: isExecutable | coveringOrNext, address: address, name: &name[0], nameSize: uint32(len(name))}
		q.size = uint64(unsafe.Sizeof(q))
		if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, procmapQuery, uintptr(unsafe.Pointer(&q))); errno != 0 {
			return regions, errno == unix.ENOENT
		}
		regions = append(regions, region{
			start: q.start, end: q.end, offset: q.offset, device: fmt.Sprintf("%02x:%02x", q.major, q.minor), inode: q.inode,
			path: strings.TrimSuffix(string(name[:max(q.nameSize, 1)-1]), deletedSuffix), writable: q.permissions&isWritable != 0,
		})
		address = q.end
	}
	return regions, true
}

package source

import (
	"cmp"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/prometheus/procfs"

	"github.com/vramprof/vramprof/internal/target/space"
)

// hostMemory reads a process's memory, except what the GPU's driver has mapped. A walk follows words that only
// look like pointers, and a read of managed memory would make the driver move that page off the GPU.
type hostMemory struct {
	io.ReaderAt
	devices []space.Range // in order
}

func hostMemoryOf(pid uint32) hostMemory {
	m := hostMemory{ReaderAt: ProcMemory(pid)}
	// If this fails, the process has ended or may not be read, and the first read says so.
	if process, err := procfs.NewProc(int(pid)); err == nil {
		mappings, _ := process.ProcMaps()
		for _, mapping := range mappings {
			if strings.Contains(mapping.Pathname, "/dev/nvidia") {
				m.devices = append(m.devices, space.Range{First: uint64(mapping.StartAddr), Last: uint64(mapping.EndAddr) - 1})
			}
		}
	}
	return m
}

// ReadAt implements io.ReaderAt.
func (m hostMemory) ReadAt(p []byte, address int64) (int, error) {
	next, _ := slices.BinarySearchFunc(m.devices, uint64(address), func(r space.Range, first uint64) int { return cmp.Compare(r.Last, first) })
	if next < len(m.devices) && m.devices[next].First < uint64(address)+uint64(len(p)) {
		return 0, syscall.EFAULT
	}
	return m.ReaderAt.ReadAt(p, address)
}

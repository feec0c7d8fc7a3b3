package source

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestWalksReadNothingThatTheDriverHasMapped(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	pages, err := unix.Mmap(-1, 0, 3*pageBytes, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	must(err)
	defer func() { must(unix.Munmap(pages)) }()
	device, err := unix.MemfdCreate("/dev/nvidia-uvm", 0)
	must(err)
	defer unix.Close(device)
	must(unix.Ftruncate(device, pageBytes))
	_, err = unix.MmapPtr(device, 0, unsafe.Pointer(&pages[pageBytes]), pageBytes, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_FIXED)
	must(err)

	memory, start := hostMemoryOf(uint32(os.Getpid())), int64(uintptr(unsafe.Pointer(&pages[0])))
	for offset, isRead := range map[int64]bool{
		pageBytes - 8: true, pageBytes - 7: false, pageBytes: false, 2*pageBytes - 1: false, 2 * pageBytes: true,
	} {
		if _, err := memory.ReadAt(make([]byte, 8), start+offset); (err == nil) != isRead {
			t.Errorf("a read at offset %d gave the error %v", offset, err)
		}
	}
}

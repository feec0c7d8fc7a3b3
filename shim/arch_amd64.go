package shim

//go:generate c/build.sh amd64 x86_64-linux-gnu

// #cgo CFLAGS: -DARCH=amd64
import "C"

import _ "embed"

//go:embed shim_amd64.so
var image []byte

const (
	// stubReach is how far a stub may be from its library. A jump reaches 2 GiB, and half of that is left
	// for the size of the library.
	stubReach         = 1 << 30
	otherArchitecture = "is not an x86-64 program"
)

// ThreadID returns what stands for a thread in the shim's records, given the result of its pthread_self. See thread_id in shim.h.
func ThreadID(pthread uint64) uint32 {
	const page = 4096
	return uint32(pthread / page)
}

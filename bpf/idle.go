package bpf

// #include <poll.h>
//
// static void wait_for_records(int ring, long *backlog_size, int milliseconds, int rounds) {
//     struct pollfd wanted = {ring, POLLIN, 0};
//     while (rounds-- > 0 && !__atomic_load_n(backlog_size, __ATOMIC_RELAXED) && poll(&wanted, 1, milliseconds) == 0)
//         continue;
// }
import "C"

import (
	"time"
	"unsafe"
)

func (t *tracer) WaitWhileIdle() bool {
	rounds := t.idleness.Rounds(time.Now())
	if t.hasWaited = rounds > 1; t.hasWaited {
		C.wait_for_records(C.int(t.Records.FD()), (*C.long)(unsafe.Pointer(t.backlog.Size())), C.int(pollInterval.Milliseconds()), C.int(rounds))
	}
	return t.hasWaited
}

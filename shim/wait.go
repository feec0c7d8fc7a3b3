package shim

// #include <errno.h>
// #include <linux/futex.h>
// #include <sys/syscall.h>
// #include <time.h>
// #include <unistd.h>
// #include "channel.h"
//
// static void wait_for_records(struct header *header, u32 counter, u64 order, long nanoseconds, int rounds) {
//     struct timespec limit = {0, nanoseconds};
//     while (syscall(SYS_futex, &header->records_futex, FUTEX_WAIT, counter, &limit) < 0 && errno == ETIMEDOUT &&
//            --rounds > 0 && __atomic_load_n(&header->order, __ATOMIC_RELAXED) == order)
//         continue;
// }
import "C"

import (
	"slices"
	"time"
)

// waitUntilFilling lets records accumulate. A reader right behind the writer would take each cache line from
// it while it is still being filled.
func (t *tracer) waitUntilFilling(rounds int) {
	counter := word32(&t.header.records_futex).Load()
	word32(&t.header.reader_asleep).Store(1)
	t.mu.Lock()
	filling := slices.ContainsFunc(t.processes, func(p *process) bool { return p.ring.isFilling() })
	t.mu.Unlock()
	if !filling && !t.woken.Swap(false) {
		// The wait goes on only while the order shows that nothing has happened since the last cut.
		C.wait_for_records(t.header, C.u32(counter), C.u64(t.cut+1), C.long(pollInterval), C.int(rounds))
	}
	word32(&t.header.reader_asleep).Store(0)
}

func (t *tracer) Wake() {
	t.woken.Store(true)
	incrementAndWake(&t.header.records_futex)
}

func (t *tracer) WaitWhileIdle() bool {
	rounds := t.idleness.Rounds(time.Now())
	if rounds > 1 {
		t.waitUntilFilling(rounds)
		t.woken.Store(true)
	}
	return rounds > 1
}

// Waking vramprof and waiting for it. Every wait has a time limit.
#include "shim.h"

u64 block_signals(void) {
    u64 all = -1, previous = 0;
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &all, &previous, sizeof all);
    return previous;
}

void restore_signals(u64 mask) {
    SYSTEM(rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
}

void increment_and_wake(u32 *counter) {
    ADD(*counter, 1);
    SYSTEM(futex, counter, FUTEX_WAKE, 1);
}

enum { SLEEPS_PER_SECOND = 50 };

// The sleep is short, so that the caller can see whether vramprof is still there.
long futex_wait(u32 *word, u32 while_equal) {
    const u64 limit[] = {0, 1000 * 1000 * 1000 / SLEEPS_PER_SECOND};
    return SYSTEM(futex, word, FUTEX_WAIT, while_equal, limit);
}

// It counts sleeps and reads no clock, so the time during which the whole job is stopped does not
// count. Signals must be blocked, or a frequent one could cut every sleep short.
void wait_for_vramprof(struct wait *wait, u32 *word, u32 while_equal) {
    if (futex_wait(word, while_equal) != -ETIMEDOUT)
        return;
    u32 heartbeat = LOAD(header->heartbeat);
    wait->silent_sleeps = heartbeat == wait->heartbeat ? wait->silent_sleeps + 1 : 0;
    wait->heartbeat = heartbeat;
    if (wait->silent_sleeps >= SILENCE_LIMIT_SECONDS * SLEEPS_PER_SECOND ||
        ++wait->sleeps >= WAIT_LIMIT_SECONDS * SLEEPS_PER_SECOND) {
        // All processes now go on as if vramprof had died, so that no other waits as long again.
        STORE(header->timed_out, 1);
        STORE(header->owner, OWNER_DIED);
    }
}

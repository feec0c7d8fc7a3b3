// Writing records. No thread ever holds a lock: each reserves its own part of the ring.
#include "shim.h"

enum { PREFETCH_WORDS = 128 };

static void wake_reader(void) {
    if (LOAD(header->reader_asleep) && COMPARE_AND_SWAP(header->reader_asleep, 1, 0))
        increment_and_wake(&header->records_futex);
}

static int reserve(struct ring *ring, u64 words, u64 *position) {
    struct wait wait = {0};
    for (;;) {
        u32 counter = LOAD(ring->room_futex);
        u64 consumed = LOAD(ring->consumed);
        *position = LOAD(ring->reserved);
        u64 filled = *position + words - consumed;
        // A system call costs more than a record, so the reader polls until the ring fills.
        if (filled > RING_WORDS / 4)
            wake_reader();
        if (filled <= RING_WORDS) {
            if (COMPARE_AND_SWAP(ring->reserved, *position, *position + words))
                return 1;
            continue;
        }
        if (vramprof_is_gone() || LOAD(ring->stuck))
            return 0;
        STORE(ring->writer_asleep, 1);
        u64 mask = block_signals();
        wait_for_vramprof(&wait, &ring->room_futex, counter);
        restore_signals(mask);
    }
}

u64 send_record(struct ring *ring, struct record *record, u64 words) {
    typedef u64 __attribute__((may_alias)) word;
    u64 position;
    if (!reserve(ring, 1 + words, &position)) {
        ADD(header->lost_records, 1);
        return 0;
    }
    // The reader has these lines, and the next atomic operation would wait for them.
    for (u64 i = 0; i <= words; i += CACHE_LINE / sizeof(u64))
        prefetch_for_writing(&ring->words[(position + PREFETCH_WORDS + i) % RING_WORDS]);
    record->order = ADD(header->order, 1);
    for (u64 i = 0; i < words; i++)
        ring->words[(position + 1 + i) % RING_WORDS] = ((const word *)record)[i];
    __atomic_store_n(&ring->words[position % RING_WORDS], commit_word(position, words),
                     __ATOMIC_RELEASE);
    return position + 1 + words;
}
